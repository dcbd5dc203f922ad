// Turns memcpy, memmove and memset into loads and stores that keep the declared alignment.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/Support/Alignment.h>

#include <utility>

namespace llvm {
class DataLayout;
class Function;
class MemIntrinsic;
class Type;
}  // namespace llvm

namespace devsan::mark {

// The widest access of PTX, in bytes.
inline constexpr unsigned kWidestAccess = 16;

struct Piece {
  uint64_t offset;
  uint64_t size;
};

// Naturally aligned pieces, as far as the declared alignment is true.
llvm::SmallVector<Piece> CutAccess(uint64_t size, llvm::Align alignment);

// The type and the offset of each member.
llvm::SmallVector<std::pair<llvm::Type*, uint64_t>> MembersOf(llvm::Type* aggregate,
                                                              const llvm::DataLayout& layout);

// Replaces `copy`, whose length must be constant, by straight code.
void UnrollCopy(llvm::MemIntrinsic& copy);

void UnrollShortCopies(llvm::Function& function);
void ExpandCopiesAsLoops(llvm::Function& function);

}  // namespace devsan::mark
