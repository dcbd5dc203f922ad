// CUDA_VISIBLE_DEVICES, for virtual devices. A device's *index* is its number in the machine, as
// NVML gives it. Its ordinal in a process is its place among those that the variable lets through.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace devsan {

inline constexpr const char* kVisibleDevicesVariable = "CUDA_VISIBLE_DEVICES";

std::array<char, 16> VirtualUuid(uint32_t index);
// As in GPU-01000000-0000-0000-0000-000000000000.
std::string VirtualUuidText(uint32_t index);

// The indices that `list` names, of `count` devices. It is null if the variable is not set.
std::vector<uint32_t> VisibleDevices(const char* list, uint32_t count);

}  // namespace devsan
