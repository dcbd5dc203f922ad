// Our libcuda.so.1: the driver API, said in terms of libdevsan.so's runtime API. Programs get it
// where their kernels do not run on a GPU. The two APIs share their handles and status numbers.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

extern "C" [[noreturn]] void devsan_refuse_v1(const char* text);
// As cudaLaunchKernel, but the arguments may also be packed.
extern "C" cudaError_t devsan_launch_v1(const cudaKernelNodeParams* launch, cudaStream_t stream);

namespace devsan::driver_api {

inline CUresult ResultOf(cudaError_t error) { return static_cast<CUresult>(error); }
inline void* PointerTo(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace devsan::driver_api
