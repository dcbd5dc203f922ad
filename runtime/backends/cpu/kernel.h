// A compiled kernel, mapped and linked.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "runtime/abi/virtual_device.h"
#include "runtime/backends/backend.h"
#include "runtime/backends/cpu/device_model.h"
#include "runtime/backends/cpu/mapping.h"

namespace devsan::cpu {

class Kernel final : public LoadedKernel {
 public:
  static Result<std::shared_ptr<LoadedKernel>> Load(const DeviceModel& model,
                                                    const std::string& name,
                                                    const abi::KernelDescription& description,
                                                    const abi::KernelImage& image);

  int Occupancy(uint32_t block_threads, uint32_t dynamic_shared_size) override;

  abi::CpuKernel entry() const { return entry_; }
  abi::CpuForm form() const { return form_; }
  // `for_recursion` is what the program has asked for.
  uint64_t StackSize(uint64_t for_recursion) const;
  uint32_t warp_size() const { return warp_size_; }
  uint64_t frame_size() const { return frame_size_; }
  // Whether a block may wait for another one, or for the host.
  bool polls() const { return polls_; }

  // Whether the last launch ended sooner than another worker could have joined it.
  bool WasBrief() const { return was_brief_.load(std::memory_order_relaxed); }
  void SetBrief(bool brief) { was_brief_.store(brief, std::memory_order_relaxed); }

  // Whether the analysis of the last launch's records took longer than the launch.
  bool WasTalkative() const { return was_talkative_.load(std::memory_order_relaxed); }
  void SetTalkative(bool talkative) { was_talkative_.store(talkative, std::memory_order_relaxed); }

 private:
  DeviceModel model_{};
  Mapping code_;
  abi::CpuKernel entry_ = nullptr;
  abi::CpuForm form_ = abi::CpuForm::kThread;
  uint64_t stack_size_ = 0;
  uint64_t frame_size_ = 0;
  uint32_t static_shared_size_ = 0;
  uint32_t warp_size_ = 0;
  bool recursive_ = false;
  bool polls_ = false;
  std::atomic<bool> was_brief_ = false;
  std::atomic<bool> was_talkative_ = false;
};

}  // namespace devsan::cpu
