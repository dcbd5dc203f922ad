#include "runtime/host/host_thread.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <ranges>
#include <utility>
#include <vector>

#include "runtime/host/thread_state.h"
#include "runtime/trace/conversion.h"

namespace devsan {
namespace {

struct Pushed {
  uint64_t id;
  const void* domain;
  int depth;
  Range range;
};

// Never destroyed: the program may call us from its own destructors.
struct Shared {
  std::mutex mutex;
  std::map<uint64_t, Range> started;
  std::map<uint32_t, std::string> names;
};

std::atomic<uint64_t> last_range_id = 0;
std::atomic<uint64_t> changes = 1;  // Counted after each that ThisThread could show.

struct Described {
  uint64_t changes = 0;
  std::shared_ptr<const HostThread> thread;
};

Shared& TheShared() {
  static Shared* shared = [] {
    // Another thread may hold the lock at a fork.
    pthread_atfork(nullptr, nullptr, [] {
      std::construct_at(&TheShared());
      ++changes;
    });
    return new Shared;
  }();
  return *shared;
}

// Unlike a thread_local object, the main thread's stays usable in static destructors.
std::vector<Pushed>& PushedByThisThread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* pushed) {
      delete static_cast<std::vector<Pushed>*>(pushed);
      const std::scoped_lock lock(TheShared().mutex);
      TheShared().names.erase(ThisThreadId());  // The id may be used again.
    });
    return made;
  }();
  if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new std::vector<Pushed>);
  return *static_cast<std::vector<Pushed>*>(pthread_getspecific(key));
}

std::string NameOfThread(uint32_t id) {
  {
    const std::scoped_lock lock(TheShared().mutex);
    const auto named = TheShared().names.find(id);
    if (named != TheShared().names.end()) return named->second;
  }
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return name.data();
}

uint32_t IntroduceThisThread(trace::Recorder& recorder) {
  const uint32_t id = ThisThreadId();
  recorder.NameThread(id, NameOfThread(id));
  return id;
}

uint64_t Begin(trace::Recorder* recorder, const Range& range) {
  const uint64_t id = ++last_range_id;
  if (recorder != nullptr)
    recorder->Add(trace::RangeBegin{{}, id, IntroduceThisThread(*recorder), trace::ToTrace(range)});
  return id;
}

void End(trace::Recorder* recorder, uint64_t id) {
  if (recorder != nullptr) recorder->Add(trace::RangeEnd{{}, id, IntroduceThisThread(*recorder)});
}

auto Innermost(std::vector<Pushed>& pushed, const void* domain) {
  return std::ranges::find(pushed.rbegin(), pushed.rend(), domain, &Pushed::domain);
}

}  // namespace

uint32_t ThisThreadId() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

std::shared_ptr<const HostThread> ThisThread() {
  const uint64_t seen_changes = changes;
  auto thread = std::make_shared<HostThread>();
  thread->id = ThisThreadId();
  thread->name = NameOfThread(thread->id);
  const auto innermost = std::views::reverse | std::views::take(kMaxShownRanges);
  std::map<uint64_t, const Range*> open;  // The oldest first.
  for (const Pushed& pushed : PushedByThisThread() | innermost) open[pushed.id] = &pushed.range;
  const std::scoped_lock lock(TheShared().mutex);
  for (const auto& [id, range] : TheShared().started | innermost) open[id] = &range;
  while (open.size() > kMaxShownRanges) open.erase(open.begin());
  for (const auto& [id, range] : open) thread->ranges.push_back(*range);
  OfThisThread<Described>() = {seen_changes, thread};
  return thread;
}

std::shared_ptr<const HostThread> ThisThreadLately() {
  const Described& last = OfThisThread<Described>();
  return last.changes == changes ? last.thread : ThisThread();
}

void NameThread(uint32_t id, std::string name) {
  PushedByThisThread();  // Its end then forgets the name.
  const std::scoped_lock lock(TheShared().mutex);
  TheShared().names[id] = std::move(name);
  ++changes;
}

int PushRange(trace::Recorder* recorder, const void* domain, Range range) {
  std::vector<Pushed>& pushed = PushedByThisThread();
  const auto outer = Innermost(pushed, domain);
  const int depth = outer == pushed.rend() ? 0 : outer->depth + 1;
  const uint64_t id = Begin(recorder, range);
  pushed.push_back({id, domain, depth, std::move(range)});
  ++changes;
  return depth;
}

int PopRange(trace::Recorder* recorder, const void* domain) {
  std::vector<Pushed>& pushed = PushedByThisThread();
  const auto innermost = Innermost(pushed, domain);
  if (innermost == pushed.rend()) return -1;
  const int depth = innermost->depth;
  End(recorder, innermost->id);
  pushed.erase(std::next(innermost).base());
  ++changes;
  return depth;
}

uint64_t StartRange(trace::Recorder* recorder, Range range) {
  const uint64_t id = Begin(recorder, range);
  const std::scoped_lock lock(TheShared().mutex);
  TheShared().started.emplace(id, std::move(range));
  ++changes;
  return id;
}

void EndRange(trace::Recorder* recorder, uint64_t id) {
  std::unique_lock lock(TheShared().mutex);
  if (TheShared().started.erase(id) == 0) return;
  ++changes;
  lock.unlock();
  End(recorder, id);
}

void MarkMoment(trace::Recorder* recorder, const Range& label) {
  if (recorder != nullptr)
    recorder->Add(trace::Mark{{}, IntroduceThisThread(*recorder), trace::ToTrace(label)});
}

}  // namespace devsan
