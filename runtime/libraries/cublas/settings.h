// Serves the functions that only set or tell one field of a handle.
#pragma once

#include <type_traits>

#include "runtime/libraries/cublas/handle.h"

namespace devsan::libraries::cublas {

template <auto kField, typename Value = std::remove_cvref_t<decltype(HandleState().*kField)>>
Status Get(const HandleCall& blas, Value* value) {
  return calls::Give(value, blas.state().*kField);
}

template <int HandleState::* kField, int kLeast, int kMost>
Status Set(const HandleCall& blas, int value) {
  DEVSAN_TRY(Require(value >= kLeast && value <= kMost, "the value is not valid"));
  blas.state().*kField = value;
  return {};
}

}  // namespace devsan::libraries::cublas
