// Watches PyTorch's caching allocators, which stay in charge: their statistics, snapshots and pools
// for graphs are as without devsan.
//
// We have no PyTorch headers, and rest on two things that its releases have long kept: the first
// virtual function of c10::Allocator is `allocate`, and the device's allocator tells the profiler
// of each block that it hands out or takes back. Only the former knows the size before rounding.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "runtime/api/interposing/imports.h"
#include "runtime/calls/frameworks/tensors.h"
#include "runtime/calls/session.h"

namespace devsan::api {
namespace {

constexpr char kOwner[] = "PyTorch";
constexpr char kReportUsage[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";

struct DataPtr {
  uint64_t data;  // The rest is of no interest.
};
struct TorchDevice {
  int8_t type;
  int8_t index;
};
struct TorchStream {
  TorchDevice device;
  int64_t id;
};

// PyTorch's exceptions pass through our versions, which therefore have no destructors.
using Allocate = DataPtr*(DataPtr* result, void* allocator, size_t size);
Allocate* allocate_on_device = nullptr;
Allocate* allocate_pinned = nullptr;
void (*report_usage)(void*, int64_t, size_t, size_t, TorchDevice) = nullptr;
TorchStream (*current_stream)(int8_t device) = nullptr;
calls::Handle (*handle_of)(const TorchStream*) = nullptr;

thread_local size_t requested_size = 0;

[[gnu::noinline]] void NoteTensor(const NewTensor& tensor, calls::Handle stream) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    calls::NoteTensor(*runtime, CallSite::InScript(kOwner), tensor, stream);
  }
}

[[gnu::noinline]] void NoteFree(uint64_t address) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    FreeTensor(*runtime, CallSite::InScript(kOwner), address);
  }
}

DataPtr* AllocateOnDevice(DataPtr* result, void* allocator, size_t size) {
  requested_size = size;
  allocate_on_device(result, allocator, size);
  requested_size = 0;
  return result;
}

DataPtr* AllocatePinned(DataPtr* result, void* allocator, size_t size) {
  allocate_pinned(result, allocator, size);
  NoteTensor({result->data, size}, nullptr);
  return result;
}

void ReportUsage(void* block, int64_t change, size_t allocated, size_t reserved,
                 TorchDevice device) {
  const uint64_t address = calls::AddressOf(block);
  const auto size = static_cast<uint64_t>(change);
  if (change < 0) {
    NoteFree(address);
  } else if (const size_t requested = std::exchange(requested_size, 0);
             requested != 0 && requested <= size) {
    const TorchStream stream = current_stream(device.index);
    NoteTensor({address, requested}, handle_of(&stream));
  } else {
    // A raw block, or one that comes back with a checkpoint of a pool for graphs.
    const TorchStream stream = current_stream(device.index);
    NoteTensor({address, size, NewTensor::Start::kRestored}, handle_of(&stream));
  }
  report_usage(block, change, allocated, reserved, device);
}

bool Replace(void* allocator, Allocate* ours, Allocate*& original) {
  constexpr int kAfterDestructors = 2;
  Allocate*& slot = (*static_cast<Allocate***>(allocator))[kAfterDestructors];
  const uint64_t page = sysconf(_SC_PAGESIZE);
  void* first = reinterpret_cast<void*>(reinterpret_cast<uint64_t>(&slot) / page * page);
  if (mprotect(first, page, PROT_READ | PROT_WRITE) != 0) return false;
  original = std::exchange(slot, ours);
  return true;
}

template <typename T>
bool Find(void* library, const char* symbol, T*& result) {
  result = reinterpret_cast<T*>(dlsym(library, symbol));
  return result != nullptr;
}

bool WatchDeviceAllocator(void* library) {
  void** allocator = nullptr;
  if (!Find(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE", allocator) ||
      !Find(library, "_ZN3c104cuda20getCurrentCUDAStreamEa", current_stream) ||
      !Find(library, "_ZNK3c104cuda10CUDAStream6streamEv", handle_of) ||
      !Find(library, kReportUsage, report_usage)) {
    return false;
  }
  const auto rebind = [](dl_phdr_info* object, size_t, void* found) {
    if (!std::string_view(object->dlpi_name).ends_with("/libc10_cuda.so")) return 0;
    ReplaceBoundImports(*object, [&](std::string_view name, void*) -> void* {
      if (name != kReportUsage) return nullptr;
      *static_cast<bool*>(found) = true;
      return reinterpret_cast<void*>(ReportUsage);
    });
    return 1;
  };
  bool found = false;
  dl_iterate_phdr(rebind, &found);
  return found && Replace(*allocator, AllocateOnDevice, allocate_on_device);
}

bool WatchPinnedAllocator(void* library) {
  constexpr int8_t kCuda = 1;
  void* (*host_allocator)(int8_t) = nullptr;
  return Find(library, "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE", host_allocator) &&
         Replace(host_allocator(kCuda), AllocatePinned, allocate_pinned);
}

}  // namespace

// False if this release of PyTorch lacks what we need.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" bool devsan_watch_torch_allocators_v1() {
  if (allocate_on_device != nullptr) return true;
  void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr && WatchDeviceAllocator(library) && WatchPinnedAllocator(library);
}

}  // namespace devsan::api
