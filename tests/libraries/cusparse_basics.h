// What the tests of cuSPARSE share.
#pragma once

#define DISABLE_CUSPARSE_DEPRECATED
#include <cusparse.h>

#include <initializer_list>

#include "tests/harness/case.h"

constexpr cusparseOperation_t kN = CUSPARSE_OPERATION_NON_TRANSPOSE;
constexpr cusparseOperation_t kT = CUSPARSE_OPERATION_TRANSPOSE;
constexpr cusparseOperation_t kH = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr cusparseIndexType_t k32 = CUSPARSE_INDEX_32I;
constexpr cusparseIndexBase_t kFromZero = CUSPARSE_INDEX_BASE_ZERO;
constexpr cusparseFormat_t kFormats[] = {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC,
                                         CUSPARSE_FORMAT_COO};

inline cusparseHandle_t NewHandle(bool has_own_stream = false) {
  cusparseHandle_t handle = nullptr;
  cusparseCreate(&handle);
  cudaStream_t stream = nullptr;
  cudaDeviceSynchronize();
  if (has_own_stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cusparseSetStream(handle, stream);
  return handle;
}

inline char* Allocate(size_t size) {
  char* memory = nullptr;
  cudaMalloc(&memory, size);
  return memory;
}

template <typename T>
struct Listed : Array<T> {
  Listed(std::initializer_list<T> values)
      : Array<T>(static_cast<int>(values.size()), [&](int i) { return values.begin()[i]; }) {}
};
