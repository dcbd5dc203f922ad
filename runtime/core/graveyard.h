// Things that are no longer wanted, but that work which is already enqueued may still use.
#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "runtime/core/timeline.h"

namespace devsan {

// Needs the runtime's lock.
class Graveyard {
 public:
  explicit Graveyard(const Timeline& timeline) : timeline_(timeline) {}

  bool empty() const { return graves_.empty(); }

  void Bury(std::function<void()> release) {
    if (release) graves_.emplace_back(timeline_.now(), std::move(release));
  }

  // All work before `tick` has ended.
  void ReleaseBefore(Tick tick) {
    while (!graves_.empty() && graves_.front().first < tick) {
      const std::function<void()> release = std::move(graves_.front().second);
      graves_.pop_front();
      release();
    }
  }

 private:
  const Timeline& timeline_;
  std::deque<std::pair<Tick, std::function<void()>>> graves_;
};

}  // namespace devsan
