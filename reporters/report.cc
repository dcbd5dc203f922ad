#include "reporters/report.h"

#include <algorithm>

namespace devsan::report {

uint64_t Report::Errors() const { return std::ranges::count_if(bugs, &Bug::IsError); }

uint64_t Report::CountOf(NoticeKind kind) const {
  uint64_t count = 0;
  for (const Remark& remark : remarks) count += remark.kind == kind ? remark.count : 0;
  return count;
}

uint64_t Report::UncheckedLaunches() const {
  const uint64_t count = CountOf(NoticeKind::kUnsupportedLaunch) +
                         CountOf(NoticeKind::kUncheckedLaunch) +
                         CountOf(NoticeKind::kKernelTimeout);
  // One launch may go unchecked for several reasons.
  return summary.launches == 0 ? count : std::min(count, summary.launches);
}

uint64_t Report::CheckedLaunches() const {
  const uint64_t left_out =
      UncheckedLaunches() + summary.filtered_launches + summary.unfinished_launches;
  return summary.launches - std::min(summary.launches, left_out);
}

uint64_t Report::Suppressed() const {
  uint64_t count = 0;
  for (const SuppressionUse& use : summary.suppressions) count += use.count;
  return count;
}

bool Report::HasGaps() const { return std::ranges::any_of(remarks, &Remark::IsGap); }

}  // namespace devsan::report
