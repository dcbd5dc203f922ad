// sanitizer-run --replay

#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "devsan/trace.h"
#include "findings/vocabulary.h"
#include "launcher/captures.h"
#include "launcher/commands.h"
#include "launcher/naming.h"
#include "launcher/run.h"
#include "reporters/formats/json.h"
#include "reporters/profile/profile.h"
#include "runtime/options/parser.h"
#include "runtime/trace/decoder.h"
#include "runtime/trace/replayed_analysis.h"
#include "support/file.h"
#include "support/text.h"

namespace devsan {
namespace {

std::set<std::string> MergeKeys(const std::vector<std::string>& entries) {
  std::set<std::string> keys;
  for (const std::string& json : entries) {
    if (Result<report::Bug> bug = report::BugFromJson(json)) keys.insert(report::MergeKey(*bug));
  }
  return keys;
}

// Gives a Run what the processes of a recorded run gave theirs.
class Replayer : public trace::Listener {
 public:
  // `options` are the run's own. What they leave open is filled in from the trace, and so is
  // `sources`.
  Replayer(Options& options, Run& run, report::SourceLines& sources)
      : options_(options), run_(run), sources_(sources), summary_{.program = options.replayed} {}

  // Call once the trace has been read. An error means that nothing may be reported.
  Result<report::Summary> Finish(const trace::Totals& totals) {
    if (refusal_) return *refusal_;
    if (totals.outcome == trace::Outcome::kRefused) return Usage(totals.problem);
    for (const auto& [number, process] : processes_) process->captures.Release();

    if (totals.outcome == trace::Outcome::kComplete) {
      // These also count the launches that never started.
      summary_.launches = end_->launches;
      summary_.filtered_launches = end_->filtered_launches;
      summary_.unfinished_launches = end_->unfinished_launches;
    } else {
      const bool is_limited = totals.outcome == trace::Outcome::kLimited;
      run_.Add(report::Remark{
          .kind = is_limited ? NoticeKind::kPartialTrace : NoticeKind::kTruncatedTrace,
          .text = totals.problem + "; what came later is not checked"});
    }
    if (totals.unknown_events != 0) {
      run_.Add(report::Remark{.text = Concat("skipped ", Plural(totals.unknown_events, "event"),
                                             " from a newer devsan, which no finding depends on")});
    }
    if (end_) {
      // An older trace has only the events, and they may be all the work that it shows.
      if (end_->launches + end_->copies != 0) summary_.copies = end_->copies;
      summary_.architectures = {end_->architectures.begin(), end_->architectures.end()};
      summary_.other_architectures = {end_->other_architectures.begin(),
                                      end_->other_architectures.end()};
      summary_.trusted_operations = end_->trusted_operations;
      summary_.foreign_launches = end_->foreign_launches;
      summary_.program_status = static_cast<int>(end_->program_status);
      summary_.program_signal = static_cast<int>(end_->program_signal);
    }
    summary_.filtered_launches += narrowed_;
    summary_.tools = options_.runtime.checks;
    summary_.leak_check = options_.runtime.leak_check;
    return summary_;
  }

  void OnEnd(const trace::End& end) override { end_ = end; }

  void OnRecording(const trace::Recording& recording) override {
    RuntimeOptions& runtime = options_.runtime;
    if ((runtime.checks & abi::kExactRaces) != 0 && !recording.exact) {
      refusal_ = Usage(options_.replayed,
                       " was recorded without --exact, so it lacks what the reference detector "
                       "needs; record it again with --exact, or leave that out");
      return Stop();
    }
    if (!options_.has_leak_check) runtime.leak_check = recording.leak_check;
    if (!options_.has_tool) {
      const abi::Checks checks = ToolsNamed(recording.tools);
      if (checks != abi::kNoChecks) runtime.checks = checks;
    }
    if (!recording.command.empty()) summary_.program = recording.command.front();
  }

  void OnProcess(const trace::Process& process) override {
    Naming& naming = ProcessOf(process).naming;
    naming.process_id = process.id;
    naming.rank = process.rank;
    if (process.rank) summary_.ranks.insert(*process.rank);
  }

