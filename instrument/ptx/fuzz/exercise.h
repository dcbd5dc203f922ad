// What the fuzzers and their regression test do with an input.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstddef>

namespace devsan::ptx {

// Reads `image` and lifts its kernels. Aborts if one gives invalid IR, or an error says nothing.
// Returns how many were lifted.
size_t Exercise(llvm::StringRef image);

}  // namespace devsan::ptx
