#include "runtime/launcher/peer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "reporters/text.h"
#include "reporters/vocabulary.h"
#include "runtime/launcher/exit_status.h"
#include "runtime/support/serialize.h"
#include "runtime/support/text.h"

namespace devsan {
namespace {

using companion::Counter;

// A kernel's file may be relative to a folder that only the host's debug information names.
std::string Resolve(const std::string& path, const report::Stack& host_stack) {
  if (path.empty() || path.starts_with('/')) return path;
  const auto same = std::ranges::find_if(
      host_stack, [&](const report::Frame& frame) { return frame.file.ends_with("/" + path); });
  return same == host_stack.end() ? path : same->file;
}

companion::CapturedFinding ToCaptured(const report::Bug& bug, const report::Style& style) {
  companion::CapturedFinding captured{Concat(report::NameOf(bug.kind)),
                                      bug.IsError(),
                                      bug.count,
                                      report::AsText(bug, style),
                                      {},
                                      {}};
  const auto add_kernel = [&](const std::string& kernel) {
    if (kernel.empty()) return;
    for (const auto mode : {DemangleMode::kSimple, DemangleMode::kFull, DemangleMode::kNo})
      captured.kernel_names.push_back(Demangle(kernel, mode));
  };
  const auto add_stack = [&](const report::Stack& stack) {
    for (const report::Frame& frame : stack)
      captured.locations.push_back({frame.function, frame.file, frame.line, frame.column});
  };
  add_kernel(bug.kernel);
  for (const report::Site& site : bug.sites) {
    add_kernel(site.kernel);
    add_stack(site.stack);
  }
  if (bug.sites.empty()) add_stack(bug.host_stack);
  return captured;
}

}  // namespace

Peer::Peer(int socket, int process_id, PeerRole role, Run& run, Symbolizer& symbolizer)
    : socket_(socket), process_id_(process_id), role_(role), run_(run), symbolizer_(symbolizer) {}

Peer::~Peer() {
  if (counters_ != nullptr) munmap(counters_, sizeof(*counters_));
  close(socket_);
}

// If the process has died, the next read says so.
void Peer::Reply(const auto& reply) { companion::SendFrame(socket_, Serialize(reply)); }

void Peer::ReportDamage() {
  run_.Add(report::Remark{
      .kind = NoticeKind::kLostRecords,
      .text = Concat("a message from process ", process_id_, " is cut short or damaged")});
}

Peer::State Peer::Receive() {
  if (reader_.Fill(socket_, /*wait=*/false) == companion::FrameReader::Status::kClosed) {
    if (reader_.InMidFrame()) ReportDamage();
    return State::kClosed;
  }
  while (std::optional<std::string> frame = reader_.TakeFrame()) {
    const auto message = TryDeserialize<companion::Message>(std::move(*frame));
    if (!message) {
      ReportDamage();
      return State::kClosed;
    }
    std::visit([this](const auto& content) { Handle(content); }, *message);
  }
  return std::exchange(state_, State::kOpen);
}

void Peer::SendStatus(int status) { Reply(status); }

void Peer::AddTo(report::Summary& summary) const {
  if (role_ == PeerRole::kIgnored) return;
  if (summary.device.empty()) {
    summary.device = device_.device;
    summary.device_name = device_.name;
    summary.device_reason = device_.reason;
  }
  if (rank_) summary.ranks.insert(*rank_);
  if (counters_ == nullptr) return;
  const auto count = [&](Counter counter) { return std::max<int64_t>(0, (*counters_)[counter]); };
  summary.launches += count(Counter::kLaunches);
  summary.filtered_launches += count(Counter::kFilteredLaunches);
  summary.foreign_launches += count(Counter::kForeignLaunches);
  summary.unfinished_launches += count(Counter::kPendingLaunches);
}

report::Stack Peer::Symbolize(const HostStack& addresses, const std::string& kernel) {
  return symbolizer_.Symbolize(addresses, objects_, kernel);
}

report::Site Peer::ToSite(const Access& access, const report::Stack& host_stack) {
  report::Site site{access.type,   access.space, access.size, access.address, access.kernel,
                    access.thread, access.block, access.mask, access.threads, access.call,
                    access.stream, {},           {}};
  report::Stack on_host = Symbolize(access.host_stack, access.kernel);
  if (!site.OnDevice()) {
    site.stack = on_host.empty() ? host_stack : on_host;
    return site;
  }
  site.launched_at = std::move(on_host);
  for (const abi::SourceFrame& frame : access.stack) {
    site.stack.push_back({.function = frame.function,
                          .file = Resolve(symbolizer_.NormalPath(frame.file), host_stack),
                          .line = frame.line,
                          .column = frame.column});
  }
  return site;
}

report::Bug Peer::ToBug(const Finding& finding) {
  report::Bug bug{.kind = finding.kind,
                  .severity = finding.severity,
                  .cause = finding.cause,
                  .count = finding.count,
                  .kernel = finding.kernel,
                  .grid = finding.grid,
                  .block = finding.block,
                  .call = finding.call,
                  .text = finding.text,
                  .host_stack = Symbolize(finding.host_stack, finding.kernel),
                  .process_id = static_cast<uint32_t>(process_id_),
                  .host_thread_id = finding.host_thread_id,
                  .host_thread_name = finding.host_thread_name};
  for (const Access& access : finding.accesses) bug.sites.push_back(ToSite(access, bug.host_stack));
  if (const auto& object = finding.object) {
    bug.object = {object->kind,
                  object->name,
                  object->begin,
                  object->size,
                  object->freed,
                  Symbolize(object->allocated_at),
                  Symbolize(object->freed_at)};
  }
  if (bug.kind == FindingKind::kLeak && bug.object) {
    bug.leaked_bytes = bug.object->size;
    if (bug.host_stack.empty()) bug.host_stack = bug.object->allocated_at;
  }
  if (rank_) bug.ranks.insert(*rank_);
  return bug;
}

Peer::Capture* Peer::NewestCapture() {
  const auto open = std::find_if(captures_.rbegin(), captures_.rend(),
                                 [](const Capture& capture) { return !capture.is_read; });
  return open == captures_.rend() ? nullptr : &*open;
}

void Peer::Deliver(report::Bug bug) {
  if (Capture* capture = NewestCapture()) {
    capture->bugs.Add(std::move(bug));
  } else if (role_ != PeerRole::kIgnored) {
    run_.Add(std::move(bug));
  }
}

void Peer::ReleaseCaptures() {
  for (const Capture& capture : std::exchange(captures_, {})) {
    for (report::Bug& bug : capture.bugs.Bugs()) Deliver(std::move(bug));
  }
}

void Peer::Handle(const companion::Hello& hello) {
  rank_ = hello.rank;
  const int file = reader_.TakeDescriptor();
  void* memory = mmap(nullptr, sizeof(*counters_), PROT_READ, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED) {
    ReportDamage();
  } else {
    counters_ = static_cast<companion::SharedCounters*>(memory);
  }
  Reply(companion::Welcome{run_.options().runtime, role_ == PeerRole::kOwner});
}

void Peer::Handle(const companion::LoadedObjects& loaded) {
  for (const companion::LoadedObject& object : loaded.objects) {
    std::erase(objects_, object);
    objects_.push_back(object);
  }
}

void Peer::Handle(const Finding& finding) {
  report::Bug bug = ToBug(finding);
  if (run_.bug_filter().Admits(bug)) Deliver(std::move(bug));
}

void Peer::Handle(const Notice& notice) {
  report::Remark remark{notice.kind,
                        notice.text,
                        notice.kernel,
                        notice.count,
                        Symbolize(notice.host_stack, notice.kernel),
                        {}};
  for (const Access& place : notice.places)
    remark.places.push_back(ToSite(place, remark.host_stack));
  Capture* capture = NewestCapture();
  if (capture != nullptr && capture->gaps.empty() && FailsRun(remark.kind, run_.options())) {
    capture->gaps = report::AsText(remark, run_.publisher().PlainStyle());
  }
  if (role_ != PeerRole::kIgnored) run_.Add(std::move(remark));
}

void Peer::Handle(const companion::DeviceUsed& device) { device_ = device; }

void Peer::Handle(const companion::IsKernelSelected& request) {
  Reply(run_.kernels().Selects(request.kernel));
}

void Peer::Handle(const companion::BeginCapture& /*request*/) {
  captures_.push_back({.id = next_capture_++});
  Reply(captures_.back().id);
}

void Peer::Handle(const companion::ReadCapture& request) {
  companion::Captured captured;
  // A forked child ends the captures that its parent began, which are not here.
  const auto capture = std::ranges::find(captures_, request.capture, &Capture::id);
  if (capture != captures_.end()) {
    capture->is_read = true;
    captured.gaps = capture->gaps;
    for (const report::Bug& bug : capture->bugs.Bugs())
      captured.findings.push_back(ToCaptured(bug, run_.publisher().PlainStyle()));
  }
  Reply(captured);
}

void Peer::Handle(const companion::CloseCapture& request) {
  const auto capture = std::ranges::find(captures_, request.capture, &Capture::id);
  if (capture != captures_.end()) {
    std::vector<report::Bug> bugs = capture->bugs.Bugs();
    captures_.erase(capture);
    for (size_t i = 0; i < bugs.size(); ++i) {
      const auto verdict =
          i < request.verdicts.size() ? request.verdicts[i] : capture::Verdict::kUnclaimed;
      if (verdict == capture::Verdict::kUnclaimed)
        Deliver(std::move(bugs[i]));
      else if (verdict == capture::Verdict::kReported && role_ != PeerRole::kIgnored)
        run_.Add(std::move(bugs[i]));
    }
    run_.PrintNewBugs();
  }
  Reply(true);
}

void Peer::Handle(const companion::FinishRun& /*request*/) { state_ = State::kWantsStatus; }

}  // namespace devsan