  void OnDevice(const trace::Device& device) override {
    ProcessOf(device).naming.uses_hip = device.architecture.starts_with("gfx");
    if (!summary_.device.empty()) return;
    summary_.device = device.kind;
    summary_.device_name = device.name;
    summary_.device_reason = device.reason;
  }

  void OnStack(const trace::Stack& stack) override {
    ProcessOf(stack).stacks[stack.id] = report::ToStack(stack);
  }

  void OnLaunch(const trace::Launch& launch) override {
    Process& process = ProcessOf(launch);
    process.Count(launch);
    if (launch.filtered) process.left_out.insert(launch.id);
    ++summary_.launches;
    ++summary_.unfinished_launches;
    summary_.filtered_launches += launch.filtered;
    narrowed_ += !launch.filtered && !process.IsSelected(launch);
  }

  void OnTransfer(const trace::Transfer& /*transfer*/) override { ++summary_.copies; }

  void OnRecord(const trace::Record& record) override { ProcessOf(record).analysis.Add(record); }

  void OnLaunchEnd(const trace::LaunchEnd& end) override {
    --summary_.unfinished_launches;
    Process& process = ProcessOf(end);
    process.analysis.Finish(end);
    process.left_out.erase(end.launch_id);
  }

  void OnFinding(const trace::Finding& finding) override {
    if (finding.from_records) return;
    Result<report::Bug> bug = report::BugFromJson(finding.json);
    if (!bug) return ReportUnreadable(finding, bug.error());
    Process& process = ProcessOf(finding);
    const auto is_in_range = [&](uint32_t launch) { return process.IsInRange(launch); };
    const auto is_selected = [&](const report::Site& site) {
      return !site.OnDevice() || SelectsKernel(site.kernel);
    };
    // What the run reported of a launch that it left out, no filter hides.
    const auto was_left_out = [&](uint32_t launch) { return process.left_out.contains(launch); };
    if (std::ranges::any_of(finding.launches, was_left_out) ||
        (std::ranges::all_of(finding.launches, is_in_range) &&
         std::ranges::all_of(bug->sites, is_selected))) {
      process.captures.Offer(std::move(*bug));
    }
  }

  void OnNotice(const trace::Notice& notice) override {
    if (notice.from_records) return;
    Result<report::Remark> remark = report::RemarkFromJson(notice.json);
    if (!remark) return ReportUnreadable(notice, remark.error());
    run_.Add(std::move(*remark));
  }

  void OnSourceLine(const trace::SourceLine& line) override {
    sources_[{line.file, line.line}] = line.text;
  }

  void OnCaptureBegin(const trace::CaptureBegin& begin) override {
    ProcessOf(begin).captures.Begin(begin.id);
  }

  void OnCaptureEnd(const trace::CaptureEnd& end) override {
    const std::set<std::string> expected = MergeKeys(end.expected);
    const std::set<std::string> reported = MergeKeys(end.reported);
    ProcessOf(end).captures.Close(end.id, [&](const report::Bug& bug) {
      const std::string key = report::MergeKey(bug);
      if (expected.contains(key)) return capture::Verdict::kExpected;
      return reported.contains(key) ? capture::Verdict::kReported : capture::Verdict::kUnclaimed;
    });
  }

 private:
  class Process : public trace::ReplayedAnalysis::Client {
   public:
    explicit Process(Replayer& replayer)
        : naming{.stack =
                     [this](const HostStack& ids, const std::string& /*kernel*/) {
                       return ids.empty() ? report::Stack() : stacks[ids.front()];
                     },
                 .place = std::identity()},
          captures(replayer.run_, /*reports=*/true),
          analysis(replayer.options_.runtime.checks & abi::kAllChecks, *this),
          replayer_(replayer) {}

    // Applies --launch-skip and --launch-count. Ids rise, so those that pass form one range.
    void Count(const trace::Launch& launch) {
      if (launch.filtered || !replayer_.SelectsKernel(launch.kernel->name)) return;
      const RuntimeOptions& options = replayer_.options_.runtime;
      const uint64_t index = matching_launches_++;
      if (!options.IsInLaunchRange(index)) return;
      if (index == options.launch_skip) first_ = launch.id;
      last_ = launch.id;
    }
    bool IsInRange(uint32_t launch) const { return first_ <= launch && launch <= last_; }

