#include "verify.h"

__global__ void Fill(int* numbers, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifndef PLANT_BUG
  if (i >= count) return;
#endif
  numbers[i] = i;
}

int main() {
  const int count = 100;
  int* numbers = nullptr;
  cudaMalloc(&numbers, count * sizeof(int));
  Fill<<<2, 64>>>(numbers, count);
  int result[count];
  cudaMemcpy(result, numbers, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(numbers);
  return CountsUp(result, count) ? 0 : 1;
}
