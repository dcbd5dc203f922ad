// NVML's functions. One whose first parameter is a DeviceIndex gets that of a valid handle.
#pragma once

#include <cstdint>

#include "runtime/api/nvml/types.h"

namespace devsan::api::nvml {

struct DeviceIndex {
  uint32_t value;
};

template <typename T, typename Value>
Return Give(T* result, Value value) {
  if (result == nullptr) return Return::kInvalidArgument;
  *result = static_cast<T>(value);
  return Return::kSuccess;
}

Return GetDriverVersion(char* text, unsigned size);
Return GetOwnVersion(char* text, unsigned size);
Return GetCudaVersion(int* version);

Return GetCount(unsigned* count);
Return FindByIndex(unsigned index, DeviceHandle* device);
Return FindByUuid(const char* uuid, DeviceHandle* device);
Return FindByPciBusId(const char* bus_id, DeviceHandle* device);

Return GetIndex(DeviceIndex device, unsigned* index);
Return GetName(DeviceIndex device, char* text, unsigned size);
Return GetUuid(DeviceIndex device, char* text, unsigned size);
Return GetPciInfo(DeviceIndex device, PciInfo* info);
Return GetOldPciInfo(DeviceIndex device, PciInfo* info);
Return GetPciInfoExt(DeviceIndex device, PciInfoExt* info);
Return GetComputeCapability(DeviceIndex device, int* major, int* minor);
Return GetArchitecture(DeviceIndex device, unsigned* family);
Return GetClock(DeviceIndex device, unsigned type, unsigned* megahertz);
Return GetBusWidth(DeviceIndex device, unsigned* bits);
// For the modes of computing and of virtualization, which are the default, and for power.
Return GetZero(DeviceIndex device, unsigned* value);
Return GetTemperature(DeviceIndex device, unsigned sensor, unsigned* degrees);

Return GetMemory(DeviceIndex device, MemoryInfo* info);
Return GetMemory2(DeviceIndex device, MemoryInfo2* info);
Return GetUtilization(DeviceIndex device, Utilization* percent);
Return ListProcesses(DeviceIndex device, unsigned* count, ProcessInfo* processes);
Return ListProcesses2(DeviceIndex device, unsigned* count, ProcessInfo2* processes);
Return ListNoProcesses(DeviceIndex device, unsigned* count);

}  // namespace devsan::api::nvml
