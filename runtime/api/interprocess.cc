// Sharing allocations, pools and events with other processes.
#include "runtime/core/interprocess.h"

#include <cstring>

#include "runtime/api/call.h"
#include "runtime/api/memory_pools.h"

namespace devsan::api {
namespace {

// What the API's opaque handles hold.
struct Exported {
  enum class Kind : uint8_t { kAllocation = 1, kEvent, kFromPool };

  SharedMemory::Name name;
  uint64_t pool = 0;  // The identity of its token.
  Kind kind = Kind::kAllocation;
};

template <typename Handle>
Status Pack(const Exported& exported, Handle* handle) {
  static_assert(sizeof exported <= sizeof handle->reserved);
  DEVSAN_TRY(NeedPointer(handle));
  *handle = {};
  std::memcpy(handle->reserved, &exported, sizeof exported);
  return {};
}

Status Unpack(const auto& handle, Exported::Kind kind, Exported& exported) {
  std::memcpy(static_cast<void*>(&exported), handle.reserved, sizeof exported);
  return exported.kind == kind ? Status() : InvalidValue("the handle is not of this kind");
}

Status Import(Call& call, void** pointer, const Exported& exported, const Pool* pool) {
  DEVSAN_TRY(NeedPointer(pointer));
  uint64_t address = 0;
  DEVSAN_TRY(ImportAllocation(call.runtime(), call.site(),
                              pool != nullptr ? *pool->device : call.device(), exported.name,
                              pool != nullptr ? pool->memory : nullptr, address));
  return Give(pointer, PointerTo(address));
}

Status NeedDescriptor(cudaMemAllocationHandleType type, unsigned flags) {
  DEVSAN_TRY(NeedFlags(flags, 0));
  if (type == cudaMemHandleTypePosixFileDescriptor) return {};
  return {Code::kNotSupported, "only file descriptors can be shared"};
}

}  // namespace

extern "C" {

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return Serve([&](Call& call) {
    Exported exported;
    DEVSAN_TRY(
        ExportAllocation(call.runtime(), call.site(), AddressOf(pointer), nullptr, exported.name));
    return Pack(exported, handle);
  });
}

cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
  return Serve([&](Call& call) {
    Exported exported;
    DEVSAN_TRY(NeedFlags(flags, cudaIpcMemLazyEnablePeerAccess));
    DEVSAN_TRY(Unpack(handle, Exported::Kind::kAllocation, exported));
    return Import(call, pointer, exported, nullptr);
  });
}

cudaError_t cudaIpcCloseMemHandle(void* pointer) {
  return Serve(
      [&](Call& call) { return CloseImport(call.runtime(), call.site(), AddressOf(pointer)); });
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* result, cudaEvent_t handle) {
  return Serve([&](Call& call) {
    std::shared_ptr<Event> event;
    DEVSAN_TRY(Call::FindEvent(handle, event));
    if (!event->interprocess) return InvalidValue("the event lacks the interprocess flag");
    Exported exported{.kind = Exported::Kind::kEvent};
    DEVSAN_TRY(ExportEvent(call.runtime(), call.site(), *event, exported.name));
    return Pack(exported, result);
  });
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* result, cudaIpcEventHandle_t handle) {
  return Serve([&](Call& call) {
    Exported exported;
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(Unpack(handle, Exported::Kind::kEvent, exported));
    const auto event = std::make_shared<Event>(Event{.device = &call.device(), .timed = false});
    DEVSAN_TRY(ImportEvent(call.runtime(), call.site(), exported.name, *event));
    return Give(result, Events().Add(event));
  });
}

cudaError_t cudaMemPoolExportToShareableHandle(void* result, cudaMemPool_t handle,
                                               cudaMemAllocationHandleType type, unsigned flags) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(NeedDescriptor(type, flags));
    DEVSAN_TRY(FindPool(handle, pool));
    if (!pool->token) return InvalidValue("the pool was created without a handle type");
    return pool->token->Export(*static_cast<int*>(result));
  });
}

cudaError_t cudaMemPoolImportFromShareableHandle(cudaMemPool_t* result, void* descriptor,
                                                 cudaMemAllocationHandleType type, unsigned flags) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(result));
    DEVSAN_TRY(NeedDescriptor(type, flags));
    const auto pool = std::make_shared<Pool>(&call.device(), Pool::Kind::kImported);
    DEVSAN_TRY(SharedMemory::Import(static_cast<int>(AddressOf(descriptor)), pool->token));
    return Give(result, Pools().Add(pool));
  });
}

cudaError_t cudaMemPoolExportPointer(cudaMemPoolPtrExportData* result, void* pointer) {
  return Serve([&](Call& call) {
    const auto allocation = call.runtime().allocations.Find(AddressOf(pointer), false);
    const std::shared_ptr<Pool> pool = Pools().FindIf([&](const Pool& candidate) {
      return allocation && candidate.memory == allocation->pool && candidate.token;
    });
    if (!pool) return InvalidValue("the memory is not from a pool that can be exported");
    Exported exported{.pool = pool->token->identity(), .kind = Exported::Kind::kFromPool};
    DEVSAN_TRY(ExportAllocation(call.runtime(), call.site(), AddressOf(pointer), pool->memory.get(),
                                exported.name));
    return Pack(exported, result);
  });
}

cudaError_t cudaMemPoolImportPointer(void** pointer, cudaMemPool_t handle,
                                     cudaMemPoolPtrExportData* data) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    Exported exported;
    DEVSAN_TRY(NeedPointer(data));
    DEVSAN_TRY(FindPool(handle, pool));
    DEVSAN_TRY(Unpack(*data, Exported::Kind::kFromPool, exported));
    if (!pool->token || pool->token->identity() != exported.pool) {
      return InvalidValue("the memory is from another pool");
    }
    return Import(call, pointer, exported, pool.get());
  });
}

}  // extern "C"
}  // namespace devsan::api
