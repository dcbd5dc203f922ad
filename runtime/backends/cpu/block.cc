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
  const bool same_shape = plan.block == plan_.block && plan.warp_size == plan_.warp_size;
  plan_ = plan;
  if (!same_shape || !barriers_.AllExited()) NumberThreads();

  // One spare stack lies below the rest, for the frame with which a thread overflows.
  stack_stride_ = RoundUp(plan.stack_size, kPageSize) + kStackStagger;
  const uint64_t stacks_size = stack_stride_ * (thread_count_ + 1);
  if (stacks_size > stacks_.size()) {
    if (Failure failure = stacks_.EnsureSize(stacks_size)) return failure;
    madvise(stacks_.data(), stacks_.size(), MADV_NOHUGEPAGE);
  }
  if (shared == nullptr) {
    if (Failure failure = shared_window_.EnsureSize(abi::kSharedWindowSize)) return failure;
    madvise(shared_window_.data(), shared_window_.size(), MADV_NOHUGEPAGE);
  }
  if (Failure failure = scratch_memory_.EnsureSize(plan.scratch_size)) return failure;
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
  thread_count_ = width * height * depth;
  threads_.assign(thread_count_ + 1, {});
  warps_.assign(RoundUp(thread_count_, plan_.warp_size) / plan_.warp_size, {});
  uint32_t linear = 0;
  for (uint32_t z = 0; z < depth; ++z) {
    for (uint32_t y = 0; y < height; ++y) {
      for (uint32_t x = 0; x < width; ++x, ++linear) {
        Thread& thread = threads_[linear];
        static_cast<abi::CpuLane&>(thread) = {this, {x, y, z}, linear, 0, 0, 0, 0};
        thread.bit = Lanes{1} << linear % plan_.warp_size;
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
    const size_t first = ShuffledIndex(position, count, count, random_) * plan_.warp_size;
    const size_t lanes = std::min<size_t>(plan_.warp_size, thread_count_ - first);
    warps_[position].Begin(&threads_[first], 1U << position,
                           ~Lanes{0} >> (abi::kWideWarpSize - lanes));
  }
  barriers_.Reset(warps_.data(), count, plan_.warp_size);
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
  if (Thread* first = SelectWarp()) Resume(*first, &worker_context_);

  if (aborted_) return Turn::kAborted;
  if (barriers_.AllExited()) return Turn::kFinished;
  if (meetings_left_ <= 0) return Turn::kYielded;
  Lanes polling = 0;
  for (const Warp& warp : warps_) {
    polling |= warp.polling;
    progressed_ |= warp.ran != warp.polling;
  }
  if (polling == 0) return Turn::kDeadlocked;
  return progressed_ ? Turn::kYielded : Turn::kIdle;
}

Thread* Block::AfterLastLane() {
  Warp& warp = *warp_;
  warp.Collect();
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
    return nullptr;
  }
  const bool same_warp_goes_on = warp.ready != 0 && (ready_warps_ & warp.bit) == 0;
  return same_warp_goes_on ? warp.Dispatch() : SelectWarp();
}

Thread* Block::SelectWarp() {
  if (ready_warps_ == 0) return nullptr;
  if (random_ != 0) {
    random_ = Scramble(random_, 0);
    first_choice_ = random_ % warps_.size();
  }
  const uint32_t skipped =
      std::countr_zero(std::rotr(ready_warps_, static_cast<int>(first_choice_)));
  warp_ = &warps_[(first_choice_ + skipped) % 32];
  ready_warps_ &= ~warp_->bit;
  return warp_->Dispatch();
}

uint64_t Block::SuspendLastLane(Thread& thread) {
  Thread* next = AfterLastLane();
  if (next == nullptr) return SwitchFiber(&thread.context, &worker_context_, 0);
  return Resume(*next, &thread.context);
}

// A thread's own stack is free when it starts, because stacks pass only to threads that start
// later.
uint64_t Block::Start(Thread& thread, FiberContext* save) {
  thread.stack_end = stacks_.address() + (thread.linear_index + 2) * stack_stride_;
  __builtin_prefetch(reinterpret_cast<const char*>(thread.stack_end + stack_stride_ - 64));
  __builtin_prefetch(reinterpret_cast<const char*>(thread.stack_end + stack_stride_ - 128));
  return StartFiber(save, thread.stack_end, &FiberMain, &thread);
}

inline Thread* Block::Retire(Thread& thread) {
  thread.stop = {Stop::Kind::kExit};
  thread.context = nullptr;
  return thread.next != nullptr ? thread.next : AfterLastLane();
}

void Block::FiberMain(void* first_thread) {
  auto* thread = static_cast<Thread*>(first_thread);
  Block& block = Of(*thread);
  const uint64_t stack_end = thread->stack_end;
  const uint64_t stack_begin = stack_end - block.stack_stride_;
  do {
    thread->context = thread;  // Anything but null.
    thread->stack_begin = stack_begin;
    thread->stack_end = stack_end;
    thread->clock = 0;
    thread->news = 0;
    block.plan_.entry(thread, block.plan_.arguments);
    thread = block.Retire(*thread);
  } while (thread != nullptr && thread->context == nullptr);
  block.LeaveStack(thread);
}

void Block::Exit(Thread& thread) { LeaveStack(Retire(thread)); }

void Block::Abort() {
  aborted_ = true;
  LeaveStack(nullptr);
}

void Block::LeaveStack(Thread* next) {
  FiberContext abandoned = nullptr;
  if (next != nullptr) Resume(*next, &abandoned);
  SwitchFiber(&abandoned, &worker_context_, 0);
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
