#include "launcher/peer.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <variant>

#include "findings/vocabulary.h"
#include "launcher/exit_status.h"
#include "reporters/formats/json.h"
#include "reporters/formats/text.h"
#include "support/serialize.h"
#include "support/text.h"

namespace devsan {
namespace {

using companion::Counter;

companion::CapturedFinding ToCaptured(const report::Bug& bug, const report::Style& style) {
  companion::CapturedFinding captured{.kind = Concat(NameOf(bug.kind)),
                                      .is_error = bug.IsError(),
                                      .count = bug.count,
                                      .text = report::AsText(bug, style)};
  const auto add_kernel = [&](const std::string& kernel) {
    if (kernel.empty()) return;
    for (const auto mode : {DemangleMode::kSimple, DemangleMode::kFull, DemangleMode::kNo})
      captured.kernel_names.push_back(Demangle(kernel, mode));
  };
  const auto add_stack = [](std::vector<SourceFrame>& frames, const report::Stack& stack) {
    for (const report::Frame& frame : stack)
      frames.push_back({frame.function, frame.file, frame.line, frame.column});
  };
  add_kernel(bug.kernel);
  for (const report::Site& site : bug.sites) {
    add_kernel(site.kernel);
    add_stack(captured.locations, site.stack);
  }
  if (bug.sites.empty()) add_stack(captured.locations, bug.host_stack);
  add_stack(captured.host_stack, bug.host_stack);
  if (bug.object) {
    add_stack(captured.allocated_at, bug.object->allocated_at);
    add_stack(captured.freed_at, bug.object->freed_at);
  }
  return captured;
}

companion::Captured ToCaptured(const Captures::Capture& capture, const report::Style& style) {
  companion::Captured captured{.gaps = capture.gaps};
  for (const report::Bug& bug : capture.bugs.Bugs())
    captured.findings.push_back(ToCaptured(bug, style));
  return captured;
}

}  // namespace

Peer::Peer(int socket, int process_id, PeerRole role, Run& run, Symbolizer& symbolizer,
           Relay& relay)
    : socket_(socket),
      process_id_(process_id),
      role_(role),
      run_(run),
      symbolizer_(symbolizer),
      relay_(relay),
      naming_{.process_id = static_cast<uint32_t>(process_id),
              .stack =
                  [this](const HostStack& addresses, const std::string& kernel) {
                    return symbolizer_.Symbolize(addresses, objects_, script_, kernel);
                  },
              .place =
                  [this](SourceFrame frame) {
                    frame.file = symbolizer_.NormalPath(frame.file);
                    script_.Relocate(frame);
                    return frame;
                  }},
      captures_(run, /*reports=*/role != PeerRole::kIgnored) {}

Peer::~Peer() {
  if (counters_ != nullptr) munmap(counters_, sizeof(*counters_));
  close(socket_);
}

// If the process has died, the next read says so.
void Peer::Reply(const auto& reply) { companion::SendFrame(socket_, Serialize(reply)); }

uint32_t Peer::TracedProcess() {
  return role_ == PeerRole::kIgnored ? 0 : relay_.ProcessOf(naming_);
}

void Peer::ReportDamage() {
  relay_.Announce(
      {.kind = NoticeKind::kLostRecords,
       .text = Concat("a message from process ", process_id_, " is cut short or damaged")});
}

Peer::State Peer::Receive() {
  if (!reader_.Fill(socket_, /*wait=*/false)) {
    if (reader_.InMidFrame()) ReportDamage();
    return State::kClosed;
  }
  while (std::optional<std::string> frame = reader_.TakeFrame()) {
    if (frame->size() == sizeof ending_) {
      std::memcpy(&ending_, frame->data(), sizeof ending_);
      return State::kEnding;
    }
    const auto message = TryDeserialize<companion::Message>(std::move(*frame));
    if (!message) {
      ReportDamage();
      return State::kClosed;
    }
    std::visit([this](const auto& content) { Handle(content); }, *message);
  }
  return State::kOpen;
}

void Peer::Answer(companion::Ending::Answer answer) const {
  send(socket_, &answer, sizeof answer, MSG_NOSIGNAL);
}

void Peer::AddTo(report::Summary& summary) const {
  if (role_ == PeerRole::kIgnored) return;
  if (summary.device.empty()) {
    summary.device = device_.device;
    summary.device_name = device_.name;
    summary.device_reason = device_.reason;
  }
  if (naming_.rank) summary.ranks.insert(*naming_.rank);
  summary.architectures.insert(architectures_.begin(), architectures_.end());
  summary.other_architectures.insert(other_architectures_.begin(), other_architectures_.end());
  if (counters_ == nullptr) return;
  const auto count = [&](Counter counter) { return std::max<int64_t>(0, (*counters_)[counter]); };
  summary.trusted_operations += count(Counter::kTrustedOperations);
  summary.copies += count(Counter::kCopies);
  summary.launches += count(Counter::kLaunches);
  summary.filtered_launches += count(Counter::kFilteredLaunches);
  summary.foreign_launches += count(Counter::kForeignLaunches);
  summary.unfinished_launches += count(Counter::kPendingLaunches);
}

void Peer::Handle(const companion::Hello& hello) {
  naming_.rank = hello.rank;
  const int file = reader_.TakeDescriptor();
  void* memory = mmap(nullptr, sizeof(*counters_), PROT_READ, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) {
    ReportDamage();
  } else {
    counters_ = static_cast<companion::SharedCounters*>(memory);
  }
  Reply(TracedProcess() != 0 ? relay_.OptionsForProcess() : run_.options().runtime);
}

void Peer::Handle(const companion::LoadedObjects& loaded) {
  for (const companion::LoadedObject& object : loaded.objects) {
    std::erase(objects_, object);
    objects_.push_back(object);
  }
}

void Peer::Handle(const companion::ScriptFrames& script) {
  for (const SourceFrame& frame : script.frames)
    script_.Add(frame, symbolizer_.NormalPath(frame.file));
}

void Peer::Handle(const Finding& finding) {
  report::Bug bug = naming_.ToBug(finding);
  if (const uint32_t process = TracedProcess()) relay_.Add(process, finding, bug);
  captures_.Offer(std::move(bug));
}

void Peer::Handle(const Notice& notice) {
  report::Remark remark = naming_.ToRemark(notice);
  if (const uint32_t process = TracedProcess()) relay_.Add(process, remark, notice.from_records);
  if (FailsRun(remark.kind, run_.options()) && captures_.WantsGap()) {
    captures_.NoteGap(report::AsText(remark, run_.publisher().PlainStyle()));
  }
  if (role_ != PeerRole::kIgnored) run_.Add(std::move(remark));
}

void Peer::Handle(const companion::Events& events) {
  if (TracedProcess() != 0 && !relay_.Add(events, naming_)) ReportDamage();
  Reply(relay_.WantsAccesses());
}

void Peer::Handle(const companion::DeviceUsed& device) {
  device_ = device;
  naming_.uses_hip = device.for_hip;
}

void Peer::Handle(const companion::CodeChosen& code) {
  if (!code.run.empty()) architectures_.insert(code.run);
  other_architectures_.insert(code.not_run.begin(), code.not_run.end());
}

void Peer::Handle(const companion::RunningKernel& running) {
  if (role_ != PeerRole::kIgnored) running_kernel_ = running.kernel;
}

void Peer::Handle(const companion::IsKernelSelected& request) {
  Reply(run_.kernels().Selects(request.kernel));
}

void Peer::Handle(const companion::BeginCapture& /*request*/) {
  const uint64_t id = next_capture_++;
  captures_.Begin(id);
  if (const uint32_t process = TracedProcess()) relay_.Add(trace::CaptureBegin{{process}, id});
  Reply(id);
}

void Peer::Handle(const companion::ReadCapture& request) {
  companion::Captured captured;
  // A forked child ends the captures that its parent began, which are not here.
  if (Captures::Capture* capture = captures_.Find(request.capture)) {
    capture->is_read = true;
    captured = ToCaptured(*capture, run_.publisher().PlainStyle());
  }
  Reply(captured);
}

void Peer::Handle(const companion::PeekAtFindings& /*request*/) {
  const Captures::Capture* newest = captures_.Newest();
  Reply(ToCaptured(newest != nullptr ? *newest : captures_.WholeProcess(),
                   run_.publisher().PlainStyle()));
}

void Peer::Handle(const companion::CloseCapture& request) {
  trace::CaptureEnd end{{TracedProcess()}, request.capture, {}, {}};
  auto next = request.verdicts.begin();
  captures_.Close(request.capture, [&](const report::Bug& bug) {
    const auto verdict = next == request.verdicts.end() ? capture::Verdict::kUnclaimed : *next++;
    if (end.process != 0 && verdict != capture::Verdict::kUnclaimed) {
      (verdict == capture::Verdict::kExpected ? end.expected : end.reported)
          .push_back(report::AsJson(bug));
    }
    return verdict;
  });
  if (end.process != 0) relay_.Add(end);
  run_.PrintNewBugs();
  Reply(true);
}

}  // namespace devsan
