#include "runtime/calls/framework_kernels.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace devsan::calls {
namespace {

struct Prefixes {
  std::mutex mutex;
  std::set<std::string> all;
};

Prefixes& ThePrefixes() {
  static auto& prefixes = *new Prefixes;
  return prefixes;
}

}  // namespace

void AddFrameworkKernels(const std::string& prefix) {
  const std::scoped_lock lock(ThePrefixes().mutex);
  ThePrefixes().all.insert(prefix);
}

bool IsFrameworksOwnWarning(const Finding& finding) {
  if (finding.kind != FindingKind::kDataRace || finding.severity != Severity::kWarning)
    return false;
  const std::scoped_lock lock(ThePrefixes().mutex);
  return std::ranges::any_of(ThePrefixes().all, [&](const std::string& prefix) {
    return finding.kernel.starts_with(prefix);
  });
}

}  // namespace devsan::calls