    bool IsSelected(const trace::Launch& launch) override {
      return !launch.filtered && IsInRange(launch.id) &&
             replayer_.SelectsKernel(launch.kernel->name);
    }
    void Report(const Finding& finding) override { captures.Offer(naming.ToBug(finding)); }
    void Report(const Notice& notice) override { replayer_.run_.Add(naming.ToRemark(notice)); }

    std::map<uint64_t, report::Stack> stacks;
    std::set<uint32_t> left_out;  // By the run's own filters, and still under way.
    Naming naming;
    Captures captures;
    trace::ReplayedAnalysis analysis;

   private:
    Replayer& replayer_;
    uint64_t matching_launches_ = 0;
    uint32_t first_ = 1;
    uint32_t last_ = 0;
  };

  Process& ProcessOf(const trace::Event& event) {
    std::unique_ptr<Process>& process = processes_[event.process];
    if (!process) process = std::make_unique<Process>(*this);
    return *process;
  }

  bool SelectsKernel(const std::string& kernel) {
    if (!options_.runtime.filters_kernels) return true;
    const auto [entry, is_new] = selected_kernels_.try_emplace(kernel);
    if (is_new) entry->second = run_.kernels().Selects(kernel);
    return entry->second;
  }

  void ReportUnreadable(const trace::Verdict& verdict, const Error& error) {
    run_.Add(report::Remark{
        .kind = NoticeKind::kLostRecords,
        .text = Concat("this version cannot read the trace's ", verdict.kind, " (", error.message,
                       "), which says: ", verdict.message, "; use a newer devsan")});
  }

  Options& options_;
  Run& run_;
  report::SourceLines& sources_;
  Failure refusal_;
  std::map<uint32_t, std::unique_ptr<Process>> processes_;
  std::map<std::string, bool> selected_kernels_;
  report::Summary summary_;  // As counted from the events.
  uint64_t narrowed_ = 0;    // Launches that were recorded, and that the filters now leave out.
  std::optional<trace::End> end_;
};

// One line on a terminal, once the work has proved to be long.
class ProgressLine : public trace::Listener {
 public:
  void OnProgress(uint64_t bytes, uint64_t total_bytes) override {
    constexpr std::chrono::milliseconds kPeriod(100);
    if (!is_terminal_ || Run::Clock::now() < next_) return;
    next_ = Run::Clock::now() + kPeriod;
    is_shown_ = true;
    // The cursor goes back, so that a report which comes meanwhile overwrites it.
    WriteAll(STDERR_FILENO, Concat("\033[Kdevsan: replaying, ",
                                   total_bytes < bytes ? Concat(bytes >> 20, " MiB")
                                                       : Concat(100 * bytes / total_bytes, '%'),
                                   '\r'));
  }

  void Erase() const {
    if (is_shown_) WriteAll(STDERR_FILENO, "\033[K");
  }

 private:
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  Run::Clock::time_point next_ = Run::Clock::now() + std::chrono::milliseconds(250);
  bool is_shown_ = false;
};

}  // namespace

int ReplayTrace(Options options) {
  signal(SIGXFSZ, SIG_IGN);
  const auto sources = std::make_shared<report::SourceLines>();
  options.style.sources = sources;
  Result<Run> run = Run::Create(options, getpid());
  if (!run) return Complain(run.error().message);

  // The timeline must see an event before the finding that follows from it.
  std::vector<trace::Listener*> listeners = run->publisher().Listeners();
  Replayer replayer(options, *run, *sources);
  ProgressLine progress;
  listeners.insert(listeners.end(), {&replayer, &progress});
  const trace::Totals totals = options.replayed == "-"
                                   ? trace::Read(stdin, "standard input", listeners)
                                   : trace::Read(options.replayed, listeners);
  progress.Erase();
  Result<report::Summary> summary = replayer.Finish(totals);
  if (!summary) return Complain(summary.error().message);
  return run->Finish(std::move(*summary));
}

}  // namespace devsan
