#include "runtime/backends/cpu/worker_pool.h"

#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>

namespace devsan::cpu {

uint32_t UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
}

Failure WorkerPool::Start() {
  const std::scoped_lock lock(mutex_);
  if (Spawn()) return {};
  return Error{ErrorKind::kToolFailure,
               "the virtual device cannot start a thread; raise the limit on processes or memory"};
}

void WorkerPool::Post(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  Publish();
  WakeWorkers();
}

void WorkerPool::PostAfter(Clock::duration delay, Task task) {
  const std::scoped_lock lock(mutex_);
  delayed_.emplace(Clock::now() + delay, std::move(task));
  Publish();
}

void WorkerPool::Continue(Task task) {
  const std::scoped_lock lock(mutex_);
  PromoteDueTasks();
  tasks_.push_back(std::move(task));
}

bool WorkerPool::OthersAreWaiting() const {
  const Clock::time_point start = next_start_.load(std::memory_order_relaxed);
  return start != Clock::time_point::max() && start <= Clock::now();
}

void WorkerPool::CallBlocking(const std::function<void()>& function) {
  std::unique_lock lock(mutex_);
  --running_;
  WakeWorkers();
  lock.unlock();
  function();
  lock.lock();
  ++running_;
}

bool WorkerPool::Spawn() {
  if (stopping_) return false;
  // The program's signal handlers must not run on a fiber's small stack.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const auto main = [](void* pool) -> void* {
    static_cast<WorkerPool*>(pool)->Work();
    return nullptr;
  };
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, main, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) return false;
  pthread_setname_np(thread, "devsan-worker");
  threads_.push_back(thread);
  ++searching_;
  return true;
}

void WorkerPool::WakeWorkers() {
  if (running_ >= jobs_) return;
  // A delayed task needs a worker that sleeps with its deadline.
  const size_t work = std::max<size_t>(tasks_.size(), delayed_.empty() ? 0 : 1);
  while (searching_ < std::min<size_t>(work, jobs_ - running_)) {
    if (sleeping_ == 0) {
      if (!Spawn()) return;
      continue;
    }
    --sleeping_;
    ++searching_;
    ++wakeups_;
    wake_.notify_one();
  }
}

void WorkerPool::Publish() {
  Clock::time_point start = Clock::time_point::min();
  if (tasks_.empty()) start = delayed_.empty() ? Clock::time_point::max() : delayed_.begin()->first;
  next_start_.store(start, std::memory_order_relaxed);
}

void WorkerPool::PromoteDueTasks() {
  while (!delayed_.empty() && delayed_.begin()->first <= Clock::now()) {
    tasks_.push_back(std::move(delayed_.extract(delayed_.begin()).mapped()));
  }
}

void WorkerPool::Work() {
  // A thread inherits its creator's rounding mode, and the flush to zero of -ffast-math.
  std::fesetenv(FE_DFL_ENV);
  std::unique_lock lock(mutex_);
  bool may_spin = false;
  while (!stopping_) {
    PromoteDueTasks();
    if (!tasks_.empty() && running_ < jobs_) {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      --searching_;
      ++running_;
      Publish();
      WakeWorkers();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      --running_;
      ++searching_;
      may_spin = true;
    } else if (std::exchange(may_spin, false) && !spinning_ && tasks_.empty()) {
      spinning_ = true;
      lock.unlock();
      if (!SpinUntil([&] { return OthersAreWaiting() && lock.try_lock(); })) lock.lock();
      spinning_ = false;
    } else {
      Sleep(lock);
    }
  }
}

void WorkerPool::Sleep(std::unique_lock<std::mutex>& lock) {
  Publish();
  --searching_;
  ++sleeping_;
  const auto woken = [&] { return wakeups_ != 0 || stopping_; };
  if (delayed_.empty()) {
    wake_.wait(lock, woken);
  } else {
    const Clock::time_point deadline = delayed_.begin()->first;
    wake_.wait_until(lock, deadline, woken);
  }
  if (wakeups_ != 0) {
    --wakeups_;
  } else {
    --sleeping_;
    ++searching_;
  }
}

}  // namespace devsan::cpu
