// The options that the runtime inside the program acts on. The companion parses and sends them.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/abi/access.h"

namespace devsan {

// The exit status for bad usage, a failure of the tool, or a run that was not fully checked.
inline constexpr int kIncompleteStatus = 125;

enum class DeviceChoice : uint8_t { kAuto, kCpu, kCuda, kHip, kCudaEmulated };

struct RuntimeOptions {
  DeviceChoice device = DeviceChoice::kAuto;
  // From --tool; --exact adds kExactRaces.
  abi::Checks checks = abi::kAllChecks;
  abi::Checks reported = abi::kAllChecks;  // A recorded run makes more checks than it reports.
  bool leak_check = false;
  bool check_framework = false;
  double kernel_timeout_seconds = 0;  // Zero for none.

  // For each of these, zero leaves the choice to the runtime.
  uint32_t virtual_arch = 0;  // 90 for sm_90 and sm_90a.
  uint32_t virtual_gfx = 0;   // For HIP: 0x90a for gfx90a.
  uint64_t virtual_memory = 0;
  uint32_t jobs = 0;
  uint32_t ring_records = 0;  // A power of two.

  uint32_t virtual_devices = 1;
  uint64_t seed = 0;

  // companion::ShouldCheckLaunch applies these.
  bool filters_kernels = false;
  uint64_t launch_skip = 0;
  uint64_t launch_count = 0;  // Zero for no limit.

  // Set if the companion wants the run's events: where their times start. See trace::TimeSince.
  std::optional<uint64_t> time_origin;

  // `index` counts a process's launches whose kernels the filters select.
  bool IsInLaunchRange(uint64_t index) const {
    return index >= launch_skip && (launch_count == 0 || index - launch_skip < launch_count);
  }

  void serialize(auto& archive) {
    archive(device, checks, reported, time_origin, leak_check, kernel_timeout_seconds, virtual_arch,
            virtual_gfx, virtual_memory, jobs, ring_records, virtual_devices, seed, filters_kernels,
            launch_skip, launch_count, check_framework);
  }
};

}  // namespace devsan
