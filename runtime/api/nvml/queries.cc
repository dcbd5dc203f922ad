#include "runtime/api/nvml/queries.h"

#include <cuda.h>
#include <driver_types.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "runtime/api/common/device_properties.h"
#include "runtime/api/nvml/devices.h"
#include "runtime/options/visible_devices.h"
#include "support/text.h"

namespace devsan::api::nvml {
namespace {

// The first driver that has the CUDA version that we say we have.
constexpr const char* kDriverVersion = "580.65.06";
static_assert(CUDA_VERSION == 13000);

Return GiveText(char* result, unsigned size, const std::string& text) {
  if (result == nullptr) return Return::kInvalidArgument;
  if (size <= text.size()) return Return::kInsufficientSize;
  std::memcpy(result, text.c_str(), text.size() + 1);
  return Return::kSuccess;
}

Return FindFirst(DeviceHandle* device, const auto& matches) {
  for (uint32_t index = 0; index < DeviceCount(); ++index) {
    if (matches(index)) return FindByIndex(index, device);
  }
  return Return::kNotFound;
}

PciInfo PciInfoOf(uint32_t index) {
  PciInfo info{};
  info.bus = FixedAttribute(index, cudaDevAttrPciBusId);
  std::snprintf(info.legacy_bus_id.data(), info.legacy_bus_id.size(), "0000:%02X:00.0", info.bus);
  std::snprintf(info.bus_id.data(), info.bus_id.size(), "00000000:%02X:00.0", info.bus);
  return info;
}

template <typename Process>
Return ListThisProcess(DeviceIndex device, unsigned* count, Process* processes) {
  const std::optional<Use> use = UseOf(device.value);
  if (!use || count == nullptr) return Give(count, 0);
  if (std::exchange(*count, 1) == 0) return Return::kInsufficientSize;
  return Give(processes, Process{static_cast<unsigned>(getpid()), use->memory});
}

}  // namespace

Return GetDriverVersion(char* text, unsigned size) { return GiveText(text, size, kDriverVersion); }

Return GetOwnVersion(char* text, unsigned size) {
  return GiveText(text, size, Concat(CUDA_VERSION / 1000, '.', kDriverVersion));
}

Return GetCudaVersion(int* version) { return Give(version, CUDA_VERSION); }

Return GetCount(unsigned* count) { return Give(count, DeviceCount()); }

Return FindByIndex(unsigned index, DeviceHandle* device) {
  return index < DeviceCount() ? Give(device, index + 1) : Return::kInvalidArgument;
}

Return FindByUuid(const char* uuid, DeviceHandle* device) {
  if (uuid == nullptr) return Return::kInvalidArgument;
  return FindFirst(device, [&](uint32_t index) {
    const std::string text = VirtualUuidText(index);
    return text == uuid || text == Concat("GPU-", uuid);
  });
}

Return FindByPciBusId(const char* bus_id, DeviceHandle* device) {
  const std::optional<PciAddress> address =
      bus_id != nullptr ? ParsePciBusId(bus_id) : std::nullopt;
  if (!address) return Return::kInvalidArgument;
  return FindFirst(device, [&](uint32_t index) {
    return *address == PciAddress{0, FixedAttribute(index, cudaDevAttrPciBusId), 0};
  });
}

Return GetIndex(DeviceIndex device, unsigned* index) { return Give(index, device.value); }

Return GetName(DeviceIndex /*device*/, char* text, unsigned size) {
  return GiveText(text, size, DeviceName());
}

Return GetUuid(DeviceIndex device, char* text, unsigned size) {
  return GiveText(text, size, VirtualUuidText(device.value));
}

Return GetPciInfo(DeviceIndex device, PciInfo* info) { return Give(info, PciInfoOf(device.value)); }

// The caller's struct may end before the longer text.
Return GetOldPciInfo(DeviceIndex device, PciInfo* info) {
  if (info == nullptr) return Return::kInvalidArgument;
  const PciInfo whole = PciInfoOf(device.value);
  std::memcpy(info, &whole, offsetof(PciInfo, bus_id));
  return Return::kSuccess;
}

Return GetPciInfoExt(DeviceIndex device, PciInfoExt* info) {
  if (info == nullptr) return Return::kInvalidArgument;
  if (info->version != VersionOf<PciInfoExt>(1)) return Return::kVersionMismatch;
  const PciInfo plain = PciInfoOf(device.value);
  return Give(info, PciInfoExt{info->version, 0, plain.bus, 0, 0, 0, 0, 0, plain.bus_id});
}

Return GetComputeCapability(DeviceIndex /*device*/, int* major, int* minor) {
  if (minor == nullptr) return Return::kInvalidArgument;
  *minor = static_cast<int>(Architecture() % 10);
  return Give(major, Architecture() / 10);
}

Return GetArchitecture(DeviceIndex /*device*/, unsigned* family) {
  // Volta, Turing, Ampere, Ada, Hopper and Blackwell have the numbers from 5 on.
  unsigned number = 5;
  for (const uint32_t first : {75, 80, 89, 90, 100}) number += Architecture() >= first ? 1 : 0;
  return Give(family, number);
}

Return GetClock(DeviceIndex device, unsigned type, unsigned* megahertz) {
  constexpr unsigned kMemory = 2;  // After those of graphics and of the multiprocessors.
  constexpr unsigned kVideo = 3;
  if (type >= kVideo) return type == kVideo ? Return::kNotSupported : Return::kInvalidArgument;
  const int attribute = type == kMemory ? cudaDevAttrMemoryClockRate : cudaDevAttrClockRate;
  return Give(megahertz, FixedAttribute(device.value, attribute) / 1000);
}

Return GetBusWidth(DeviceIndex device, unsigned* bits) {
  return Give(bits, FixedAttribute(device.value, cudaDevAttrGlobalMemoryBusWidth));
}

Return GetZero(DeviceIndex /*device*/, unsigned* value) { return Give(value, 0); }

Return GetTemperature(DeviceIndex device, unsigned sensor, unsigned* degrees) {
  return sensor == 0 ? GetZero(device, degrees) : Return::kInvalidArgument;
}

Return GetMemory(DeviceIndex device, MemoryInfo* info) {
  const uint64_t used = UseOf(device.value).value_or(Use{}).memory;
  return Give(info, MemoryInfo{TotalMemory(), TotalMemory() - used, used});
}

Return GetMemory2(DeviceIndex device, MemoryInfo2* info) {
  if (info == nullptr) return Return::kInvalidArgument;
  if (info->version != VersionOf<MemoryInfo2>(2)) return Return::kVersionMismatch;
  MemoryInfo plain{};
  GetMemory(device, &plain);
  return Give(info, MemoryInfo2{info->version, plain.total, 0, plain.free, plain.used});
}

Return GetUtilization(DeviceIndex device, Utilization* percent) {
  const unsigned now = UseOf(device.value).value_or(Use{}).is_busy ? 100 : 0;
  return Give(percent, Utilization{now, now});
}

Return ListProcesses(DeviceIndex device, unsigned* count, ProcessInfo* processes) {
  return ListThisProcess(device, count, processes);
}

Return ListProcesses2(DeviceIndex device, unsigned* count, ProcessInfo2* processes) {
  return ListThisProcess(device, count, processes);
}

Return ListNoProcesses(DeviceIndex /*device*/, unsigned* count) { return Give(count, 0); }

}  // namespace devsan::api::nvml
