// The scopes in which one process's tests take its findings to judge them; see devsan/capture.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "devsan/capture.h"
#include "launcher/run.h"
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

  // Without `reports`, what would go to the run is dropped.
  Captures(Run& run, bool reports) : run_(run), reports_(reports) {}

  void Begin(uint64_t id) { captures_.push_back({.id = id}); }
  // Each is null if there is none.
  Capture* Find(uint64_t id);
  Capture* Newest();
  // Has what went to the run, and the process's first gap.
  const Capture& WholeProcess() const { return whole_process_; }
  // The newest capture and the process each keep their first gap.
  bool WantsGap();
  void NoteGap(const std::string& report);

  // If the run admits the bug, it goes to the newest capture, or else to the run.
  void Offer(report::Bug bug);
  // `judge` sees the capture's bugs in order.
  void Close(uint64_t id, const std::function<capture::Verdict(const report::Bug&)>& judge);
  // Hands the findings of all that are open to the run.
  void Release();

 private:
  void Deliver(report::Bug bug);
  void GiveToRun(report::Bug bug);

  Run& run_;
  const bool reports_;
  std::vector<Capture> captures_;
  Capture whole_process_;
};

}  // namespace devsan
