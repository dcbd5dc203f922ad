// Restores the alignment that a cast asks for.
#pragma once

namespace llvm {
class Function;
}  // namespace llvm

namespace devsan::mark {

// For `*(double*)&shared_ints[i]` clang keeps the array's alignment, and so hides an access that
// faults when nvcc compiles it. This must see the function exactly as clang emitted it.
void AlignCastsOfVariables(llvm::Function& function);

}  // namespace devsan::mark
