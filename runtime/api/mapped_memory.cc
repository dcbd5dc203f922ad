// The driver's virtual memory management. The runtime API has no counterpart, so our libcuda.so.1
// passes each call on to the function here that has its name inside another.
#include "runtime/core/mapped_memory.h"

#include <cuda.h>

#include <span>

#include "runtime/api/call.h"
#include "runtime/api/memory_pools.h"
#include "runtime/core/interprocess.h"

namespace devsan::api {
namespace {

using Handle = CUmemGenericAllocationHandle;

struct Physical : PhysicalMemory {
  CUmemAllocationProp properties{};
};

Handles<Physical>& Physicals() {
  static auto& physicals = *new Handles<Physical>;
  return physicals;
}

MappedMemory& TheMappings(const Call& call) {
  static auto& mappings = *new MappedMemory(call.runtime());
  return mappings;
}

Status FindPhysical(Handle handle, std::shared_ptr<Physical>& physical) {
  physical = Physicals().Find(PointerTo(handle));
  return physical ? Status() : InvalidValue("the handle was released, or never created");
}

Status DeviceAt(const Call& call, const CUmemLocation& location, Device*& device) {
  return FindLocation(call, {static_cast<cudaMemLocationType>(location.type), location.id}, device);
}

Status NeedDescriptor(CUmemAllocationHandleType type) {
  if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return {};
  return {Code::kNotSupported, "only file descriptors can be shared"};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

cudaError_t devsan_cuMemGetAllocationGranularity_v1(size_t* granularity) {
  return Serve([&](Call&) { return Give(granularity, MappedMemory::kGranule); },
               "cuMemGetAllocationGranularity");
}

// The address that the program would like is only a hint.
cudaError_t devsan_cuMemAddressReserve_v1(CUdeviceptr* result, size_t size, size_t alignment) {
  const auto reserve = [&](Call& call) {
    uint64_t address = 0;
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(TheMappings(call).Reserve(size, alignment, address));
    return Give(result, address);
  };
  return Serve(reserve, "cuMemAddressReserve");
}

cudaError_t devsan_cuMemAddressFree_v1(CUdeviceptr address, size_t size) {
  return Serve([&](Call& call) { return TheMappings(call).Unreserve(address, size); },
               "cuMemAddressFree");
}

cudaError_t devsan_cuMemCreate_v1(Handle* result, size_t size,
                                  const CUmemAllocationProp* properties) {
  const auto create = [&](Call& call) {
    Device* device = nullptr;
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(NeedPointer(properties));
    DEVSAN_TRY(DeviceAt(call, properties->location, device));
    if (properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE) {
      DEVSAN_TRY(NeedDescriptor(properties->requestedHandleTypes));
    }
    const auto physical = std::make_shared<Physical>();
    physical->properties = *properties;
    physical->properties.allocFlags = {};  // The memory is never compressed.
    DEVSAN_TRY(TheMappings(call).Create(call.site(), *device, size, *physical));
    return Give(result, AddressOf(Physicals().Add(physical)));
  };
  return Serve(create, "cuMemCreate");
}

cudaError_t devsan_cuMemRelease_v1(Handle handle) {
  const auto release = [&](Call&) {
    std::shared_ptr<Physical> physical;
    DEVSAN_TRY(FindPhysical(handle, physical));
    Physicals().Take(PointerTo(handle));
    return Status();
  };
  return Serve(release, "cuMemRelease");
}

cudaError_t devsan_cuMemGetAllocationPropertiesFromHandle_v1(CUmemAllocationProp* properties,
                                                             Handle handle) {
  const auto get = [&](Call&) {
    std::shared_ptr<Physical> physical;
    DEVSAN_TRY(FindPhysical(handle, physical));
    return Give(properties, physical->properties);
  };
  return Serve(get, "cuMemGetAllocationPropertiesFromHandle");
}

cudaError_t devsan_cuMemMap_v1(CUdeviceptr address, size_t size, size_t offset, Handle handle) {
  const auto map = [&](Call& call) {
    std::shared_ptr<Physical> physical;
    DEVSAN_TRY(FindPhysical(handle, physical));
    return TheMappings(call).Map(address, size, *physical, offset);
  };
  return Serve(map, "cuMemMap");
}

cudaError_t devsan_cuMemUnmap_v1(CUdeviceptr address, size_t size) {
  return Serve([&](Call& call) { return TheMappings(call).Unmap(call.site(), address, size); },
               "cuMemUnmap");
}

cudaError_t devsan_cuMemSetAccess_v1(CUdeviceptr address, size_t size,
                                     const CUmemAccessDesc* accesses, size_t count) {
  const auto set = [&](Call& call) {
    DEVSAN_TRY(NeedPointer(accesses));
    for (const CUmemAccessDesc& access : std::span(accesses, count)) {
      Device* user = nullptr;
      DEVSAN_TRY(DeviceAt(call, access.location, user));
      DEVSAN_TRY(TheMappings(call).SetAccess(call.site(), address, size, *user,
                                             access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE));
    }
    return Status();
  };
  return Serve(set, "cuMemSetAccess");
}

cudaError_t devsan_cuMemExportToShareableHandle_v1(void* descriptor, Handle handle,
                                                   CUmemAllocationHandleType type) {
  const auto share = [&](Call&) {
    std::shared_ptr<Physical> physical;
    DEVSAN_TRY(NeedPointer(descriptor));
    DEVSAN_TRY(NeedDescriptor(type));
    DEVSAN_TRY(FindPhysical(handle, physical));
    if (physical->properties.requestedHandleTypes != type) {
      return InvalidValue("the memory was created without this handle type");
    }
    return physical->bytes->Export(*static_cast<int*>(descriptor));
  };
  return Serve(share, "cuMemExportToShareableHandle");
}

cudaError_t devsan_cuMemImportFromShareableHandle_v1(Handle* result, void* descriptor,
                                                     CUmemAllocationHandleType type) {
  const auto import = [&](Call& call) {
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(NeedDescriptor(type));
    DEVSAN_TRY(NeedVirtualDevice(call.runtime(), call.site(), call.device()));
    const auto physical = std::make_shared<Physical>();
    physical->device = &call.device();
    physical->properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .requestedHandleTypes = type,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, call.device().index()}};
    DEVSAN_TRY(SharedMemory::Import(static_cast<int>(AddressOf(descriptor)), physical->bytes));
    return Give(result, AddressOf(Physicals().Add(physical)));
  };
  return Serve(import, "cuMemImportFromShareableHandle");
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
}  // namespace devsan::api
