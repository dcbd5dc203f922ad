// What the virtual devices of one process share.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backends/cpu/block.h"
#include "runtime/backends/cpu/progress.h"
#include "runtime/backends/cpu/worker_pool.h"

namespace devsan::cpu {

// Keeps blocks between launches, with their stacks and shared memory mapped.
class BlockCache {
 public:
  std::unique_ptr<Block> Take() {
    const std::scoped_lock lock(mutex_);
    if (blocks_.empty()) return std::make_unique<Block>();
    std::unique_ptr<Block> block = std::move(blocks_.back());
    blocks_.pop_back();
    return block;
  }

  void Return(std::unique_ptr<Block> block) {
    const std::scoped_lock lock(mutex_);
    if (blocks_.size() < kCapacity) blocks_.push_back(std::move(block));
  }

 private:
  static constexpr size_t kCapacity = 256;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> blocks_;
};

struct Machine {
  Machine(uint32_t jobs, uint64_t seed) : seed(seed), workers(jobs) {}

  const uint64_t seed;
  Progress progress;
  BlockCache blocks;
  WorkerPool workers;  // Last, so that its tasks end before the rest goes.
};

}  // namespace devsan::cpu
