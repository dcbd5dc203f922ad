// Turns memcpy, memmove and memset into loads and stores that keep the declared alignment.
#pragma once

namespace llvm {
class Function;
class MemIntrinsic;
}  // namespace llvm

namespace devsan::mark {

// The widest access of PTX, in bytes.
inline constexpr unsigned kWidestAccess = 16;

// Replaces `copy`, whose length must be constant, by straight code.
void UnrollCopy(llvm::MemIntrinsic& copy);

void UnrollShortCopies(llvm::Function& function);
void ExpandCopiesAsLoops(llvm::Function& function);

}  // namespace devsan::mark
