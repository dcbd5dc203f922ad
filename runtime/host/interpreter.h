// An interpreter in the program, such as CPython. Its script's frames take the place of its own.
#pragma once

#include <cstdint>
#include <memory>

#include "findings/finding.h"

namespace devsan {

struct Interpreter {
  // The calling thread's frames in the script, or null if it has none. It never waits for the
  // interpreter.
  std::shared_ptr<const HostStack> (*script_stack)();
  // Where its machine code lies.
  uint64_t begin;
  uint64_t end;
};

// `interpreter` must live for ever.
void SetInterpreter(const Interpreter* interpreter);

}  // namespace devsan
