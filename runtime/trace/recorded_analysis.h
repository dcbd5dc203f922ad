// A LaunchAnalysis that also records its input: each record, with what the program answered about
// it. ReplayedAnalysis gives the same input back.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/analysis/launch_analysis.h"
#include "runtime/trace/recorder.h"

namespace devsan::trace {

class RecordedAnalysis : private ProgramView {
 public:
  // Without a recorder, it is just the analysis.
  RecordedAnalysis(std::shared_ptr<const LaunchFacts> launch, ProgramView& program,
                   Recorder* recorder);

  // As those of LaunchAnalysis.
  bool Add(const abi::Record& record);
  void Finish(const std::function<uint64_t(uint32_t)>& take_tally);
  std::vector<Access> TakeStoppedThreads() { return analysis_.TakeStoppedThreads(); }

 private:
  std::optional<ObjectInfo> FindObject(uint64_t address, bool nearby) override;
  bool IsHostMemory(uint64_t address) override;
  std::string ReadString(uint64_t address) override;
  std::shared_ptr<const LaunchFacts> FindUnordered(const LaunchFacts& launch,
                                                   uint64_t stamp) override;
  void Report(devsan::Finding finding) override;
  void ReportGap(const LaunchFacts& launch, const std::string& reason) override;
  FlagBoard& flag_board() override { return program_.flag_board(); }

  void ReportHeld();

  const std::shared_ptr<const LaunchFacts> launch_;
  ProgramView& program_;
  Recorder* const recorder_;
  const bool is_traced_;  // If not, only its end is recorded.
  LaunchAnalysis analysis_;
  Record stored_;
  // A finding follows its record, so that no killed run reports what its trace lacks.
  std::vector<devsan::Finding> held_;
};

}  // namespace devsan::trace
