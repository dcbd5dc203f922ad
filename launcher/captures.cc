#include "launcher/captures.h"

#include <algorithm>
#include <utility>

namespace devsan {

Captures::Capture* Captures::Find(uint64_t id) {
  const auto capture = std::ranges::find(captures_, id, &Capture::id);
  return capture == captures_.end() ? nullptr : &*capture;
}

Captures::Capture* Captures::Newest() {
  const auto open = std::find_if(captures_.rbegin(), captures_.rend(),
                                 [](const Capture& capture) { return !capture.is_read; });
  return open == captures_.rend() ? nullptr : &*open;
}

bool Captures::WantsGap() {
  const Capture* newest = Newest();
  return (newest != nullptr ? *newest : whole_process_).gaps.empty();
}

void Captures::NoteGap(const std::string& report) {
  for (Capture* capture : {Newest(), &whole_process_}) {
    if (capture != nullptr && capture->gaps.empty()) capture->gaps = report;
  }
}

void Captures::Offer(report::Bug bug) {
  if (!run_.Wants(bug.kind)) return;
  if (run_.Admits(bug)) return Deliver(std::move(bug));
  whole_process_.bugs.NoteRace(bug);
  for (Capture& capture : captures_) {
    if (!capture.is_read) capture.bugs.NoteRace(bug);
  }
}

void Captures::GiveToRun(report::Bug bug) {
  whole_process_.bugs.Add(bug);
  if (reports_) run_.Add(std::move(bug));
}

void Captures::Deliver(report::Bug bug) {
  if (Capture* capture = Newest()) {
    capture->bugs.Add(std::move(bug));
  } else {
    GiveToRun(std::move(bug));
  }
}

void Captures::Close(uint64_t id,
                     const std::function<capture::Verdict(const report::Bug&)>& judge) {
  const auto capture = std::ranges::find(captures_, id, &Capture::id);
  if (capture == captures_.end()) return;
  std::vector<report::Bug> bugs = capture->bugs.Bugs();
  captures_.erase(capture);
  for (report::Bug& bug : bugs) {
    const capture::Verdict verdict = judge(bug);
    if (verdict == capture::Verdict::kUnclaimed) {
      Deliver(std::move(bug));
    } else if (verdict == capture::Verdict::kReported) {
      GiveToRun(std::move(bug));
    }
  }
}

void Captures::Release() {
  for (const Capture& capture : std::exchange(captures_, {})) {
    for (report::Bug& bug : capture.bugs.Bugs()) GiveToRun(std::move(bug));
  }
}

}  // namespace devsan
