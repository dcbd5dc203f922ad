// Stream-ordered allocation. No address is used twice, so a pool is only a name for a device.
#include <array>
#include <atomic>
#include <cstring>

#include "runtime/api/call.h"
#include "runtime/api/session.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {
namespace {

struct Pool {
  Device* device = nullptr;
  bool is_default = false;
  // By cudaMemPoolAttr: three switches, the release threshold, and statistics.
  std::array<std::atomic<uint64_t>, cudaMemPoolAttrUsedMemHigh + 1> attributes = {0, 1, 1, 1};
};

struct Pools {
  Handles<Pool> handles;
  std::mutex mutex;
  std::array<cudaMemPool_t, Device::kMaxDevices> defaults{};
  std::array<std::atomic<cudaMemPool_t>, Device::kMaxDevices> current{};
};

Pools& ThePools() {
  static auto& pools = *new Pools;
  return pools;
}

cudaMemPool_t NewPool(Device& device, bool is_default) {
  return static_cast<cudaMemPool_t>(
      ThePools().handles.Add(std::make_shared<Pool>(&device, is_default)));
}

cudaMemPool_t DefaultPool(Device& device) {
  const std::scoped_lock lock(ThePools().mutex);
  cudaMemPool_t& pool = ThePools().defaults[device.index()];
  if (pool == nullptr) pool = NewPool(device, true);
  return pool;
}

Status FindPool(cudaMemPool_t handle, std::shared_ptr<Pool>& pool) {
  pool = ThePools().handles.Find(handle);
  return pool ? Status() : InvalidValue("the pool was destroyed, or never created");
}

Status FindAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, const void* value,
                     std::shared_ptr<Pool>& pool, size_t& size) {
  DEVSAN_TRY(NeedPointer(value));
  if (attribute <= 0 || attribute > cudaMemPoolAttrUsedMemHigh)
    return InvalidValue("no such attribute");
  size = attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(uint64_t);
  return FindPool(handle, pool);
}

Status AllocateFrom(Call& call, void** pointer, size_t size, Device* device, cudaStream_t stream) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(NeedPointer(pointer));
  DEVSAN_TRY(call.FindQueue(stream, queue));
  uint64_t address = 0;
  Status status = AllocateOnStream(call.runtime(), call.site(), queue,
                                   device != nullptr ? *device : *queue->device, size, address);
  *pointer = PointerTo(address);
  return status;
}

}  // namespace

extern "C" {

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return Serve([&](Call& call) { return AllocateFrom(call, pointer, size, nullptr, stream); });
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t handle,
                                    cudaStream_t stream) {
  return Serve([&](Call& call) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    return AllocateFrom(call, pointer, size, pool->device, stream);
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return Serve([&](Call& call) {
    std::shared_ptr<Queue> queue;
    DEVSAN_TRY(call.FindQueue(stream, queue));
    return FreeOnStream(call.runtime(), call.site(), queue, AddressOf(pointer));
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(properties));
    if (properties->location.type != cudaMemLocationTypeDevice ||
        properties->allocType != cudaMemAllocationTypePinned) {
      Refuse("cudaMemPoolCreate is supported only for pools of device memory");
    }
    Device* device = nullptr;
    DEVSAN_TRY(call.FindDevice(properties->location.id, device));
    return Give(pool, NewPool(*device, false));
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    if (pool->is_default) return InvalidValue("a device's default pool cannot be destroyed");
    ThePools().handles.Take(handle);
    ThePools().current[pool->device->index()].compare_exchange_strong(handle, nullptr);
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
    cudaMemPool_t current = ThePools().current[device];
    return Give(pool, current != nullptr ? current : DefaultPool(*chosen));
  });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    DEVSAN_TRY(FindPool(handle, pool));
    if (pool->device->index() != device) return InvalidValue("the pool is another device's");
    ThePools().current[device] = handle;
    return Status();
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    size_t size = 0;
    DEVSAN_TRY(FindAttribute(handle, attribute, value, pool, size));
    uint64_t word = 0;
    std::memcpy(&word, value, size);
    pool->attributes[attribute] = word;
    return Status();
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    size_t size = 0;
    DEVSAN_TRY(FindAttribute(handle, attribute, value, pool, size));
    if (attribute > cudaMemPoolAttrReleaseThreshold) {
      Refuse("cudaMemPoolGetAttribute does not support a pool's statistics");
    }
    const uint64_t word = pool->attributes[attribute];
    std::memcpy(value, &word, size);
    return Status();
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t handle, size_t /*bytes_to_keep*/) {
  return Serve([&](Call&) {
    std::shared_ptr<Pool> pool;
    return FindPool(handle, pool);
  });
}

}  // extern "C"
}  // namespace devsan::api
