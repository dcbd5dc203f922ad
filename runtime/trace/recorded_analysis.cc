#include "runtime/trace/recorded_analysis.h"

#include <utility>

#include "runtime/trace/conversion.h"

namespace devsan::trace {

RecordedAnalysis::RecordedAnalysis(std::shared_ptr<const LaunchFacts> launch, ProgramView& program,
                                   Recorder* recorder)
    : launch_(std::move(launch)),
      program_(program),
      recorder_(recorder),
      is_traced_(recorder != nullptr && (launch_->checks & abi::kTraceAccesses) != 0),
      analysis_(launch_, is_traced_ ? static_cast<ProgramView&>(*this) : program) {}

bool RecordedAnalysis::Add(const abi::Record& record) {
  if (!is_traced_) return analysis_.Add(record);
  if (record.kind == abi::RecordKind::kTracedAccess) {
    const bool is_valid = launch_->IsValid(ActorOf(record));
    if (is_valid) recorder_->AddAccess(*launch_, record);
    return is_valid;
  }
  stored_ = ToTrace(record, *launch_);
  if (!analysis_.Add(record)) return false;
  if (!held_.empty()) stored_.time = recorder_->Now();
  recorder_->AddRecord(stored_);
  ReportHeld();
  return true;
}

void RecordedAnalysis::Finish(const std::function<uint64_t(uint32_t)>& take_tally) {
  if (recorder_ == nullptr) return analysis_.Finish(take_tally);
  LaunchEnd end{.launch_id = launch_->id};
  analysis_.Finish(
      [&](uint32_t index) { return end.tallies.emplace_back(index, take_tally(index)).count; });
  recorder_->EndLaunch(std::move(end));
  ReportHeld();
}

void RecordedAnalysis::ReportHeld() {
  for (devsan::Finding& finding : std::exchange(held_, {})) program_.Report(std::move(finding));
}

std::optional<ObjectInfo> RecordedAnalysis::FindObject(uint64_t address, bool nearby) {
  std::optional<ObjectInfo> info = program_.FindObject(address, nearby);
  if (info) {
    Object& object = stored_.objects.emplace_back(ToTrace(*info));
    object.sought = address;
    object.nearby = nearby;
    object.allocated_at = recorder_->IdOf(info->allocated_at);
    object.freed_at = recorder_->IdOf(info->freed_at);
  }
  return info;
}

bool RecordedAnalysis::IsHostMemory(uint64_t address) {
  return stored_.is_host_memory = program_.IsHostMemory(address);
}

std::string RecordedAnalysis::ReadString(uint64_t address) {
  return stored_.text = program_.ReadString(address);
}

std::shared_ptr<const LaunchFacts> RecordedAnalysis::FindUnordered(const LaunchFacts& launch,
                                                                   uint64_t stamp) {
  std::shared_ptr<const LaunchFacts> other = program_.FindUnordered(launch, stamp);
  if (other) stored_.unordered.push_back(recorder_->Describe(*other));
  return other;
}

void RecordedAnalysis::Report(devsan::Finding finding) {
  finding.from_records = true;
  held_.push_back(std::move(finding));
}

void RecordedAnalysis::ReportGap(const LaunchFacts& launch, const std::string& reason) {
  program_.ReportGap(launch, reason);
}

}  // namespace devsan::trace
