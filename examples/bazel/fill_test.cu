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
  int last = 0;
  cudaMemcpy(&last, numbers + count - 1, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(numbers);
  return last == count - 1 ? 0 : 1;
}
