#include "launcher/relay.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "findings/vocabulary.h"
#include "launcher/processes/proc_files.h"
#include "reporters/formats/json.h"
#include "reporters/stacks.h"
#include "reporters/wording/explanation.h"
#include "reporters/wording/source.h"
#include "runtime/trace/recorder.h"
#include "support/text.h"
#include "support/version.h"

namespace devsan {
namespace {

// With this much, the first event fits the smallest trace.
constexpr size_t kMaxCommandSize = 2048;
constexpr size_t kMaxSourceLineSize = 4096;

trace::Recording Describe(const RuntimeOptions& options, const std::vector<std::string>& command) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  trace::Recording recording{.version = Concat(kVersion),
                             .host = host.data(),
                             .date = static_cast<uint64_t>(std::time(nullptr)),
                             .tools = ToolNames(options.checks),
                             .leak_check = options.leak_check,
                             .exact = (options.checks & abi::kExactRaces) != 0};
  size_t size = 0;
  for (const std::string& word : command) {
    size += word.size() + 3;
    recording.command.push_back(size <= kMaxCommandSize ? word : "...");
    if (size > kMaxCommandSize) break;
  }
  return recording;
}

template <typename Entry>
trace::Verdict VerdictOf(uint32_t process, const Entry& entry, bool from_records) {
  return {{process},   Concat(NameOf(entry.kind)), report::Message(report::Explain(entry, {})),
          entry.count, report::AsJson(entry),      from_records};
}

}  // namespace

Relay::Relay(Run& run, const std::vector<std::string>& command)
    : run_(run), origin_(trace::TimeSince(0)) {
  const Publisher& publisher = run.publisher();
  if (!publisher.paths().trace.empty())
    file_.emplace(publisher.paths().trace, run.options().recording_limits);
  if (!publisher.Listeners().empty()) decoder_.emplace(publisher.Listeners());
  if (file_ || decoder_) Add(Describe(run.options().runtime, command));
}

uint64_t Relay::Now() const { return trace::TimeSince(origin_); }

uint32_t Relay::ProcessOf(const Naming& process) {
  if (!file_ && !decoder_) return 0;
  uint32_t& number = processes_[process.process_id].number;
  if (number == 0) {
    number = ++process_count_;
    Add(trace::Process{{number}, process.process_id, ProgramOf(process.process_id), process.rank});
  }
  return number;
}

RuntimeOptions Relay::OptionsForProcess() const {
  RuntimeOptions options = run_.options().runtime;
  options.time_origin = origin_;
  if (file_ || !run_.publisher().paths().html.empty()) options.checks |= abi::kLocateFaults;
  if (file_) {
    options.reported = options.checks & abi::kAllChecks;
    options.checks |= abi::kAllChecks | abi::kTraceAccesses;
    options.leak_check = true;
  }
  return options;
}

bool Relay::Pass(const trace::RawEvent& event) {
  if (file_) file_->Add(event);
  // No report needs these, and they are most of a trace.
  if (!decoder_ || event.Is<trace::Accesses>() || event.Is<trace::Record>()) return true;
  return decoder_->Take(event) == nullptr;
}

// A trace must make sense without the program's files.
bool Relay::PassNamed(const trace::RawEvent& event, const Naming& process) {
  if (trace::ReturnAddresses raw; event.Is<trace::ReturnAddresses>() && Parse(event, raw)) {
    trace::Stack stack{{raw.process}, raw.id, {}};
    for (const report::Frame& frame : process.stack(raw.addresses, raw.kernel)) {
      stack.frames.push_back(
          {frame.function, frame.file, frame.line, frame.column, frame.module, frame.offset});
    }
    Add(std::move(stack));
    return true;
  }
  if (trace::Kernel kernel; event.Is<trace::Kernel>() && Parse(event, kernel)) {
    const std::vector<std::string> given = kernel.names;
    for (trace::Site& site : kernel.sites) {
      for (trace::Place& place : site.stack) {
        if (place.file >= given.size()) continue;
        SourceFrame named = process.place({"", given[place.file], place.line, place.column});
        kernel.names[place.file] = std::move(named.file);
        place.line = named.line;
        place.column = named.column;
      }
    }
    Add(std::move(kernel));
    return true;
  }
  return Pass(event);
}

