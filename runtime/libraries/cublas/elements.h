// Elements whose type a call's name or arguments choose. One function so serves S, D, C and Z.
#pragma once

#include <library_types.h>

#include <complex>

#include "runtime/libraries/common/data_types.h"
#include "runtime/libraries/host_blas/host_blas.h"

namespace devsan::libraries::cublas {

using host_blas::kIsComplex;
using Number = AnyScalar::Value;

// rows.h makes one from a pointer to elements, or to pointers to them, by cuBLAS's declaration.
struct Typed {
  const void* pointer;
  cudaDataType type;

  template <typename T>
  T* As() const {
    return static_cast<T*>(const_cast<void*>(pointer));
  }
};

// These call `compute` with a zero of the C++ type to compute in. The wide types are double and its
// complex form. Only the four classic types have an own one.
void WithWideType(cudaDataType type, const auto& compute) {
  IsComplex(type) ? compute(Number()) : compute(double());
}
void WithOwnType(cudaDataType type, const auto& compute) {
  if (type == CUDA_R_32F) return compute(float());
  if (type == CUDA_C_32F) return compute(std::complex<float>());
  WithWideType(type, compute);
}

// A real factor leaves an infinity in one part of a complex value out of the other.
template <typename T>
T Times(Number factor, T value) {
  if (kIsComplex<T> && factor.imag() != 0) return As<T>(factor) * value;
  return static_cast<host_blas::RealOf<T>>(factor.real()) * value;
}

template <typename T>
T Conjugate(T value, bool conjugates = true) {
  if constexpr (kIsComplex<T>) return conjugates ? std::conj(value) : value;
  return value;
}

// What BLAS compares and sums in place of the absolute value.
template <typename T>
auto Magnitude(T value) {
  return std::abs(std::real(value)) + std::abs(std::imag(value));
}

}  // namespace devsan::libraries::cublas
