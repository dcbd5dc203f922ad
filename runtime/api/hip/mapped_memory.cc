// The one function of virtual memory management whose struct is not the driver's in every ROCm.
#include <cuda.h>

#include <cstring>

#include "runtime/api/call.h"
#include "runtime/api/dialect.h"

namespace devsan::api {
namespace {

// ROCm 5.2's hipMemAllocationProp. ROCm 6 has the driver's.
struct EarlyAllocationProperties {
  unsigned char compression;
  CUmemLocation location;
  CUmemAllocationHandleType handle_type;
  // The driver's struct has a pointer here, which is null outside Windows.
  CUmemAllocationType type;
};

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-identifier-naming)
cudaError_t devsan_cuMemCreate_v1(CUmemGenericAllocationHandle* result, size_t size,
                                  const CUmemAllocationProp* properties);

cudaError_t hipMemCreate(CUmemGenericAllocationHandle* result, size_t size,
                         const CUmemAllocationProp* properties) {
  EarlyAllocationProperties early{};
  if (properties != nullptr) std::memcpy(&early, properties, sizeof early);
  const CUmemAllocationProp converted = {
      .type = early.type, .requestedHandleTypes = early.handle_type, .location = early.location};
  return DEVSAN_AS_HIP(devsan_cuMemCreate_v1, result, size,
                       early.type == CU_MEM_ALLOCATION_TYPE_PINNED ? &converted : properties);
}

}  // extern "C"
}  // namespace devsan::api
