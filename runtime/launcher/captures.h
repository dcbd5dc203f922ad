// The scopes in which one process's tests take its findings to judge them; see devsan/capture.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "devsan/capture.h"
#include "reporters/merging.h"

namespace devsan {

class Captures {
 public:
  struct Capture {
    uint64_t id = 0;
    report::BugSet bugs;
    std::string gaps;
    bool is_read = false;  // It takes no more.
  };

  explicit Captures(std::function<void(report::Bug)> to_run) : to_run_(std::move(to_run)) {}

  void Begin(uint64_t id) { captures_.push_back({.id = id}); }
  // Each is null if there is none.
  Capture* Find(uint64_t id);
  Capture* Newest();

  // To the newest capture, or else to the run.
  void Deliver(report::Bug bug);
  // `judge` sees the capture's bugs in order.
  void Close(uint64_t id, const std::function<capture::Verdict(const report::Bug&)>& judge);
  // Hands the findings of all that are open to the run.
  void Release();

 private:
  std::function<void(report::Bug)> to_run_;
  std::vector<Capture> captures_;
};

}  // namespace devsan
