// The types of elements that the libraries choose at run time.
#pragma once

#include <library_types.h>

#include <complex>
#include <cstdint>
#include <type_traits>

#include "runtime/streams/trusted.h"

namespace devsan::libraries {

// Zero for a type that we cannot convert. We can convert the 16-, 32- and 64-bit floats and their
// complex forms, fp8's E4M3 and E5M2, 8-bit integers and their complex form, and 32-bit integers.
uint64_t SizeOf(cudaDataType type);
bool IsComplex(cudaDataType type);

// Of float, double, or a complex form of either.
template <typename T>
constexpr cudaDataType kTypeOf = std::is_same_v<T, float>    ? CUDA_R_32F
                                 : std::is_same_v<T, double> ? CUDA_R_64F
                                 : sizeof(T) == 8            ? CUDA_C_32F
                                                             : CUDA_C_64F;

// A real `T` takes the real part.
template <typename T>
T As(std::complex<double> value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real());
  } else {
    return T(value);
  }
}

// An empty operand's pointer is null, so this adds integers.
inline void* Advance(const void* pointer, uint64_t bytes) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(pointer) + bytes);
}

// These convert `count` elements, which lie `stride` elements apart where they are of `type`. `T`
// is float, double, or the std::complex of either. A store rounds to the nearest. To fp8 and to
// integers it saturates.
template <typename T>
void Load(cudaDataType type, const void* from, int64_t stride, int64_t count, T* to);
template <typename T>
void Store(cudaDataType type, const T* from, int64_t count, void* to, int64_t stride);

// A number such as alpha, which lies on the host or on the device, as the pointer mode says. One on
// the host is read at once.
class AnyScalar {
 public:
  using Value = std::complex<double>;

  AnyScalar(const char* name, const void* pointer, cudaDataType type, bool is_on_device);
  // For one that decides what is read, as beta does. If it is on the device, the host waits.
  Value Fetch(Operands& use) const;
  // For any other. The body takes the result's `Get`.
  AnyScalar Reach(Operands& use) const;
  Value Get() const;

 private:
  const char* name_;
  cudaDataType type_;
  const void* on_device_ = nullptr;
  Value value_;
};

}  // namespace devsan::libraries
