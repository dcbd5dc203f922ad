// Modules and their kernels. A module is a library of the runtime's, and a function is its kernel.
#include <algorithm>
#include <array>
#include <string>

#include "runtime/api/driver/driver_api.h"

struct CUlinkState_st {
  std::string ptx;
};

namespace devsan::driver_api {
namespace {

cudaLibrary_t LibraryOf(CUmodule module) { return reinterpret_cast<cudaLibrary_t>(module); }

// The options only tune a GPU's compiler, or ask for its logs, which are empty.
void ClearLogs(unsigned count, const CUjit_option* options, void** values) {
  for (unsigned i = 0; i < count; ++i) {
    const bool is_log =
        options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER;
    if (is_log && values[i] != nullptr) *static_cast<char*>(values[i]) = 0;
  }
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return ResultOf(cudaLibraryLoadData(reinterpret_cast<cudaLibrary_t*>(module), image, nullptr,
                                      nullptr, 0, nullptr, nullptr, 0));
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  ClearLogs(count, options, values);
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return ResultOf(cudaLibraryLoadFromFile(reinterpret_cast<cudaLibrary_t*>(module), path, nullptr,
                                          nullptr, 0, nullptr, nullptr, 0));
}

CUresult cuModuleUnload(CUmodule module) { return ResultOf(cudaLibraryUnload(LibraryOf(module))); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return ResultOf(
      cudaLibraryGetKernel(reinterpret_cast<cudaKernel_t*>(function), LibraryOf(module), name));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule module, const char* name) {
  return ResultOf(
      cudaLibraryGetGlobal(reinterpret_cast<void**>(address), size, LibraryOf(module), name));
}

CUresult cuLinkCreate(unsigned count, CUjit_option* options, void** values, CUlinkState* state) {
  ClearLogs(count, options, values);
  *state = new CUlinkState_st;
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void* data, size_t size,
                       const char* /*name*/, unsigned count, CUjit_option* options, void** values) {
  if (type != CU_JIT_INPUT_PTX || !state->ptx.empty()) {
    devsan_refuse_v1("cuLinkAddData supports only one input, of PTX; link the rest with nvcc");
  }
  ClearLogs(count, options, values);
  state->ptx.assign(static_cast<const char*>(data), size);
  return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void** image, size_t* size) {
  *image = state->ptx.data();
  if (size != nullptr) *size = state->ptx.size() + 1;
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state) {
  delete state;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size,
                        CUstream stream, void** arguments, void** extra) {
  const cudaKernelNodeParams launch{
      function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size, arguments,
      extra};
  return ResultOf(devsan_launch_v1(&launch, stream));
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_size, CUstream stream,
                                   void** arguments) {
  return ResultOf(cudaLaunchCooperativeKernel(function, {grid_x, grid_y, grid_z},
                                              {block_x, block_y, block_z}, arguments, shared_size,
                                              stream));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  cudaFuncAttributes all{};
  const CUresult result = ResultOf(cudaFuncGetAttributes(&all, function));
  // In the order of CUfunction_attribute.
  const std::array values = {all.maxThreadsPerBlock,
                             static_cast<int>(all.sharedSizeBytes),
                             static_cast<int>(all.constSizeBytes),
                             static_cast<int>(all.localSizeBytes),
                             all.numRegs,
                             all.ptxVersion,
                             all.binaryVersion,
                             all.cacheModeCA,
                             all.maxDynamicSharedSizeBytes,
                             all.preferredShmemCarveout};
  if (value == nullptr || attribute >= CU_FUNC_ATTRIBUTE_MAX) return CUDA_ERROR_INVALID_VALUE;
  *value = attribute < values.size() ? values[attribute] : 0;
  return result;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return ResultOf(cudaFuncSetAttribute(function, static_cast<cudaFuncAttribute>(attribute), value));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_size) {
  return ResultOf(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_size));
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* threads, CUfunction function,
                                          CUoccupancyB2DSize shared_size_of, size_t shared_size,
                                          int thread_limit) {
  constexpr int kWarpSize = 32;
  constexpr int kMaxThreads = 1024;
  int device = 0;
  int multiprocessors = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  *grid = *threads = 0;
  for (int size = thread_limit > 0 ? std::min(thread_limit, kMaxThreads) : kMaxThreads; size > 0;
       size = (size - 1) / kWarpSize * kWarpSize) {
    int blocks = 0;
    const CUresult result = cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, function, size, shared_size_of != nullptr ? shared_size_of(size) : shared_size);
    if (result != CUDA_SUCCESS) return result;
    if (blocks * multiprocessors * size <= *grid * *threads) continue;
    *grid = blocks * multiprocessors;
    *threads = size;
  }
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace devsan::driver_api
