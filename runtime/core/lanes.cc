#include "runtime/core/lanes.h"

#include "runtime/core/stream_calls.h"

namespace devsan {

Lanes::~Lanes() {
  const Runtime::Lock lock = runtime_.Enter();
  for (const std::shared_ptr<Queue>& queue : borrowed_) {
    runtime_.spare_queues.emplace(&device_, queue);
  }
}

Status Lanes::Take(std::shared_ptr<Queue>& queue) {
  if (borrowed_.size() < kMax) {
    Runtime::Lock lock = runtime_.Enter();
    auto spare = runtime_.spare_queues.extract(&device_);
    lock.unlock();
    queue = spare.empty() ? nullptr : spare.mapped();
    if (!queue) DEVSAN_TRY(CreateQueue(runtime_, device_, StreamKind::kNonBlocking, queue));
    borrowed_.push_back(queue);
  }
  queue = borrowed_[taken_++ % kMax];
  return {};
}

}  // namespace devsan
