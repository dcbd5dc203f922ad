// The host's side of thread block clusters; see abi/cluster.h.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/core/operation.h"
#include "runtime/core/runtime.h"

namespace devsan {

inline constexpr uint32_t kMaxClusterBlocks = 16;

// The launch's own size of cluster, or else the kernel's. All zero if neither gives one.
Dim3 ClusterOf(const KernelLaunch& launch, const CompiledKernel& kernel);
Status CheckCluster(const KernelLaunch& launch, const CompiledKernel& kernel);
// Why the device cannot run a launch that CheckCluster accepts.
Failure FindClusterObstacle(const KernelLaunch& launch, const CompiledKernel& kernel,
                            const Device& device);

// What one launch needs for its clusters. Needs the runtime's lock.
class ClusterMemory {
 public:
  ClusterMemory(Runtime& runtime, const CallSite& call) : runtime_(runtime), call_(call) {}
  ClusterMemory(const ClusterMemory&) = delete;
  ClusterMemory& operator=(const ClusterMemory&) = delete;
  ~ClusterMemory();

  // Adds the cluster's parameter to `parameters`, if the kernel takes it.
  Status Prepare(Runtime::Lock& lock, Device& device, const KernelLaunch& launch,
                 const CompiledKernel& kernel, std::string& parameters);
  // The memory goes once this launch has ended, and not with this object.
  void HandTo(const Moment& launch);

 private:
  Status Add(Runtime::Lock& lock, Device& device, uint64_t size, Allocation::Origin origin);

  Runtime& runtime_;
  const CallSite& call_;
  std::vector<std::shared_ptr<Allocation>> allocations_;
};

}  // namespace devsan
