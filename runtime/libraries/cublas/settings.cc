// Makes handles, and sets and tells what they and the library keep.
#include "runtime/libraries/cublas/settings.h"

#include <atomic>

#include "runtime/libraries/cublas/rows.h"
#include "runtime/libraries/cublas/versions.h"

namespace devsan::libraries::cublas {
namespace {

constexpr uintptr_t kWorkspaceAlignment = 256;

Status Create(LibraryCall& call, cublasHandle_t* handle) {
  return call.Create(handle, HandleState());
}

// The handle may be null.
Status GetVersion(LibraryCall& /*call*/, cublasHandle_t /*handle*/, int* version) {
  return calls::Give(version, VersionNumber());
}

Status SetStream(const HandleCall& blas, void* stream) {
  blas.state().stream = stream;
  blas.state().workspace_size = 0;
  return {};
}

Status SetWorkspace(const HandleCall& blas, void* workspace, size_t size) {
  DEVSAN_TRY(Require(reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment == 0,
                     "the workspace is not aligned to 256 bytes"));
  blas.state().workspace = workspace;
  blas.state().workspace_size = workspace != nullptr ? size : 0;
  return {};
}

Status SetMathMode(const HandleCall& blas, int mode) {
  const int kind = mode & ~(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION |
                            CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH);
  DEVSAN_TRY(Require(kind >= 0 && kind <= CUBLAS_FP32_EMULATED_BF16X9_MATH, "mode is not valid"));
  blas.state().math_mode = mode;
  return {};
}

Status SetMantissaBitCountPointer(const HandleCall& blas, int* count) {
  blas.state().mantissa_bit_count = count;
  return {};
}

// The virtual device logs nothing.
constinit std::atomic<void*> logger = nullptr;

Status ConfigureLogger(LibraryCall& /*call*/, int /*is_on*/, int /*to_stdout*/, int /*to_stderr*/,
                       const char* /*file*/) {
  return {};
}

Status SetLogger(LibraryCall& /*call*/, void* callback) {
  logger = callback;
  return {};
}

Status GetLogger(LibraryCall& /*call*/, void** callback) {
  return calls::Give(callback, logger.load());
}

using StrategySetter = cublasStatus_t (*)(cublasHandle_t, cublasEmulationStrategy_t);
using StrategyGetter = cublasStatus_t (*)(cublasHandle_t, cublasEmulationStrategy_t*);

}  // namespace

DEVSAN_CUBLAS_CALL(cublasCreate_v2, Create)
DEVSAN_CUBLAS_CALL(cublasDestroy_v2, DestroyHandle)
DEVSAN_CUBLAS_CALL(cublasGetVersion_v2, GetVersion)
DEVSAN_CUBLAS_CALL(cublasGetProperty, GetProperty)
DEVSAN_LIBRARY_CALL(kCublas, cublasGetCudartVersion, GetCudartVersion)
DEVSAN_LIBRARY_CALL(kCublas, cublasGetStatusName, StatusName)
DEVSAN_LIBRARY_CALL(kCublas, cublasGetStatusString, StatusText)
DEVSAN_CUBLAS_CALL(cublasLoggerConfigure, ConfigureLogger)
DEVSAN_CUBLAS_CALL(cublasSetLoggerCallback, SetLogger)
DEVSAN_CUBLAS_CALL(cublasGetLoggerCallback, GetLogger)

DEVSAN_CUBLAS_CALL(cublasSetStream_v2, SetStream)
DEVSAN_CUBLAS_CALL(cublasGetStream_v2, Get<&HandleState::stream>)
DEVSAN_CUBLAS_CALL(cublasSetWorkspace_v2, SetWorkspace)
DEVSAN_CUBLAS_CALL(cublasSetMathMode, SetMathMode)
DEVSAN_CUBLAS_CALL(cublasGetMathMode, Get<&HandleState::math_mode>)
DEVSAN_CUBLAS_CALL(cublasSetFixedPointEmulationMantissaBitCountPointer, SetMantissaBitCountPointer)
DEVSAN_CUBLAS_CALL(cublasGetFixedPointEmulationMantissaBitCountPointer,
                   Get<&HandleState::mantissa_bit_count>)
DEVSAN_CUBLAS_OVERLOADED_CALL(cublasSetEmulationStrategy, StrategySetter,
                              Set<&HandleState::emulation_strategy, 0, 2>)
DEVSAN_CUBLAS_OVERLOADED_CALL(cublasGetEmulationStrategy, StrategyGetter,
                              Get<&HandleState::emulation_strategy>)

#define DEVSAN_SETTING(name, field, least, most)                             \
  DEVSAN_CUBLAS_CALL(cublasSet##name, Set<&HandleState::field, least, most>) \
  DEVSAN_CUBLAS_CALL(cublasGet##name, Get<&HandleState::field>)

DEVSAN_SETTING(PointerMode_v2, pointer_mode, 0, 1)
DEVSAN_SETTING(AtomicsMode, atomics_mode, 0, 1)
DEVSAN_SETTING(SmCountTarget, sm_count_target, 0, INT32_MAX)
DEVSAN_SETTING(EmulationSpecialValuesSupport, special_values, 0, 0xFFFF)
DEVSAN_SETTING(FixedPointEmulationMantissaControl, mantissa_control, 0, 1)
DEVSAN_SETTING(FixedPointEmulationMaxMantissaBitCount, max_mantissa_bits, 0, INT32_MAX)
DEVSAN_SETTING(FixedPointEmulationMantissaBitOffset, mantissa_bit_offset, INT32_MIN, INT32_MAX)

}  // namespace devsan::libraries::cublas
