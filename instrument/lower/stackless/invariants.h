// What stays the same while a kernel's entry loops over the threads of a block.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

namespace devsan {

// Whether `instruction` loads a kernel argument, a field of the block, or the thread's own index.
// Such a load is safe anywhere, and gives a thread the same value each time.
bool LoadsConstant(const llvm::Instruction& instruction, const llvm::PHINode& thread);

// Moves what all threads compute alike out of the loop. LLVM cannot see that it is safe.
void HoistBlockInvariants(llvm::Function& entry, llvm::PHINode& thread);

}  // namespace devsan
