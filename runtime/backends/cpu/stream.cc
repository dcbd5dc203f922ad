#include "runtime/backends/cpu/stream.h"

#include <cstring>
#include <vector>

namespace devsan::cpu {

class CpuMarker final : public Marker {
 public:
  bool Reached() override { return reached_; }

  Failure Wait() override {
    if (!reached_ && !SpinUntil([&] { return reached_.load(); })) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return reached_.load(); });
    }
    return failure_;
  }

  double MillisecondsSince(Marker& earlier) override {
    const Clock::duration elapsed = time_ - static_cast<CpuMarker&>(earlier).time_;
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

  void Reach(Failure failure) {
    std::unique_lock lock(mutex_);
    time_ = Clock::now();
    failure_ = std::move(failure);
    reached_ = true;
    lock.unlock();
    changed_.notify_all();
    for (const auto& function : std::exchange(followers_, {})) function();
  }

  // Returns false, and drops `function`, if the marker has been reached.
  bool CallWhenReached(std::function<void()> function) {
    const std::scoped_lock lock(mutex_);
    if (reached_) return false;
    followers_.push_back(std::move(function));
    return true;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> reached_ = false;
  Clock::time_point time_;
  Failure failure_;
  std::vector<std::function<void()>> followers_;
};

Failure StreamSet::Synchronize() {
  std::vector<std::shared_ptr<Marker>> markers;
  {
    const std::scoped_lock lock(mutex);
    for (CpuStream* stream : streams) markers.push_back(*stream->Mark(false));
  }
  Failure first;
  for (const auto& marker : markers) {
    Failure failure = marker->Wait();
    if (!first) first = std::move(failure);
  }
  return first;
}

CpuStream::CpuStream(Machine& machine, StreamSet& siblings)
    : machine_(machine), siblings_(siblings) {
  const std::scoped_lock lock(siblings_.mutex);
  siblings_.streams.insert(this);
}

CpuStream::~CpuStream() {
  // Until the stream has left the set, StreamSet::Synchronize can give it another marker.
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      drained_.wait(lock, [&] { return !busy_; });
    }
    const std::scoped_lock lock(siblings_.mutex, mutex_);
    if (busy_) continue;
    siblings_.streams.erase(this);
    return;
  }
}

Failure CpuStream::Copy(const Transfer& transfer) {
  if (transfer.width == 0) return {};
  return Compute(transfer.width * transfer.height, [transfer] { CopyOnHost(transfer); });
}

Failure CpuStream::Fill(void* to, uint8_t value, uint64_t width, uint64_t height, uint64_t pitch) {
  if (width == 0) return {};
  return Compute(width * height, [=] {
    for (uint64_t row = 0; row < height; ++row) {
      std::memset(static_cast<uint8_t*>(to) + row * pitch, value, width);
    }
  });
}

Failure CpuStream::Compute(uint64_t size, std::function<void()> function) {
  // Up to this size, handing the work to a worker takes longer than doing it.
  constexpr uint64_t kImmediateSize = 64 << 10;
  const std::scoped_lock lock(mutex_);
  if (busy_ || size > kImmediateSize) return Enqueue(MoveBytes{std::move(function)});
  function();
  machine_.progress.Advance();
  return failure_;
}

Failure CpuStream::Launch(LaunchRequest request) {
  if (Failure failure = Grid::Validate(request)) return failure;
  auto grid = std::make_shared<Grid>(machine_, std::move(request), siblings_.stop_requests,
                                     siblings_.recursion_stack_size);
  const std::scoped_lock lock(mutex_);
  return Enqueue(std::move(grid));
}

Failure CpuStream::Call(std::function<void()> function) {
  const std::scoped_lock lock(mutex_);
  return Enqueue(CallHost{std::move(function)});
}

Result<std::shared_ptr<Marker>> CpuStream::Mark(bool /*timed*/) {
  auto marker = std::make_shared<CpuMarker>();
  const std::scoped_lock lock(mutex_);
  if (busy_) {
    operations_.emplace_back(Reach{marker});
  } else {
    marker->Reach(failure_);
  }
  return std::shared_ptr<Marker>(std::move(marker));
}

Failure CpuStream::WaitFor(std::shared_ptr<Marker> marker) {
  if (marker->Reached()) return {};
  const std::scoped_lock lock(mutex_);
  return Enqueue(Await{std::static_pointer_cast<CpuMarker>(std::move(marker))});
}

Failure CpuStream::Enqueue(Operation operation) {
  if (failure_) return failure_;
  operations_.push_back(std::move(operation));
  if (!std::exchange(busy_, true)) Activate();
  return {};
}

void CpuStream::Activate() {
  machine_.progress.StreamStarted();
  machine_.workers.Post([this] { Drain(); });
}

void CpuStream::DrainLater() {
  machine_.progress.Advance();
  machine_.workers.Continue([this] { Drain(); });
}

void CpuStream::Drain() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (operations_.empty()) {
      busy_ = false;
      machine_.progress.StreamPaused();
      drained_.notify_all();
      return;
    }
    const Operation operation = std::move(operations_.front());
    operations_.pop_front();
    lock.unlock();
    if (!std::visit([&](const auto& step) { return Perform(step); }, operation)) return;
  }
}

bool CpuStream::Perform(const MoveBytes& move) {
  move.function();
  DrainLater();
  return false;
}

bool CpuStream::Perform(const CallHost& call) {
  machine_.workers.CallBlocking(call.function);
  DrainLater();
  return false;
}

bool CpuStream::Perform(const Reach& reach) {
  reach.marker->Reach(failure_);  // Only this stream's tasks write `failure_`.
  machine_.progress.Advance();
  return true;
}

bool CpuStream::Perform(const Await& await) {
  // Once the marker has the function, the stream may finish and be destroyed.
  Progress& progress = machine_.progress;
  if (!await.marker->CallWhenReached([this] { Activate(); })) return true;
  progress.StreamPaused();
  return false;
}

bool CpuStream::Perform(const std::shared_ptr<Grid>& grid) {
  grid->Start([this](Failure failure) {
    if (failure) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::move(failure);
    }
    DrainLater();
  });
  return false;
}

}  // namespace devsan::cpu
