// Replaces inline PTX by code that has the same meaning.
#pragma once

#include <llvm/Support/Error.h>

namespace llvm {
class Module;
}  // namespace llvm

namespace devsan {

// Each distinct line becomes one internal function, specialised once from the bitcode of
// semantics/. The error names the unsupported instructions and their source lines.
llvm::Error ReplaceInlinePtx(llvm::Module& module);

}  // namespace devsan
