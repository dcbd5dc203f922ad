// Answers the runtime's requests: reads a module, then lifts, expands and lowers one kernel.
#pragma once

#include "runtime/abi/program.h"

namespace devsan {

abi::CodegenReply Generate(const abi::CodegenRequest& request);

}  // namespace devsan