bool Relay::Add(const companion::Events& events, const Naming& process) {
  // After an exec, or where an id is used again, the numbers of stacks and launches start anew.
  if (events.is_first && processes_[process.process_id].has_sent)
    processes_.erase(process.process_id);
  const uint32_t number = ProcessOf(process);
  processes_[process.process_id].has_sent = true;
  bool is_whole = true;
  for (std::string_view rest = events.bytes; !rest.empty();) {
    std::optional<trace::RawEvent> event = trace::TakeEvent(rest);
    if (!event) return false;
    event->process = number;
    is_whole &= PassNamed(*event, process);
  }
  return is_whole;
}

void Relay::KeepSource(const report::Stack& stack) {
  const report::Frame* frame = report::BlamedFrame(stack);
  if (frame == nullptr || !frame->HasLine()) return;
  const uint32_t first = frame->line - std::min(frame->line, report::kSourceContext);
  for (uint32_t line = first; line - first <= 2 * report::kSourceContext; ++line) {
    if (!kept_lines_.emplace(frame->file, line).second) continue;
    if (const std::optional<std::string> text = report::ReadRawLine(frame->file, line))
      Add(trace::SourceLine{{}, frame->file, line, text->substr(0, kMaxSourceLineSize)});
  }
}

void Relay::Add(uint32_t process, const Finding& finding, const report::Bug& bug) {
  if (!file_) return Add(trace::Finding());  // The timeline needs its time.
  KeepSource(bug.host_stack);
  for (const report::Site& site : bug.sites) {
    KeepSource(site.stack);
    KeepSource(site.launched_at);
  }
  if (bug.object) {
    KeepSource(bug.object->allocated_at);
    KeepSource(bug.object->freed_at);
  }
  trace::Finding event{VerdictOf(process, bug, finding.from_records), bug.IsError(), {}};
  for (const Access& access : finding.accesses) {
    if (access.launch != 0 && std::ranges::count(event.launches, access.launch) == 0)
      event.launches.push_back(access.launch);
  }
  Add(std::move(event));
}

void Relay::Add(uint32_t process, const report::Remark& remark, bool from_records) {
  if (!file_) return;
  KeepSource(remark.host_stack);
  for (const report::Site& place : remark.places) KeepSource(place.stack);
  Add(trace::Notice{VerdictOf(process, remark, from_records)});
}

void Relay::Announce(report::Remark remark) {
  Add(0, remark, /*from_records=*/false);
  run_.Add(std::move(remark));
}

std::optional<Run::Clock::time_point> Relay::FlushIsDue() const {
  return file_ ? file_->FlushIsDue() : std::nullopt;
}

void Relay::TellRemarks() {
  for (report::Remark& remark : file_->TakeRemarks()) run_.Add(std::move(remark));
}

void Relay::FlushIfDue() {
  if (!file_) return;
  if (const auto due = FlushIsDue(); due && *due <= Run::Clock::now()) file_->Flush();
  TellRemarks();
}

void Relay::Finish(const report::Summary& summary) {
  if (!file_) return;
  file_->Finish({{.time = Now()},
                 "",
                 summary.launches,
                 summary.filtered_launches,
                 summary.foreign_launches,
                 summary.unfinished_launches,
                 static_cast<uint32_t>(summary.program_status),
                 static_cast<uint32_t>(summary.program_signal),
                 summary.copies,
                 {summary.architectures.begin(), summary.architectures.end()},
                 {summary.other_architectures.begin(), summary.other_architectures.end()},
                 summary.trusted_operations});
  TellRemarks();
}

}  // namespace devsan
