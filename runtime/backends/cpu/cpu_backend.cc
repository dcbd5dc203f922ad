#include "runtime/backends/cpu/cpu_backend.h"

#include <atomic>
#include <string>

#include "runtime/backends/cpu/device_model.h"
#include "runtime/backends/cpu/kernel.h"
#include "runtime/backends/cpu/machine.h"
#include "runtime/backends/cpu/memory.h"
#include "runtime/backends/cpu/stream.h"

namespace devsan {
namespace cpu {
namespace {

constexpr uint32_t kMaxDevices = 64;
constexpr uint32_t kMaxJobs = 1024;

struct Shared {
  explicit Shared(const CpuOptions& options)
      : memory(options.host_addresses),
        machine(options.jobs != 0 ? options.jobs : UsableCores(), options.seed) {}

  MemoryManager memory;
  Machine machine;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<Shared> shared, const DeviceModel& model, uint64_t memory, int ordinal)
      : shared_(std::move(shared)),
        model_(model),
        ordinal_(ordinal),
        total_memory_(memory),
        free_memory_(memory) {}

  std::string Name() override { return kVirtualDeviceName; }
  abi::Target Target() override {
    return {abi::Target::Kind::kCpu, model_.architecture, model_.gfx};
  }
  std::optional<int> Attribute(int attribute) override {
    return model_.Attribute(attribute, ordinal_);
  }
  uint64_t TotalMemory() override { return total_memory_; }
  uint64_t FreeMemory() override { return free_memory_; }
  Capabilities GetCapabilities() override {
    return {.shadow_is_host_memory = true,
            .maps_files = true,
            .reaches_peers = true,
            .joins_clusters = true,
            .zeroes_pinned_memory = true,
            .runs_unseen_code = false,
            .compiles_for_block_size = false,
            .free_waits_for_device = false,
            .copies_pageable_memory_at_once = false,
            .pins_pages = false,
            .unloads_at_exit = false,
            .ring_records = 1 << 12};  // A ring that stays in the cache is quicker.
  }

  Result<Memory> Allocate(MemoryKind kind, uint64_t size) override {
    const uint64_t cost = Cost(kind, size);
    uint64_t free = free_memory_;
    do {
      if (cost > free) {
        return Error{ErrorKind::kOutOfMemory, "the virtual device has " + std::to_string(free) +
                                                  " bytes free, not " + std::to_string(size) +
                                                  "; --virtual-memory gives it more"};
      }
    } while (!free_memory_.compare_exchange_weak(free, free - cost));
    Result<Memory> memory = shared_->memory.Allocate(kind, size);
    if (!memory) free_memory_ += cost;
    return memory;
  }

  void Free(const Memory& memory) override {
    shared_->memory.Free(memory);
    free_memory_ += Cost(memory.kind, memory.size);
  }

  Result<Memory> Pin(void* host, uint64_t size) override {
    return Memory{MemoryKind::kPinned, reinterpret_cast<uint64_t>(host),
                  static_cast<uint8_t*>(host), size};
  }
  void Unpin(const Memory& /*memory*/) override {}
  std::optional<Memory> FindForeign(uint64_t /*address*/) override { return std::nullopt; }

  Result<std::unique_ptr<Stream>> CreateStream(StreamKind /*kind*/) override {
    return std::unique_ptr<Stream>(std::make_unique<CpuStream>(shared_->machine, streams_));
  }

  Result<std::shared_ptr<LoadedKernel>> Load(const std::string& name,
                                             const abi::KernelDescription& description,
                                             const abi::KernelImage& image) override {
    return Kernel::Load(model_, name, description, image);
  }

  void SetStackSize(uint64_t size) override {
    streams_.recursion_stack_size = kStackGrowth * std::min(size, kMaxProgramStack);
  }
  void MakeCurrent() override {}
  Failure Synchronize() override { return streams_.Synchronize(); }
  void StopLaunches() override { ++streams_.stop_requests; }

 private:
  static uint64_t Cost(MemoryKind kind, uint64_t size) {
    return kind == MemoryKind::kDevice ? size : 0;
  }

  const std::shared_ptr<Shared> shared_;
  const DeviceModel model_;
  const int ordinal_;
  const uint64_t total_memory_;
  std::atomic<uint64_t> free_memory_;
  StreamSet streams_;
};

}  // namespace
}  // namespace cpu

bool CanBeVirtualDevice(uint32_t architecture) {
  return static_cast<bool>(cpu::DeviceModel::Find(architecture));
}

int DefaultVirtualAttribute(int attribute, uint32_t index) {
  Result<cpu::DeviceModel> model = cpu::DeviceModel::Find(CpuOptions{}.architecture);
  return model->Attribute(attribute, static_cast<int>(index)).value_or(0);
}

Result<std::vector<std::unique_ptr<Backend>>> CreateCpuBackends(const CpuOptions& options) {
  const uint32_t size = options.sized_like != 0 ? options.sized_like : options.architecture;
  Result<cpu::DeviceModel> model =
      options.gfx != 0 ? cpu::DeviceModel::FindAmd(options.gfx) : cpu::DeviceModel::Find(size);
  if (!model) return model.error();
  if (options.gfx == 0) model->architecture = options.architecture;
  if (options.devices == 0 || options.devices > cpu::kMaxDevices) {
    return Error{ErrorKind::kInvalidValue,
                 "--virtual-devices must be from 1 to " + std::to_string(cpu::kMaxDevices)};
  }
  if (options.jobs > cpu::kMaxJobs) {
    return Error{ErrorKind::kInvalidValue,
                 "--jobs must be at most " + std::to_string(cpu::kMaxJobs)};
  }
  const auto shared = std::make_shared<cpu::Shared>(options);
  if (Failure failure = shared->machine.workers.Start()) return *failure;
  std::vector<std::unique_ptr<Backend>> devices;
  const size_t count = options.visible.empty() ? options.devices : options.visible.size();
  devices.reserve(count);
  for (uint32_t ordinal = 0; ordinal < count; ++ordinal) {
    const uint32_t index = options.visible.empty() ? ordinal : options.visible[ordinal];
    devices.push_back(std::make_unique<cpu::CpuBackend>(shared, *model, options.memory, index));
  }
  return devices;
}

}  // namespace devsan
