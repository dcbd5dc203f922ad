// Exports one function of ours under several of cuBLAS's names.
#pragma once

#include <cstdint>
#include <type_traits>

#include "runtime/libraries/common/entry_point.h"
#include "runtime/libraries/cublas/handle.h"

namespace devsan::libraries::cublas {

// How a parameter is passed. The fewer signatures differ, the less there is to compile.
template <typename T>
using Passed = std::conditional_t<std::is_pointer_v<T>, void*,
                                  std::conditional_t<sizeof(T) == sizeof(int), int, int64_t>>;

template <typename T>
constexpr cudaDataType TypeOf() {
  using Bare = std::remove_const_t<T>;
  if constexpr (std::is_pointer_v<Bare>) {
    return TypeOf<std::remove_pointer_t<Bare>>();
  } else if constexpr (std::is_integral_v<Bare>) {
    return sizeof(Bare) == 4 ? CUDA_R_32I : CUDA_R_64I;
  } else if constexpr (sizeof(Bare) == 2) {
    return std::is_same_v<Bare, __half> ? CUDA_R_16F : CUDA_R_16BF;
  } else {
    return kTypeOf<Bare>;
  }
}

// An integer may widen. A pointer becomes a Typed or a void*, or its target keeps its size.
template <typename Ours, typename Theirs>
Ours Receive(Passed<Theirs> argument) {
  static_assert(!std::is_floating_point_v<Theirs> && sizeof(Ours) >= sizeof(Theirs));
  if constexpr (requires(Ours ours, Theirs theirs) { sizeof(*ours) + sizeof(*theirs); }) {
    static_assert(sizeof(std::remove_pointer_t<Ours>) == sizeof(std::remove_pointer_t<Theirs>));
  }
  if constexpr (std::is_same_v<Ours, Typed>) {
    return {argument, TypeOf<Theirs>()};
  } else {
    return static_cast<Ours>(argument);
  }
}

template <typename Declared, auto* kFunction>
struct Adapter;

template <typename... Theirs, typename... Ours, Status (*kFunction)(LibraryCall&, Ours...)>
struct Adapter<cublasStatus_t(Theirs...), kFunction> {
  static Status Serve(LibraryCall& call, Passed<Theirs>... arguments) {
    return kFunction(call, Receive<Ours, Theirs>(arguments)...);
  }
};

template <typename Context, typename... Theirs, typename... Ours,
          Status (*kFunction)(const HandleCall&, Ours...)>
struct Adapter<cublasStatus_t(Context*, Theirs...), kFunction> {
  static Status Serve(LibraryCall& call, void* handle, Passed<Theirs>... arguments) {
    const HandleCall blas(call, handle);
    return blas.IsValid() ? kFunction(blas, Receive<Ours, Theirs>(arguments)...) : blas.Refusal();
  }
};

// The signature of a _64 function's plain form. Strides are `long long` in both.
template <typename... Parameters>
auto Narrowed(cublasStatus_t (*)(Parameters...)) -> cublasStatus_t (*)(
    std::conditional_t<std::is_same_v<Parameters, int64_t>, int, Parameters>...);

// Our function takes a LibraryCall and all arguments, or a const HandleCall and those after the
// handle. `declared` is a pointer type, which picks the C function where the header overloads it.
#define DEVSAN_CUBLAS_OVERLOADED_CALL(name, declared, ...)    \
  static_assert(sizeof(static_cast<declared>(&::name)) != 0); \
  DEVSAN_UNCHECKED_LIBRARY_CALL(kCublas, name,                \
                                Adapter<std::remove_pointer_t<declared>, __VA_ARGS__>::Serve)
#define DEVSAN_CUBLAS_CALL(name, ...) \
  DEVSAN_CUBLAS_OVERLOADED_CALL(name, decltype(&::name), __VA_ARGS__)

// For `name` and `name_64`. Our function takes int64_t for their sizes.
#define DEVSAN_CUBLAS_CALLS(name, ...)                                               \
  DEVSAN_CUBLAS_OVERLOADED_CALL(name, decltype(Narrowed(&::name##_64)), __VA_ARGS__) \
  DEVSAN_CUBLAS_CALL(name##_64, __VA_ARGS__)

// For a family: DEVSAN_CUBLAS_SDCZ(CALLS, axpy_v2, Axpy) serves cublasSaxpy_v2 to
// cublasZaxpy_v2_64.
// clang-format off
#define DEVSAN_CUBLAS_SD(rows, name, ...)          \
  DEVSAN_CUBLAS_##rows(cublasS##name, __VA_ARGS__) \
  DEVSAN_CUBLAS_##rows(cublasD##name, __VA_ARGS__)
#define DEVSAN_CUBLAS_CZ(rows, name, ...)          \
  DEVSAN_CUBLAS_##rows(cublasC##name, __VA_ARGS__) \
  DEVSAN_CUBLAS_##rows(cublasZ##name, __VA_ARGS__)
// clang-format on
#define DEVSAN_CUBLAS_SDCZ(...) DEVSAN_CUBLAS_SD(__VA_ARGS__) DEVSAN_CUBLAS_CZ(__VA_ARGS__)

}  // namespace devsan::libraries::cublas
