#include "runtime/backends/cpu/worker_pool.h"

#include <sched.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <utility>

namespace devsan::cpu {

WorkerPool::~WorkerPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (Worker* worker : sleeping_) worker->wake.notify_one();
  }
  for (const Worker& worker : workers_) pthread_join(worker.thread, nullptr);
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
  const auto main = [](void* argument) -> void* {
    auto& self = *static_cast<Worker*>(argument);
    self.pool->Work(self);
    return nullptr;
  };
  Worker& worker = workers_.emplace_back(this);
  const bool started = pthread_create(&worker.thread, nullptr, main, &worker) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!started) {
    workers_.pop_back();
    return false;
  }
  pthread_setname_np(worker.thread, "devsan-worker");
  SteerToFreeCore(worker);
  ++searching_;
  return true;
}

void WorkerPool::WakeWorkers() {
  if (running_ >= jobs_) return;
  // A delayed task needs a worker that sleeps with its deadline.
  const size_t work = std::max<size_t>(tasks_.size(), delayed_.empty() ? 0 : 1);
  while (searching_ < std::min<size_t>(work, jobs_ - running_)) {
    if (sleeping_.empty()) {
      if (!Spawn()) return;
      continue;
    }
    Worker& worker = *sleeping_.back();
    sleeping_.pop_back();
    ++searching_;
    SteerToFreeCore(worker);
    worker.woken = true;
    worker.wake.notify_one();
  }
}

// Linux may wake a thread on its waker's core and leave it there for tens of milliseconds, which
// is longer than most launches. Pinning for good would hurt when several programs share the cores.
void WorkerPool::SteerToFreeCore(Worker& worker) {
  cpu_set_t allowed;
  if (running_ == 0 || pthread_getaffinity_np(worker.thread, sizeof allowed, &allowed) != 0) return;
  cpu_set_t free = allowed;
  for (const Worker& other : workers_) {
    if (other.core >= 0) CPU_CLR(other.core, &free);
  }
  if (CPU_COUNT(&free) != 0 && pthread_setaffinity_np(worker.thread, sizeof free, &free) == 0) {
    worker.cores_to_restore = allowed;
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

void WorkerPool::Work(Worker& self) {
  // A thread inherits its creator's rounding mode, and the flush to zero of -ffast-math.
  std::fesetenv(FE_DFL_ENV);
  std::unique_lock lock(mutex_);
  bool may_spin = false;
  while (!stopping_) {
    if (const std::optional<cpu_set_t> cores = std::exchange(self.cores_to_restore, {})) {
      sched_setaffinity(0, sizeof *cores, &*cores);
    }
    PromoteDueTasks();
    if (!tasks_.empty() && running_ < jobs_) {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      --searching_;
      ++running_;
      self.core = sched_getcpu();
      Publish();
      WakeWorkers();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      self.core = -1;
      --running_;
      ++searching_;
      may_spin = true;
    } else if (std::exchange(may_spin, false) && !spinning_ && tasks_.empty()) {
      spinning_ = true;
      lock.unlock();
      if (!SpinUntil([&] { return OthersAreWaiting() && lock.try_lock(); })) lock.lock();
      spinning_ = false;
    } else {
      Sleep(self, lock);
    }
  }
}

void WorkerPool::Sleep(Worker& self, std::unique_lock<std::mutex>& lock) {
  Publish();
  --searching_;
  sleeping_.push_back(&self);
  const auto woken = [&] { return self.woken || stopping_; };
  if (delayed_.empty()) {
    self.wake.wait(lock, woken);
  } else {
    const Clock::time_point deadline = delayed_.begin()->first;
    self.wake.wait_until(lock, deadline, woken);
  }
  if (std::exchange(self.woken, false)) return;
  std::erase(sleeping_, &self);
  ++searching_;
}

}  // namespace devsan::cpu
