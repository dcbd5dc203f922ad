// An operator's tensors, as python/devsan/_torch/operands.py packs them into 64-bit words.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/streams/trusted.h"

namespace devsan::calls {

// Its sizes follow it, and then its strides. Strides and offsets count elements.
struct OperandWords {
  uint8_t* host;     // Where the host has its first element.
  uint8_t* written;  // Likewise for the bits that say what is written. Null if all is.
  const char* name;
  uint64_t use;
  uint64_t pointer;
  uint64_t element_size;
  const int64_t* offsets;  // If this is set, the elements are repeated at each of them.
  int64_t offset_count;
  int64_t rank;

  Operand ToOperand() const;
};

std::vector<OperandWords*> SplitOperands(std::span<int64_t> words);

}  // namespace devsan::calls
