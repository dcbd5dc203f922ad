// Sends a run's findings to the text report as they come, and to the report files at the end.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reporters/report.h"
#include "runtime/options/options.h"
#include "runtime/support/result.h"

namespace devsan {

// On standard error, whatever the options say. Returns `status`.
int Complain(std::string_view message, int status = kIncompleteStatus);

class Publisher {
 public:
  // Fails unless every output can be written. `process_id` is what %p stands for.
  static Result<Publisher> Create(const Options& options, int process_id);

  void Print(const report::Bug& bug);
  void Print(const report::Remark& remark);
  // Sets the report's exit status, writes the files and prints the summary.
  void Finish(report::Report& report, bool list_bugs);

  // Without colour, for a test's failure message.
  const report::Style& PlainStyle() const { return plain_style_; }
  bool UsesInheritedStream() const;

 private:
  explicit Publisher(const Options& options) : options_(options) {}

  Failure PrepareOutputs(int process_id);
  void ChooseStyle();
  void Write(std::string_view text);
  Failure WriteFiles(const report::Report& report) const;

  const Options& options_;
  OutputPaths paths_;
  int log_ = 2;
  Failure log_failure_;
  TextFormat format_ = TextFormat::kText;
  report::Style style_;
  report::Style plain_style_;
  uint64_t printed_bugs_ = 0;
  bool started_ = false;
};

}  // namespace devsan
