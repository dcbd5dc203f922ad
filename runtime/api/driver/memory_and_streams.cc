// Functions that differ from the runtime's only in name.
#include "runtime/api/driver/driver_api.h"

namespace devsan::driver_api {
extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return ResultOf(cudaMalloc(reinterpret_cast<void**>(address), size));
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned /*element_size*/) {
  return ResultOf(cudaMallocPitch(reinterpret_cast<void**>(address), pitch, width, height));
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  return ResultOf(cudaMallocManaged(reinterpret_cast<void**>(address), size, flags));
}

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  return ResultOf(cudaMallocAsync(reinterpret_cast<void**>(address), size, stream));
}

CUresult cuMemAllocHost(void** pointer, size_t size) {
  return ResultOf(cudaMallocHost(pointer, size));
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return ResultOf(cudaHostAlloc(pointer, size, flags));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned flags) {
  return ResultOf(cudaHostGetDevicePointer(reinterpret_cast<void**>(address), pointer, flags));
}

CUresult cuMemHostRegister(void* pointer, size_t size, unsigned flags) {
  return ResultOf(cudaHostRegister(pointer, size, flags));
}

CUresult cuMemHostUnregister(void* pointer) { return ResultOf(cudaHostUnregister(pointer)); }

CUresult cuMemFree(CUdeviceptr address) { return ResultOf(cudaFree(PointerTo(address))); }

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return ResultOf(cudaFreeAsync(PointerTo(address), stream));
}

CUresult cuMemFreeHost(void* pointer) { return ResultOf(cudaFreeHost(pointer)); }

CUresult cuMemGetInfo(size_t* free, size_t* total) { return ResultOf(cudaMemGetInfo(free, total)); }

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return ResultOf(cudaMemcpy(PointerTo(to), PointerTo(from), size, cudaMemcpyDefault));
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return ResultOf(cudaMemcpyAsync(PointerTo(to), PointerTo(from), size, cudaMemcpyDefault, stream));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return ResultOf(cudaMemcpy(PointerTo(to), from, size, cudaMemcpyHostToDevice));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return ResultOf(cudaMemcpyAsync(PointerTo(to), from, size, cudaMemcpyHostToDevice, stream));
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return ResultOf(cudaMemcpy(to, PointerTo(from), size, cudaMemcpyDeviceToHost));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return ResultOf(cudaMemcpyAsync(to, PointerTo(from), size, cudaMemcpyDeviceToHost, stream));
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return ResultOf(cudaMemcpy(PointerTo(to), PointerTo(from), size, cudaMemcpyDeviceToDevice));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return ResultOf(
      cudaMemcpyAsync(PointerTo(to), PointerTo(from), size, cudaMemcpyDeviceToDevice, stream));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t size) {
  return ResultOf(cudaMemset(PointerTo(to), value, size));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return ResultOf(cudaMemsetAsync(PointerTo(to), value, size, stream));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return ResultOf(cudaStreamCreateWithFlags(stream, flags));
}

CUresult cuStreamDestroy(CUstream stream) { return ResultOf(cudaStreamDestroy(stream)); }

CUresult cuStreamSynchronize(CUstream stream) { return ResultOf(cudaStreamSynchronize(stream)); }

CUresult cuStreamQuery(CUstream stream) { return ResultOf(cudaStreamQuery(stream)); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return ResultOf(cudaStreamWaitEvent(stream, event, flags));
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return ResultOf(cudaLaunchHostFunc(stream, function, data));
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return ResultOf(cudaEventCreateWithFlags(event, flags));
}

CUresult cuEventDestroy(CUevent event) { return ResultOf(cudaEventDestroy(event)); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return ResultOf(cudaEventRecord(event, stream));
}

CUresult cuEventSynchronize(CUevent event) { return ResultOf(cudaEventSynchronize(event)); }

CUresult cuEventQuery(CUevent event) { return ResultOf(cudaEventQuery(event)); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return ResultOf(cudaEventElapsedTime(milliseconds, start, end));
}

}  // extern "C"
}  // namespace devsan::driver_api
