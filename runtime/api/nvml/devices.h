// The virtual devices as NVML shows them: all of them, by index, whatever CUDA_VISIBLE_DEVICES
// says. Nothing here starts one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace devsan::api::nvml {

uint32_t DeviceCount();
std::string DeviceName();
uint64_t TotalMemory();
// 80 for sm_80.
uint32_t Architecture();
// One of cudaDeviceAttr that does not depend on the architecture.
int FixedAttribute(uint32_t index, int attribute);

// Each process has virtual devices of its own, so no other's use shows.
struct Use {
  uint64_t memory = 0;
  bool is_busy = false;
};
// Nothing unless this process has started the device.
std::optional<Use> UseOf(uint32_t index);

}  // namespace devsan::api::nvml
