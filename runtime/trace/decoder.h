// Gives events their meaning, whether they come from a file or from a running program: it checks
// each, resolves what it refers to, and tells the listeners.
#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "devsan/trace.h"
#include "runtime/trace/events.h"

namespace devsan::trace {

class Decoder {
 public:
  explicit Decoder(std::vector<Listener*> listeners) : listeners_(std::move(listeners)) {}

  // Null, or what is wrong with the event.
  const char* Take(const RawEvent& raw);

  void TellProgress(uint64_t bytes, uint64_t total_bytes);
  bool IsStopped() const;
  // Null before the End event.
  const End* end() const { return end_ ? &*end_ : nullptr; }
  const Totals& totals() const { return totals_; }

 private:
  struct Tables {
    std::map<uint32_t, Stack> stacks = {{0, {}}};
    std::map<uint32_t, Kernel> kernels;
    std::map<uint32_t, Launch> launches;  // Those that have not ended.
    std::map<uint64_t, Transfer> transfers;
  };

  template <typename T>
  const char* Deliver(const RawEvent& raw, void (Listener::*tell)(const T&));
  const char* DeliverAccesses(const RawEvent& raw);

  // Each checks an event and fills in its pointers. Null, or what is wrong with it.
  static const char* Resolve(Event& /*event*/) { return nullptr; }
  const char* Resolve(CallEvent& event);
  const char* Resolve(Kernel& kernel);
  const char* Resolve(Launch& launch);
  const char* Resolve(Execution& execution);
  const char* Resolve(Record& record);
  const char* Resolve(LaunchEnd& end);
  const char* FindLaunch(uint32_t id, const Launch*& launch);

  std::vector<Listener*> listeners_;
  std::map<uint32_t, Tables> processes_ = {{0, {}}};
  Tables* tables_ = nullptr;  // Of the event at hand.
  bool has_begun_ = false;
  std::optional<End> end_;
  Totals totals_;
};

// As the public Read, for several listeners.
Totals Read(const std::string& path, std::vector<Listener*> listeners);
// Likewise for an open file, which `name` stands for in messages.
Totals Read(std::FILE* file, const std::string& name, std::vector<Listener*> listeners);

}  // namespace devsan::trace
