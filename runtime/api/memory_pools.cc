#include "runtime/api/memory_pools.h"

#include <cstring>
#include <mutex>
#include <span>

#include "runtime/api/session.h"
#include "runtime/core/interprocess.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {
namespace {

std::array<std::atomic<cudaMemPool_t>, Device::kMaxDevices> current_pools;

cudaMemPool_t DefaultPool(Device& device) {
  static std::mutex mutex;
  static std::array<cudaMemPool_t, Device::kMaxDevices> defaults{};
  const std::scoped_lock lock(mutex);
  cudaMemPool_t& pool = defaults[device.index()];
  if (pool == nullptr) {
    pool = static_cast<cudaMemPool_t>(
        Pools().Add(std::make_shared<Pool>(&device, Pool::Kind::kDefault)));
  }
  return pool;
}

cudaMemPool_t CurrentPool(Device& device) {
  cudaMemPool_t current = current_pools[device.index()];
  return current != nullptr ? current : DefaultPool(device);
}

Status FindAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, const void* value,
                     std::shared_ptr<Pool>& pool, size_t& size) {
  DEVSAN_TRY(NeedPointer(value));
  if (attribute <= 0 || attribute > cudaMemPoolAttrUsedMemHigh)
    return InvalidValue("no such attribute");
  size = attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(uint64_t);
  return FindPool(handle, pool);
}

Status GetCount(Call& call, const MemoryPool& pool, cudaMemPoolAttr attribute, void* value) {
  const Runtime::Lock lock = call.runtime().Enter();
  const std::array counts = {pool.reserved, pool.most_reserved, pool.used, pool.most_used};
  return Give(static_cast<uint64_t*>(value), counts[attribute - cudaMemPoolAttrReservedMemCurrent]);
}

Status ResetCount(Call& call, MemoryPool& pool, cudaMemPoolAttr attribute, const void* value) {
  DEVSAN_TRY(NeedPointer(value));
  const Runtime::Lock lock = call.runtime().Enter();
  const bool is_zero = *static_cast<const uint64_t*>(value) == 0;
  if (is_zero && attribute == cudaMemPoolAttrReservedMemHigh) {
    pool.most_reserved = pool.reserved;
  } else if (is_zero && attribute == cudaMemPoolAttrUsedMemHigh) {
    pool.most_used = pool.used;
  } else {
    return InvalidValue("only a high-water mark can be set, and only to zero");
  }
  return {};
}

Status Trim(Call& call, MemoryPool& pool, size_t size) {
  const Runtime::Lock lock = call.runtime().Enter();
  pool.TrimTo(size);
  return {};
}

// Graphs' memory has a pool's counts, in another order.
Status FindGraphCount(Call& call, int ordinal, cudaGraphMemAttributeType type, Device*& device,
                      cudaMemPoolAttr& attribute) {
  constexpr std::array kAttributes = {cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh,
                                      cudaMemPoolAttrReservedMemCurrent,
                                      cudaMemPoolAttrReservedMemHigh};
  if (static_cast<size_t>(type) >= kAttributes.size()) return InvalidValue("no such attribute");
  attribute = kAttributes[type];
  return call.FindDevice(ordinal, device);
}

// A null `handle` stands for the current pool of the stream's device.
Status AllocateFrom(Call& call, void** pointer, size_t size, cudaMemPool_t handle,
                    cudaStream_t stream) {
  std::shared_ptr<Queue> queue;
  std::shared_ptr<Pool> pool;
  DEVSAN_TRY(NeedPointer(pointer));
  DEVSAN_TRY(call.FindQueue(stream, queue));
  DEVSAN_TRY(FindPool(handle != nullptr ? handle : CurrentPool(*queue->device), pool));
  if (pool->kind == Pool::Kind::kImported) return InvalidValue("an imported pool cannot allocate");
  uint64_t address = 0;
  Status status = AllocateOnStream(call.runtime(), call.site(), queue, *pool->device, size, address,
                                   pool->memory);
  *pointer = PointerTo(address);
  return status;
}

}  // namespace

Handles<Pool>& Pools() {
  static auto& pools = *new Handles<Pool>;
  return pools;
}

Status FindPool(cudaMemPool_t handle, std::shared_ptr<Pool>& pool) {
  pool = Pools().Find(handle);
  return pool ? Status() : InvalidValue("the pool was destroyed, or never created");
}

Status FindLocation(const Call& call, const cudaMemLocation& location, Device*& device) {
  if (location.type == cudaMemLocationTypeInvalid) return InvalidValue("the location has no type");
  if (location.type != cudaMemLocationTypeDevice) {
    Refuse("pools and mappings are supported only on devices; use pinned memory on the host");
  }
  return call.FindDevice(location.id, device);
}

