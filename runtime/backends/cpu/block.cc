#include "runtime/backends/cpu/block.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/shuffled_order.h"

namespace devsan::cpu {
namespace {

// A block that never polls still gives up its worker now and then, so that it can be stopped.
constexpr int32_t kMeetingsPerTurn = 1 << 15;

// Staggers the stacks' ends, which would otherwise share a few sets of the cache.
constexpr uint64_t kStackStagger = 5 * uint64_t{64};

}  // namespace

Failure Block::Prepare(const BlockPlan& plan) {
  const bool same_shape = plan.block == plan_.block;
  plan_ = plan;
  if (!same_shape) NumberThreads();

  // One spare stack lies below the rest, for the frame with which a thread overflows.
  stack_stride_ = RoundUp(plan.stack_size, kPageSize) + kStackStagger;
  const uint64_t stacks_size = stack_stride_ * (threads_.size() + 1);
  if (stacks_size > stacks_.size()) {
    if (Failure failure = stacks_.EnsureSize(stacks_size)) return failure;
    madvise(stacks_.data(), stacks_.size(), MADV_NOHUGEPAGE);
  }
  if (shared == nullptr) {
    if (Failure failure = shared_window_.EnsureSize(abi::kSharedWindowSize)) return failure;
    madvise(shared_window_.data(), shared_window_.size(), MADV_NOHUGEPAGE);
  }
  if (Failure failure = scratch_memory_.EnsureSize(plan.scratch_size)) return failure;
  fresh_stack_end_ = stacks_.address() + stack_stride_;
  free_stack_count_ = 0;
  aborted_ = false;

  std::ranges::copy(plan.block, size);
  std::ranges::copy(plan.grid, grid_size);
  dynamic_shared_size = plan.dynamic_shared_size;
  workers = kMultiprocessors;
  shared = shared_window_.data();
  scratch = scratch_memory_.data();
  grid_workspace = plan.grid_workspace;
  return {};
}

void Block::NumberThreads() {
  const auto [width, height, depth] = plan_.block;
  threads_.resize(size_t{width} * height * depth);
  warps_.resize(RoundUp(threads_.size(), abi::kWarpSize) / abi::kWarpSize);
  uint32_t linear = 0;
  for (uint32_t z = 0; z < depth; ++z) {
    for (uint32_t y = 0; y < height; ++y) {
      for (uint32_t x = 0; x < width; ++x, ++linear) {
        Thread& thread = threads_[linear];
        static_cast<abi::CpuLane&>(thread) = {this, {x, y, z}, linear, 0, 0, 0, 0};
        thread.bit = 1U << linear % abi::kWarpSize;
      }
    }
  }
}

void Block::Begin(uint64_t block_index) {
  linear_index = block_index;
  index[0] = block_index % grid_size[0];
  index[1] = block_index / grid_size[0] % grid_size[1];
  index[2] = block_index / grid_size[0] / grid_size[1];
  worker = block_index % kMultiprocessors;
  if (plan_.scratch_size != 0) std::memset(scratch, 0, plan_.scratch_size);

  random_ = plan_.seed == 0 ? 0 : Scramble(plan_.seed, block_index);
  const size_t count = warps_.size();
  for (size_t position = 0; position < count; ++position) {
    const size_t first = ShuffledIndex(position, count, count, random_) * abi::kWarpSize;
    Warp& warp = warps_[position] = {};
    warp.threads = &threads_[first];
    warp.bit = 1U << position;
    warp.live = ~0U >> (abi::kWarpSize - std::min<size_t>(abi::kWarpSize, threads_.size() - first));
    warp.ready = warp.unstarted = warp.live;
  }
  barriers_.Reset(warps_.data(), count);
  first_choice_ = 0;
}

Turn Block::Run() {
  ready_warps_ = 0;
  for (Warp& warp : warps_) {
    warp.ready |= std::exchange(warp.polling, 0);
    warp.ran = warp.ready;
    if (warp.ready != 0) ready_warps_ |= warp.bit;
  }
  meetings_left_ = kMeetingsPerTurn;
  progressed_ = false;
  polled_host_memory_ = false;
  if (SelectWarp()) Resume(NextThread(), &worker_context_);

  if (aborted_) return Turn::kAborted;
  if (barriers_.AllExited()) return Turn::kFinished;
  if (meetings_left_ <= 0) return Turn::kYielded;
  uint32_t polling = 0;
  for (const Warp& warp : warps_) {
    polling |= warp.polling;
    progressed_ |= warp.ran != warp.polling;
  }
  if (polling == 0) return Turn::kDeadlocked;
  return progressed_ ? Turn::kYielded : Turn::kIdle;
}

bool Block::FindReadyWarp() {
  Warp& warp = *warp_;
  if (warp.at_warp_op != 0) {
    warp.ready = warp.Meet(records_);
    warp.ran |= warp.ready;
  } else if (warp.live == 0) {
    ready_warps_ |= barriers_.Leave(warp);
  } else if (warp.at_barrier == warp.live) {
    ready_warps_ |= barriers_.Arrive(warp);
  }
  if (--meetings_left_ <= 0) {
    first_choice_ = std::countr_zero(warp.bit) + 1;  // Another warp starts the next turn.
    return false;
  }
  const bool same_warp_goes_on = warp.ready != 0 && (ready_warps_ & warp.bit) == 0;
  return same_warp_goes_on || SelectWarp();
}

bool Block::SelectWarp() {
  if (ready_warps_ == 0) return false;
  if (random_ != 0) {
    random_ = Scramble(random_, 0);
    first_choice_ = random_ % warps_.size();
  }
  const uint32_t skipped =
      std::countr_zero(std::rotr(ready_warps_, static_cast<int>(first_choice_)));
  warp_ = &warps_[(first_choice_ + skipped) % 32];
  ready_warps_ &= ~warp_->bit;
  return true;
}

uint64_t Block::Start(Thread& thread, FiberContext* save) {
  thread.stack_end = free_stack_count_ != 0 ? free_stacks_[--free_stack_count_]
                                            : fresh_stack_end_ += stack_stride_;
  return StartFiber(save, thread.stack_end, &FiberMain, &thread);
}

void Block::FiberMain(void* first_thread) {
  auto* thread = static_cast<Thread*>(first_thread);
  Block& block = Of(*thread);
  const uint64_t stack_end = thread->stack_end;
  const uint64_t stack_begin = stack_end - block.stack_stride_;
  do {
    block.warp_->unstarted &= ~thread->bit;
    thread->stack_begin = stack_begin;
    thread->stack_end = stack_end;
    thread->clock = 0;
    thread->news = 0;
    block.plan_.entry(thread, block.plan_.arguments);
    block.warp_->live &= ~thread->bit;
    thread = block.NextThread();
  } while (thread != nullptr && (block.warp_->unstarted & thread->bit) != 0);
  block.LeaveStack(stack_end, thread);
}

void Block::Exit(Thread& thread) {
  warp_->live &= ~thread.bit;
  LeaveStack(thread.stack_end, NextThread());
}

void Block::LeaveStack(uint64_t stack_end, Thread* next) {
  free_stacks_[free_stack_count_++] = stack_end;
  FiberContext abandoned = nullptr;
  Resume(next, &abandoned);
  __builtin_unreachable();
}

void Block::Abort() {
  aborted_ = true;
  FiberContext abandoned = nullptr;
  Resume(nullptr, &abandoned);
  __builtin_unreachable();
}

void Block::CountWaiters(std::vector<abi::Record>& sites) const {
  for (const Warp& warp : warps_) {
    for (const int lane : Bits(warp.at_barrier | warp.at_warp_op | warp.polling)) {
      abi::Record waiter = warp.threads[lane].MakeRecord(abi::RecordKind::kDeadlocked);
      auto site = std::ranges::find(sites, waiter.site, &abi::Record::site);
      if (site == sites.end()) site = sites.insert(site, waiter);
      // The lowest thread stands for the site, whatever the schedule was.
      site->thread = std::min(site->thread, waiter.thread);
      ++site->detail;
    }
  }
}

}  // namespace devsan::cpu
