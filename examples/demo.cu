// Scales 1000 numbers with 1024 threads. The last 24 threads write past the end of the array.
#include <cstdio>
#include <vector>

namespace ops {

__global__ void scale(float* out, const float* in, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float value = i < count ? in[i] : 0;
  out[i] = 2 * value;
}

}  // namespace ops

int main() {
  const int count = 1000;
  const size_t size = count * sizeof(float);
  std::vector<float> numbers(count, 21);
  float* in = nullptr;
  float* out = nullptr;
  cudaMalloc(&in, size);
  cudaMalloc(&out, size);
  cudaMemcpy(in, numbers.data(), size, cudaMemcpyHostToDevice);
  ops::scale<<<4, 256>>>(out, in, count);
  cudaMemcpy(numbers.data(), out, size, cudaMemcpyDeviceToHost);
  std::printf("The result looks right: %g\n", numbers.back());
  cudaFree(in);
  cudaFree(out);
}