Status FindUser(const Call& call, const Device& owner, const cudaMemAccessDesc& access,
                Device*& user) {
  DEVSAN_TRY(FindLocation(call, access.location, user));
  const bool allows = access.flags != cudaMemAccessFlagsProtNone;
  if (user == &owner)
    return allows ? Status() : InvalidValue("a device always reaches its own pool");
  if (!allows || owner.IsVirtual()) return {};
  return {Code::kPeerAccessUnsupported, "devsan does not let one GPU reach another's memory"};
}

extern "C" {

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return Serve([&](Call& call) { return AllocateFrom(call, pointer, size, nullptr, stream); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t handle,
                                    cudaStream_t stream) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(handle));
    return AllocateFrom(call, pointer, size, handle, stream);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    DEVSAN_TRY(call.FindQueue(stream, queue));
    return FreeOnStream(call.runtime(), call.site(), queue, AddressOf(pointer));
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* result, const cudaMemPoolProps* properties) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(properties));
    if (properties->allocType != cudaMemAllocationTypePinned) {
      Refuse("only pools of device memory can be created");
    }
    Device* device = nullptr;
    DEVSAN_TRY(FindLocation(call, properties->location, device));
    const auto pool = std::make_shared<Pool>(device);
    if (properties->handleTypes != cudaMemHandleTypeNone) {
      DEVSAN_TRY(NeedVirtualDevice(call.runtime(), call.site(), *device));
      DEVSAN_TRY(SharedMemory::Create(0, pool->token));
    }
    return Give(result, Pools().Add(pool));
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    if (pool->kind == Pool::Kind::kDefault)
      return InvalidValue("a device's default pool cannot be destroyed");
    Pools().Take(handle);
    current_pools[pool->device->index()].compare_exchange_strong(handle, nullptr);
    return Status();
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return Serve([&](Call& call) {
    Device* chosen = nullptr;
    DEVSAN_TRY(call.FindDevice(device, chosen));
    return Give(pool, DefaultPool(*chosen));
  });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return Serve([&](Call& call) {
    Device* chosen = nullptr;
    DEVSAN_TRY(call.FindDevice(device, chosen));
    return Give(pool, CurrentPool(*chosen));
  });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    if (pool->device->index() != device) return InvalidValue("the pool is another device's");
    current_pools[device] = handle;
    return Status();
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    size_t size = 0;
    DEVSAN_TRY(FindAttribute(handle, attribute, value, pool, size));
    if (attribute >= pool->settings.size())
      return ResetCount(call, *pool->memory, attribute, value);
    uint64_t word = 0;
    std::memcpy(&word, value, size);
    pool->settings[attribute] = word;
    return Status();
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    size_t size = 0;
    DEVSAN_TRY(FindAttribute(handle, attribute, value, pool, size));
    if (attribute >= pool->settings.size()) return GetCount(call, *pool->memory, attribute, value);
    const uint64_t word = pool->settings[attribute];
    std::memcpy(value, &word, size);
    return Status();
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t handle, size_t size) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    return Trim(call, *pool->memory, size);
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t handle, const cudaMemAccessDesc* accesses,
                                 size_t count) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(NeedPointer(accesses));
    DEVSAN_TRY(FindPool(handle, pool));
    for (const cudaMemAccessDesc& access : std::span(accesses, count)) {
      Device* user = nullptr;
      DEVSAN_TRY(FindUser(call, *pool->device, access, user));
      SetPoolAccess(call.runtime(), *pool->memory, *user,
                    access.flags != cudaMemAccessFlagsProtNone);
    }
    return Status();
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t handle,
                                 cudaMemLocation* location) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    Device* user = nullptr;
    DEVSAN_TRY(NeedPointer(location));
    DEVSAN_TRY(FindPool(handle, pool));
    DEVSAN_TRY(FindLocation(call, *location, user));
    const Runtime::Lock lock = call.runtime().Enter();
    const bool reaches =
        user == pool->device || (pool->memory->peers & OnlyDevice(user->index())) != 0;
    return Give(flags, reaches ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone);
  });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int ordinal, cudaGraphMemAttributeType type,
                                           void* value) {
  return Serve([&](Call& call) {
    Device* device = nullptr;
    cudaMemPoolAttr attribute = cudaMemPoolAttrUsedMemCurrent;
    DEVSAN_TRY(FindGraphCount(call, ordinal, type, device, attribute));
    return GetCount(call, *device->graph_pool(), attribute, value);
  });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int ordinal, cudaGraphMemAttributeType type,
                                           void* value) {
  return Serve([&](Call& call) {
    Device* device = nullptr;
    cudaMemPoolAttr attribute = cudaMemPoolAttrUsedMemCurrent;
    DEVSAN_TRY(FindGraphCount(call, ordinal, type, device, attribute));
    return ResetCount(call, *device->graph_pool(), attribute, value);
  });
}

cudaError_t cudaDeviceGraphMemTrim(int ordinal) {
  return Serve([&](Call& call) {
    Device* device = nullptr;
    DEVSAN_TRY(call.FindDevice(ordinal, device));
    return Trim(call, *device->graph_pool(), 0);
  });
}

}  // extern "C"
}  // namespace devsan::api
