// The virtual device: runs compiled kernels on the host's cores.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/backends/backend.h"
#include "support/result.h"

namespace devsan {

struct CpuOptions {
  uint32_t architecture = 80;            // What the devices say they are: 80 for sm_80.
  uint32_t gfx = 0;                      // Makes them AMD devices instead: 0x90a for gfx90a.
  uint64_t memory = uint64_t{16} << 30;  // For each device.
  uint32_t devices = 1;
  uint32_t jobs = 0;  // Workers that run blocks; zero for one on each core.
  uint64_t seed = 0;  // Zero runs blocks and warps in ascending order; others shuffle them.
  // Makes `Memory::address` equal `Memory::data`, for kernels compiled with kNoChecks.
  bool host_addresses = false;
  // Gives multiprocessors the threads and shared memory of another architecture, unless it is zero.
  uint32_t sized_like = 0;
  std::vector<uint32_t> visible{};  // Which of the devices to create, in order; none for all.
};

inline constexpr const char* kVirtualDeviceName = "devsan virtual device";

bool CanBeVirtualDevice(uint32_t architecture);
// One of cudaDeviceAttr, for the device with this index if it has the default architecture.
int DefaultVirtualAttribute(int attribute, uint32_t index);

// The devices share one pool of workers, which ends with the last device. The workers are named
// "devsan-worker". Streams must be destroyed before their device.
Result<std::vector<std::unique_ptr<Backend>>> CreateCpuBackends(const CpuOptions& options);

}  // namespace devsan
