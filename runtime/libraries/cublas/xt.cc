// cuBLASXt's handles. Its products, whose matrices may lie on the host, are in gemm.cc.
#include <cublasXt.h>

#include <cstdint>
#include <span>

#include "runtime/libraries/cublas/rows.h"
#include "runtime/libraries/cublas/settings.h"

namespace devsan::libraries::cublas {
namespace {

Status Create(LibraryCall& call, cublasXtHandle_t* handle) {
  return call.Create(handle, HandleState{.is_xt = true});
}

// We compute on the current device, whichever are chosen.
Status SelectDevices(const HandleCall& blas, int count, const int* ordinals) {
  DEVSAN_TRY(Require(count > 0 && ordinals != nullptr, "no device is given"));
  for (const int ordinal : std::span(ordinals, count)) {
    Device* device = nullptr;
    DEVSAN_TRY(
        Require(blas.call.call().FindDevice(ordinal, device).ok(), "a device does not exist"));
  }
  return {};
}

}  // namespace

DEVSAN_CUBLAS_CALL(cublasXtCreate, Create)
DEVSAN_CUBLAS_CALL(cublasXtDestroy, DestroyHandle)
DEVSAN_CUBLAS_CALL(cublasXtDeviceSelect, SelectDevices)
DEVSAN_CUBLAS_CALL(cublasXtSetBlockDim, Set<&HandleState::block_size, 1, INT32_MAX>)
DEVSAN_CUBLAS_CALL(cublasXtGetBlockDim, Get<&HandleState::block_size>)
DEVSAN_CUBLAS_CALL(cublasXtSetPinningMemMode, Set<&HandleState::pinning_mode, 0, 1>)
DEVSAN_CUBLAS_CALL(cublasXtGetPinningMemMode, Get<&HandleState::pinning_mode>)

}  // namespace devsan::libraries::cublas
