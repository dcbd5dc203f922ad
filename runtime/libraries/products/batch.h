// Where an argument lies for each problem of a batch.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/libraries/common/data_types.h"
#include "runtime/streams/trusted.h"

namespace devsan::libraries {

// The `array` of these functions is one of cuBLAS's Vectors or Matrices.
struct Batch {
  enum class Kind : uint8_t { kStrided, kPointers };

  // As the body reaches them.
  struct Members {
    uint8_t* At(int64_t index) const {
      return static_cast<uint8_t*>(pointers.empty() ? Advance(first, index * stride_in_bytes)
                                                    : pointers[index]);
    }
    auto At(int64_t index, auto array) const {
      array.data.pointer = At(index);
      return array;
    }

    std::vector<void*> pointers{};
    const void* first = nullptr;
    uint64_t stride_in_bytes = 0;
  };

  static Batch Pointers(int64_t count) { return {count, 0, Kind::kPointers}; }

  // `array` points to the first member, or to the pointers.
  Members Add(Operands& use, Use how, const auto& array) const {
    if (count == 1 && kind == Kind::kStrided) return {.first = array.Add(use, how).data.pointer};
    const uint64_t size = SizeOf(array.data.type);
    Members members = Add(use, {array.name, how, array.data.pointer, size, array.shape()});
    if (how != Use::kRead) use.KeepBatchApart(array.name, count, array.ElementCount() * size);
    return members;
  }
  Members Add(Operands& use, Operand operand) const;

  int64_t count = 1;
  int64_t stride = 0;
  Kind kind = Kind::kStrided;
};

}  // namespace devsan::libraries
