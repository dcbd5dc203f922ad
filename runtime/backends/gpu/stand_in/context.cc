// The driver's functions for devices and contexts.
#include "runtime/backends/gpu/stand_in/context.h"

#include <dlfcn.h>

#include <cstdio>
#include <string>
#include <vector>

#include "runtime/backends/gpu/stand_in/emulated.h"

namespace devsan::stand_in {
namespace {

struct Devices {
  std::vector<std::unique_ptr<CUctx_st>> contexts;
  std::string problem;
};

// Never destroyed: the runtime finishes its work after static destructors have begun.
const Devices& GetDevices(CpuOptions options_if_first = {}) {
  static const Devices* const kDevices = [&] {
    auto* devices = new Devices;
    options_if_first.host_addresses = true;
    auto backends = CreateCpuBackends(options_if_first);
    if (!backends) {
      devices->problem = backends.error().message;
      return devices;
    }
    for (auto& backend : *backends) {
      devices->contexts.push_back(std::make_unique<CUctx_st>(std::move(backend)));
    }
    return devices;
  }();
  return *kDevices;
}

std::atomic<bool> initialized = false;

template <typename Function>
CUresult OnDevice(CUdevice device, Function function) {
  if (!initialized) return CUDA_ERROR_NOT_INITIALIZED;
  CUcontext context = ContextOf(device);
  if (context == nullptr) return CUDA_ERROR_INVALID_DEVICE;
  function(*context);
  return CUDA_SUCCESS;
}

void Follow(Stream& follower, Stream& leader) { follower.WaitFor(*leader.Mark(false)); }

}  // namespace

CUresult StatusOf(const Failure& failure) {
  if (!failure) return CUDA_SUCCESS;
  switch (failure->kind) {
    case ErrorKind::kOutOfMemory:
      return CUDA_ERROR_OUT_OF_MEMORY;
    case ErrorKind::kInvalidValue:
      return CUDA_ERROR_INVALID_VALUE;
    case ErrorKind::kLaunchResources:
      return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    default:
      return CUDA_ERROR_UNKNOWN;
  }
}

CUcontext ContextOf(CUdevice device) {
  if (!initialized) return nullptr;
  const auto& contexts = GetDevices().contexts;
  return static_cast<size_t>(device) < contexts.size() ? contexts[device].get() : nullptr;
}

CUcontext& CurrentContext() {
  thread_local CUcontext current = nullptr;
  return current;
}

}  // namespace devsan::stand_in

using devsan::stand_in::CurrentContext;
using devsan::stand_in::GetDevices;
using devsan::stand_in::OnDevice;

CUctx_st::CUctx_st(std::unique_ptr<devsan::Backend> backend)
    : device(std::move(backend)),
      default_stream{.context = this,
                     .work = std::move(*device->CreateStream(devsan::StreamKind::kDefault))} {}

CUresult CUctx_st::Submit(CUstream stream, const std::function<CUresult(CUstream_st&)>& add_work) {
  if (stream == CU_STREAM_PER_THREAD) return CUDA_ERROR_NOT_SUPPORTED;
  const std::scoped_lock lock(mutex);
  if (stream == nullptr || stream == CU_STREAM_LEGACY) {
    for (CUstream other : blocking_streams) {
      devsan::stand_in::Follow(*default_stream.work, *other->work);
    }
    return add_work(default_stream);
  }
  if (stream->context != this) return CUDA_ERROR_INVALID_HANDLE;
  if (blocking_streams.contains(stream)) {
    devsan::stand_in::Follow(*stream->work, *default_stream.work);
  }
  return add_work(*stream);
}

CUresult CUctx_st::StatusAfter(const devsan::Failure& failure) const {
  return failure ? devsan::stand_in::StatusOf(failure) : fault.load();
}

const char* devsan_stand_in_configure(const devsan::CpuOptions* options) {
  const std::string& problem = GetDevices(*options).problem;
  return problem.empty() ? nullptr : problem.c_str();
}

CUresult cuInit(unsigned /*flags*/) {
  if (GetDevices().contexts.empty()) return CUDA_ERROR_NO_DEVICE;
  devsan::stand_in::initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  constexpr std::pair<CUresult, const char*> kTexts[] = {
      {CUDA_SUCCESS, "no error"},
      {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
      {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
      {CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialized"},
      {CUDA_ERROR_NO_DEVICE, "the virtual device cannot start"},
      {CUDA_ERROR_INVALID_DEVICE, "no such device"},
      {CUDA_ERROR_INVALID_CONTEXT, "no context is current"},
      {CUDA_ERROR_INVALID_PTX, "the virtual device cannot run this PTX"},
      {CUDA_ERROR_INVALID_HANDLE, "invalid handle"},
      {CUDA_ERROR_NOT_FOUND, "not found"},
      {CUDA_ERROR_NOT_READY, "not ready"},
      {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"},
      {CUDA_ERROR_LAUNCH_TIMEOUT,
       "the kernel's threads wait for one another, and a GPU would hang"},
      {CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"},
      {CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"},
      {CUDA_ERROR_HARDWARE_STACK_ERROR, "a thread's stack overflowed"},
      {CUDA_ERROR_ILLEGAL_INSTRUCTION, "the lanes of a warp operation disagree about their mask"},
      {CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks in cooperative launch"},
      {CUDA_ERROR_NOT_SUPPORTED, "the stand-in driver does not support this"},
      {CUDA_ERROR_UNKNOWN, "the virtual device failed"},
  };
  *text = nullptr;
  for (const auto& [known, meaning] : kTexts) {
    if (known == status) *text = meaning;
  }
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return OnDevice(0, [&](CUctx_st&) { *count = static_cast<int>(GetDevices().contexts.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return OnDevice(ordinal, [&](CUctx_st&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return OnDevice(device,
                  [&](CUctx_st&) { std::snprintf(name, size, "%s", devsan::kEmulatedGpuName); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return OnDevice(device, [&](CUctx_st&) { *uuid = {{'e', static_cast<char>(device)}}; });
}

CUresult cuDeviceTotalMem(size_t* size, CUdevice device) {
  return OnDevice(device, [&](CUctx_st& context) { *size = context.device->TotalMemory(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  std::optional<int> found;
  const CUresult status =
      OnDevice(device, [&](CUctx_st& context) { found = context.device->Attribute(attribute); });
  if (status != CUDA_SUCCESS) return status;
  if (!found) return CUDA_ERROR_INVALID_VALUE;
  *value = attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED ? 1 : *found;
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  if (devsan::stand_in::ContextOf(peer) == nullptr) return CUDA_ERROR_INVALID_DEVICE;
  return OnDevice(device, [&](CUctx_st&) { *can = device != peer ? 1 : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return OnDevice(device, [&](CUctx_st& primary) { *context = &primary; });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = CurrentContext();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  CurrentContext() = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  CUcontext context = CurrentContext();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return context->StatusAfter(context->device->Synchronize());
}

// The virtual device sizes stacks itself.
CUresult cuCtxGetLimit(size_t* /*value*/, CUlimit /*limit*/) {
  return CUDA_ERROR_UNSUPPORTED_LIMIT;
}
CUresult cuCtxSetLimit(CUlimit /*limit*/, size_t /*value*/) { return CUDA_ERROR_UNSUPPORTED_LIMIT; }

// It has one version of each function.
CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* result) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&devsan_stand_in_configure), &own);
  void* library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  *function = dlsym(library, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(library, name);
  if (result != nullptr) {
    *result =
        *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}
