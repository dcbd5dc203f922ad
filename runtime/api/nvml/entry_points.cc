// Exports NVML's functions under the private names to which our libnvidia-ml.so.1 jumps.
#include <atomic>

#include "runtime/api/nvml/devices.h"
#include "runtime/api/nvml/queries.h"

namespace devsan::api {
namespace {

constinit std::atomic<int> users = 0;

nvml::Return Start() {
  ++users;
  return nvml::Return::kSuccess;
}

nvml::Return Stop() {
  for (int before = users; before > 0;) {
    if (users.compare_exchange_weak(before, before - 1)) return nvml::Return::kSuccess;
  }
  return nvml::Return::kUninitialized;
}

const char* Describe(nvml::Return status) {
  using enum nvml::Return;
  switch (status) {
    case kSuccess:
      return "Success";
    case kUninitialized:
      return "Uninitialized";
    case kInvalidArgument:
      return "Invalid Argument";
    case kNotSupported:
      return "Not Supported";
    case kNotFound:
      return "Not Found";
    case kInsufficientSize:
      return "Insufficient Size";
    case kVersionMismatch:
      return "Argument Version Mismatch";
  }
  return "Unknown Error";
}

// Its `Run` is the query with the checks that all need.
template <auto kQuery, typename = decltype(kQuery)>
struct Checked;

template <auto kQuery, typename... Parameters>
struct Checked<kQuery, nvml::Return (*)(Parameters...)> {
  static nvml::Return Run(Parameters... arguments) {
    return users > 0 ? kQuery(arguments...) : nvml::Return::kUninitialized;
  }
};

template <auto kQuery, typename... Parameters>
struct Checked<kQuery, nvml::Return (*)(nvml::DeviceIndex, Parameters...)> {
  static nvml::Return Run(nvml::DeviceHandle device, Parameters... arguments) {
    if (users == 0) return nvml::Return::kUninitialized;
    if (device - 1 >= nvml::DeviceCount()) return nvml::Return::kInvalidArgument;
    return kQuery({static_cast<uint32_t>(device - 1)}, arguments...);
  }
};

}  // namespace

// A jump from the exported name passes the parameters on, whatever they are.
#define DEVSAN_NVML(name, ...) \
  extern "C" [[gnu::naked]] void devsan_nvml##name##_v1() { asm("jmp %P0" : : "i"(&__VA_ARGS__)); }
#define DEVSAN_QUERY(name, query) DEVSAN_NVML(name, Checked<nvml::query>::Run)

DEVSAN_NVML(Init, Start)
DEVSAN_NVML(Init_v2, Start)
DEVSAN_NVML(InitWithFlags, Start)
DEVSAN_NVML(Shutdown, Stop)
DEVSAN_NVML(ErrorString, Describe)
DEVSAN_QUERY(SystemGetCudaDriverVersion, GetCudaVersion)
DEVSAN_QUERY(SystemGetCudaDriverVersion_v2, GetCudaVersion)
DEVSAN_QUERY(SystemGetNVMLVersion, GetOwnVersion)
DEVSAN_QUERY(SystemGetDriverVersion, GetDriverVersion)

DEVSAN_QUERY(DeviceGetCount, GetCount)
DEVSAN_QUERY(DeviceGetCount_v2, GetCount)
DEVSAN_QUERY(DeviceGetHandleByIndex, FindByIndex)
DEVSAN_QUERY(DeviceGetHandleByIndex_v2, FindByIndex)
DEVSAN_QUERY(DeviceGetHandleByUUID, FindByUuid)
DEVSAN_QUERY(DeviceGetHandleByPciBusId, FindByPciBusId)
DEVSAN_QUERY(DeviceGetHandleByPciBusId_v2, FindByPciBusId)

DEVSAN_QUERY(DeviceGetIndex, GetIndex)
DEVSAN_QUERY(DeviceGetMinorNumber, GetIndex)
DEVSAN_QUERY(DeviceGetName, GetName)
DEVSAN_QUERY(DeviceGetUUID, GetUuid)
DEVSAN_QUERY(DeviceGetPciInfo, GetOldPciInfo)
DEVSAN_QUERY(DeviceGetPciInfo_v2, GetOldPciInfo)
DEVSAN_QUERY(DeviceGetPciInfo_v3, GetPciInfo)
DEVSAN_QUERY(DeviceGetPciInfoExt, GetPciInfoExt)
DEVSAN_QUERY(DeviceGetCudaComputeCapability, GetComputeCapability)
DEVSAN_QUERY(DeviceGetArchitecture, GetArchitecture)
DEVSAN_QUERY(DeviceGetClockInfo, GetClock)
DEVSAN_QUERY(DeviceGetMaxClockInfo, GetClock)
DEVSAN_QUERY(DeviceGetMemoryBusWidth, GetBusWidth)
DEVSAN_QUERY(DeviceGetComputeMode, GetZero)
DEVSAN_QUERY(DeviceGetVirtualizationMode, GetZero)
DEVSAN_QUERY(DeviceIsMigDeviceHandle, GetZero)
DEVSAN_QUERY(DeviceGetPowerUsage, GetZero)
DEVSAN_QUERY(DeviceGetTemperature, GetTemperature)

DEVSAN_QUERY(DeviceGetMemoryInfo, GetMemory)
DEVSAN_QUERY(DeviceGetMemoryInfo_v2, GetMemory2)
DEVSAN_QUERY(DeviceGetUtilizationRates, GetUtilization)
DEVSAN_QUERY(DeviceGetComputeRunningProcesses, ListProcesses)
DEVSAN_QUERY(DeviceGetComputeRunningProcesses_v2, ListProcesses2)
DEVSAN_QUERY(DeviceGetComputeRunningProcesses_v3, ListProcesses2)
DEVSAN_QUERY(DeviceGetGraphicsRunningProcesses, ListNoProcesses)
DEVSAN_QUERY(DeviceGetGraphicsRunningProcesses_v2, ListNoProcesses)
DEVSAN_QUERY(DeviceGetGraphicsRunningProcesses_v3, ListNoProcesses)

}  // namespace devsan::api
