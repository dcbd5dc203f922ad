#include "runtime/core/lanes.h"

#include "runtime/core/stream_calls.h"

namespace devsan {

Lanes::~Lanes() {
  const Runtime::Lock lock = runtime_.Enter();
  parent_->spares.insert(parent_->spares.end(), borrowed_.rbegin(), borrowed_.rend());
}

Status Lanes::Take(std::shared_ptr<Queue>& queue) {
  if (borrowed_.size() < kMax) {
    Runtime::Lock lock = runtime_.Enter();
    queue = parent_->spares.empty() ? nullptr : parent_->spares.back();
    if (queue) parent_->spares.pop_back();
    lock.unlock();
    if (!queue)
      DEVSAN_TRY(CreateQueue(runtime_, *parent_->device, StreamKind::kNonBlocking, queue));
    borrowed_.push_back(queue);
  }
  queue = borrowed_[taken_++ % kMax];
  return {};
}

}  // namespace devsan
