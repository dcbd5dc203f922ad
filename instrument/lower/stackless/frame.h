// Keeps what a thread needs after a wait in that thread's frame.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/Instructions.h>

#include <cstdint>

namespace devsan {

bool AllocasFitInFrame(const llvm::Function& entry);

// `entry` has been split at its waits, so some values no longer dominate their uses. This moves
// those, and the allocas, to `frame`, and returns its size.
uint64_t MoveStateToFrame(llvm::Function& entry, llvm::PHINode& thread, llvm::Value& frame);

}  // namespace devsan
