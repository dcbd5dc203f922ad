#include "reporters/wording/summary.h"

#include <cstring>
#include <string_view>
#include <utility>

#include "reporters/wording/phrases.h"
#include "support/text.h"

namespace devsan::report {
namespace {

std::string Coverage(const Report& report) {
  const Summary& summary = report.summary;
  if (summary.device.empty()) return "the program used no device";
  const uint64_t checked = report.CheckedLaunches();
  std::string text = Concat("checked ", checked == summary.launches ? "" : Concat(checked, " of "),
                            Plural(summary.launches, "launch"), " on ", summary.device);
  if (!summary.device_name.empty()) Append(text, " (", summary.device_name, ')');
  if (!summary.ranks.empty()) Append(text, ", ", RankList(summary.ranks));
  if (!summary.device_reason.empty()) Append(text, ", because ", summary.device_reason);
  return text;
}

// Nothing if the device's name says it all.
std::string CodeThatRan(const Summary& summary) {
  const std::string run = Join(summary.architectures, ", ");
  const std::string others = Join(summary.other_architectures, ", ");
  if (run.empty() || (others.empty() && summary.device_name.ends_with(run))) return "";
  return Concat("ran the code for ", run, others.empty() ? "" : ", and not that for ", others);
}

}  // namespace

std::string SummaryHeadline(const Report& report) {
  return Concat(Plural(report.Errors(), "error"), ", ", Plural(report.Warnings(), "warning"),
                report.HasGaps() ? ", but the check is incomplete" : "");
}

std::vector<std::string> SummaryDetails(const Report& report) {
  const Summary& summary = report.summary;
  std::vector<std::string> lines = {Coverage(report)};
  if (std::string code = CodeThatRan(summary); !code.empty()) lines.push_back(std::move(code));
  const auto count = [&](uint64_t number, std::string_view noun, std::string_view rest) {
    if (number != 0) lines.push_back(Concat(Plural(number, noun), ' ', rest));
  };
  if (summary.trusted_operations != 0) {
    lines.push_back(Concat("checked the operands of ",
                           Plural(summary.trusted_operations, "library call"),
                           summary.trusted_operations == 1 ? " or operator" : " or operators"));
  }
  count(report.UncheckedLaunches(), "launch", "could not be checked");
  count(report.CountOf(NoticeKind::kUnsupportedCall), "call", "could not be carried out");
  count(report.CountOf(NoticeKind::kLostRecords), "record", "lost");
  count(report.CountOf(NoticeKind::kToolFailure), "failure", "of devsan itself");
  count(summary.unfinished_launches, "launch", "had not finished when the program ended");
  count(summary.filtered_launches, "launch",
        summary.filtered_launches == summary.launches
            ? "left out by the filters, so NO KERNEL WAS CHECKED"
            : "left out by the filters");
  count(summary.foreign_launches, "launch", "of closed libraries ran unchecked");
  count(report.Suppressed(), "finding", "suppressed");
  for (const SuppressionUse& use : summary.suppressions) {
    if (use.count == 0)
      lines.push_back(Concat("unused suppression ", use.rule, " (", use.origin, ')'));
  }
  if (summary.program_signal != 0) {
    lines.push_back(Concat("the program was ended by signal ", summary.program_signal, " (",
                           strsignal(summary.program_signal), ')'));
  } else if (summary.program_status != 0) {
    lines.push_back(Concat("the program exited with status ", summary.program_status));
  }
  return lines;
}

}  // namespace devsan::report
