// The part of NVML's interface that we serve. The toolchain has no nvml.h.
#pragma once

#include <array>
#include <cstdint>

namespace devsan::api::nvml {

// NOLINTNEXTLINE(performance-enum-size): callers read all of an int
enum class Return : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kVersionMismatch = 25,
};

// A device's index, plus one.
using DeviceHandle = uintptr_t;

// What the field `version` of a struct must hold.
template <typename Struct>
constexpr unsigned VersionOf(unsigned number) {
  return sizeof(Struct) | number << 24;
}

struct MemoryInfo {
  uint64_t total, free, used;
};

struct MemoryInfo2 {
  unsigned version;
  uint64_t total, reserved, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct PciInfoExt {
  unsigned version, domain, bus, device, device_id, subsystem_id, base_class, sub_class;
  std::array<char, 32> bus_id;
};

struct ProcessInfo {
  unsigned pid;
  uint64_t used_memory;
};

struct ProcessInfo2 {
  unsigned pid;
  uint64_t used_memory;
  unsigned gpu_instance = ~0U, compute_instance = ~0U;  // There are none.
};

}  // namespace devsan::api::nvml
