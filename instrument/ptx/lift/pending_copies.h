// Makes the result of a cp.async arrive only when its thread waits for it.
//
// The copy reads its source at once, keeps the bytes in a queue in local memory, and fills its
// destination with unwritten bytes. The wait stores the real ones. So a use that comes too early is
// a read of unwritten memory or a race, and the store at each end races with what it could overlap.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <cstdint>
#include <optional>

namespace devsan::ptx {

// `store` is the Marker::kStore that ends a copy.
void MarkAsPendingCopy(llvm::CallInst& store);
void EmitCommitCopies(llvm::IRBuilderBase& builder);
// Leaves the latest `groups` groups pending, or with none, not even copies that are in no group.
void EmitWaitForCopies(llvm::IRBuilderBase& builder, std::optional<uint32_t> groups);

// Turns the three above into marked IR, once every function has been lifted. Copies complete at
// once if they are made in a recursive function, or if there are too many.
void DelayPendingCopies(llvm::Function& kernel);

}  // namespace devsan::ptx
