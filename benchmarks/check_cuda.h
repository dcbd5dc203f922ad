// Ends a benchmark at the first CUDA call that fails, so that it prints no time.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

inline void Check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA call failed: %s\n", cudaGetErrorString(status));
  std::exit(1);
}
