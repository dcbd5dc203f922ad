// Choosing, configuring and waiting for devices.
#include <array>
#include <atomic>

#include "runtime/api/call.h"
#include "runtime/api/dialect.h"
#include "runtime/api/session.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {
namespace {

// But for the sizes of the heap and of printf's buffer, these are only kept for the program to read
// back.
struct Tuning {
  std::atomic<unsigned> flags = 0;
  std::atomic<cudaFuncCache> cache = cudaFuncCachePreferNone;
  std::array<std::atomic<size_t>, cudaLimitPersistingL2CacheSize + 1> limits = {
      1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
};

std::array<Tuning, Device::kMaxDevices> tunings;

Tuning& TuningOf(const Device& device) { return tunings[device.index()]; }

Status CheckLimit(cudaLimit limit) {
  if (static_cast<unsigned>(limit) <= cudaLimitPersistingL2CacheSize) return {};
  return {Code::kUnsupportedLimit};
}

Status FindPair(Call& call, int first, int second, bool& are_peers) {
  Device* device = nullptr;
  Device* peer = nullptr;
  DEVSAN_TRY(call.FindDevice(first, device));
  DEVSAN_TRY(call.FindDevice(second, peer));
  are_peers = device != peer && device->IsVirtual();
  return {};
}

Status SetPeer(Call& call, int ordinal, bool enabled) {
  Device* peer = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, peer));
  return SetPeerAccess(call.runtime(), call.device(), *peer, enabled);
}

int Version() { return UsesCuda12() ? 12000 : CUDART_VERSION; }

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return Serve([&](Call& call) { return Give(count, call.runtime().devices.size()); });
}

cudaError_t cudaGetDevice(int* device) {
  return Serve([&](Call& call) { return Give(device, call.device().index()); });
}

cudaError_t cudaSetDevice(int device) {
  return Serve([&](Call& call) {
    Device* chosen = nullptr;
    DEVSAN_TRY(call.FindDevice(device, chosen));
    call.SetDevice(*chosen);
    return Status();
  });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return Serve([&](Call& call) {
    Device* chosen = nullptr;
    DEVSAN_TRY(call.FindDevice(device, chosen));
    if ((flags & cudaInitDeviceFlagsAreValid) != 0) TuningOf(*chosen).flags = device_flags;
    const Runtime::Lock lock = call.runtime().Enter();
    return call.runtime().Open(*chosen);
  });
}

cudaError_t cudaDeviceSynchronize() {
  return Serve([&](Call& call) {
    Runtime::Lock lock = call.runtime().Enter();
    return WaitForDevice(call.runtime(), lock, call.device());
  });
}

// CUDA 12 still has the old name.
cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

cudaError_t cudaDeviceReset() {
  return Serve([&](Call& call) {
    LastError() = cudaSuccess;
    return ResetDevice(call.runtime(), call.site(), call.device());
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedFlags(flags, cudaDeviceMask));
    TuningOf(call.device()).flags = flags;
    return Status();
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return Serve(
      [&](Call& call) { return Give(flags, TuningOf(call.device()).flags | cudaDeviceMapHost); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(CheckLimit(limit));
    TuningOf(call.device()).limits[limit] = value;
    if (limit == cudaLimitPrintfFifoSize) call.device().backend().SetPrintfBufferSize(value);
    if (limit == cudaLimitMallocHeapSize && !UsesHip()) call.device().set_heap_limit(value);
    if (limit == cudaLimitStackSize) call.device().backend().SetStackSize(value);
    return Status();
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(CheckLimit(limit));
    return Give(value, TuningOf(call.device()).limits[limit].load());
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return Serve([&](Call& call) {
    TuningOf(call.device()).cache = cache;
    return Status();
  });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* cache) {
  return Serve([&](Call& call) { return Give(cache, TuningOf(call.device()).cache.load()); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return Serve([&](Call& call) {
    bool are_peers = false;
    DEVSAN_TRY(FindPair(call, device, peer, are_peers));
    return Give(can_access, are_peers);
  });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int device,
                                      int peer) {
  return Serve([&](Call& call) {
    bool are_peers = false;
    DEVSAN_TRY(FindPair(call, device, peer, are_peers));
    if (device == peer) return Status{Code::kInvalidDevice, "a device is not its own peer"};
    return Give(value, are_peers && (attribute == cudaDevP2PAttrAccessSupported ||
                                     attribute == cudaDevP2PAttrNativeAtomicSupported));
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedFlags(flags, 0));
    return SetPeer(call, peer, true);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return Serve([&](Call& call) { return SetPeer(call, peer, false); });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return Serve([&](Call&) { return Give(version, CUDART_VERSION); });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return Serve([&](Call&) { return Give(version, Version()); });
}

// With no profiler attached and no persisting cache lines, these have nothing to do.
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }

}  // extern "C"
}  // namespace devsan::api
