// What Triton's compiler does on its own, and so must not count as the program's race.
#pragma once

#include <llvm/IR/Function.h>

#include "instrument/ptx/read/linked_module.h"

namespace devsan::ptx {

// It tells by the signature, which a cubin's copy of the PTX has too.
bool IsFromTriton(const LinkedFunction& kernel);

// Marks each plain access as abi/block_wide.h describes.
//
// Where several threads hold one element, all load it and only the first stores it. So an update in
// place would race with the loads of the others. Those are not checked for races in threads that
// certainly discard the value.
void MarkBlockWideAccesses(llvm::Function& function, uint32_t threads);

}  // namespace devsan::ptx
