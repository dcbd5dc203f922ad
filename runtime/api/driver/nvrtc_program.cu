// A program that has NVRTC compile a faulty kernel to machine code, and runs it with the driver
// API.
#include <cuda.h>
#include <nvrtc.h>

#include <array>
#include <cstdio>
#include <string>

int main(int argc, char** /*argv*/) {
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(
      &program, R"(extern "C" __global__ void Count(int* out) { out[threadIdx.x] = threadIdx.x; })",
      "count.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, 1, std::array{"--gpu-architecture=sm_80"}.data());
  size_t size = 0;
  nvrtcGetCUBINSize(program, &size);
  std::string machine_code(size, 0);
  nvrtcGetCUBIN(program, machine_code.data());

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction count = nullptr;
  CUdeviceptr out = 0;
  std::array<int, 4> result{};
  cuInit(0);
  cuCtxCreate(&context, nullptr, 0, 0);
  if (argc > 1) return cuMipmappedArrayDestroy(nullptr);
  cuModuleLoadData(&module, machine_code.data());
  cuModuleGetFunction(&count, module, "Count");
  cuMemAlloc(&out, sizeof result);
  cuLaunchKernel(count, 1, 1, 1, 5, 1, 1, 0, nullptr, std::array<void*, 1>{&out}.data(), nullptr);
  cuMemcpyDtoH(result.data(), out, sizeof result);
  std::fprintf(stderr, "last: %d\n", result.back());
}
