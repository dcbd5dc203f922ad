#include "reverse.h"

__global__ void ReverseTile(int* numbers) {
  __shared__ int tile[kTile];
  tile[threadIdx.x] = numbers[threadIdx.x];
#if !PLANT_BUG
  __syncthreads();
#endif
  numbers[threadIdx.x] = tile[kTile - 1 - threadIdx.x];
}

void Reverse(int* numbers) { ReverseTile<<<1, kTile>>>(numbers); }
