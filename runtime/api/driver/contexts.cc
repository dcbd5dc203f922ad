// Devices, contexts and errors. All contexts of a device share its memory and streams.
#include <array>
#include <cstdio>
#include <vector>

#include "runtime/api/driver/driver_api.h"

struct CUctx_st {};

namespace devsan::driver_api {
namespace {

constexpr int kMaxDevices = 64;
std::array<CUctx_st, kMaxDevices> contexts;  // By device.
thread_local std::vector<CUcontext> context_stack;

CUresult ContextOf(CUdevice device, CUcontext* context) {
  const CUresult result = ResultOf(cudaInitDevice(device, 0, 0));
  if (result == CUDA_SUCCESS) *context = &contexts[device];
  return result;
}

bool IsContext(CUcontext context) {
  return context >= contexts.data() && context < contexts.data() + kMaxDevices;
}

CUresult UseTopContext() {
  if (context_stack.empty()) return CUDA_SUCCESS;
  return ResultOf(cudaSetDevice(static_cast<int>(context_stack.back() - contexts.data())));
}

}  // namespace

extern "C" {

// libdevsan.so looks for this, so as not to take us for a GPU.
void devsan_is_not_a_driver_v1() {}

CUresult cuInit(unsigned flags) {
  int count = 0;
  return flags != 0 ? CUDA_ERROR_INVALID_VALUE : ResultOf(cudaGetDeviceCount(&count));
}

// NVRTC asks for the driver's private tables, and does without them.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuDriverGetVersion(int* version) { return ResultOf(cudaDriverGetVersion(version)); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = cudaGetErrorName(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(error));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { return ResultOf(cudaGetDeviceCount(count)); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  int unused = 0;
  *device = ordinal;
  return ResultOf(cudaDeviceGetAttribute(&unused, cudaDevAttrWarpSize, ordinal));
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  cudaDeviceProp properties{};
  const CUresult result = ResultOf(cudaGetDeviceProperties(&properties, device));
  if (size > 0) std::snprintf(name, size, "%s", properties.name);
  return result;
}

CUresult cuDeviceTotalMem(size_t* size, CUdevice device) {
  cudaDeviceProp properties{};
  const CUresult result = ResultOf(cudaGetDeviceProperties(&properties, device));
  *size = properties.totalGlobalMem;
  return result;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED ||
      attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) {
    attribute = CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED;  // The same devices have them.
  }
  return ResultOf(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  cudaDeviceGetAttribute(major, cudaDevAttrComputeCapabilityMajor, device);
  return ResultOf(cudaDeviceGetAttribute(minor, cudaDevAttrComputeCapabilityMinor, device));
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return ResultOf(cudaDeviceCanAccessPeer(can_access, device, peer));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return ContextOf(device, context);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  CUcontext context = nullptr;
  return ContextOf(device, &context);
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*limits*/, unsigned /*flags*/,
                     CUdevice device) {
  const CUresult result = ContextOf(device, context);
  return result == CUDA_SUCCESS ? cuCtxPushCurrent(*context) : result;
}

// As CUDA 12 has it.
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, nullptr, flags, device);
}

CUresult cuCtxDestroy(CUcontext context) {
  if (!IsContext(context)) return CUDA_ERROR_INVALID_CONTEXT;
  const bool is_current = !context_stack.empty() && context_stack.back() == context;
  return is_current ? cuCtxPopCurrent(nullptr) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (!IsContext(context)) return CUDA_ERROR_INVALID_CONTEXT;
  context_stack.push_back(context);
  return UseTopContext();
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (context != nullptr) *context = context_stack.back();
  context_stack.pop_back();
  return UseTopContext();
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!context_stack.empty()) context_stack.pop_back();
  return context == nullptr ? UseTopContext() : cuCtxPushCurrent(context);
}

CUresult cuCtxGetDevice(CUdevice* device) { return ResultOf(cudaGetDevice(device)); }

CUresult cuCtxGetCurrent(CUcontext* context) {
  CUdevice device = 0;
  const CUresult result = cuCtxGetDevice(&device);
  *context = &contexts[device];
  return result;
}

CUresult cuCtxSynchronize() { return ResultOf(cudaDeviceSynchronize()); }

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return ResultOf(cudaDeviceSetLimit(static_cast<cudaLimit>(limit), value));
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return ResultOf(cudaDeviceGetLimit(value, static_cast<cudaLimit>(limit)));
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  if (!IsContext(peer)) return CUDA_ERROR_INVALID_CONTEXT;
  return ResultOf(cudaDeviceEnablePeerAccess(static_cast<int>(peer - contexts.data()), flags));
}

}  // extern "C"
}  // namespace devsan::driver_api
