#include "runtime/companion/client.h"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "runtime/companion/connection.h"
#include "runtime/companion/protocol.h"

namespace devsan::companion {
namespace {

// Names are matched in the companion, which can demangle them.
class LaunchFilter {
 public:
  bool Admits(const std::string& kernel, const RuntimeOptions& options) {
    const std::scoped_lock lock(mutex_);
    if (options.filters_kernels) {
      const auto [entry, is_new] = selected_.try_emplace(kernel);
      if (is_new) entry->second = Connection::Get().Ask(IsKernelSelected{kernel});
      if (!entry->second) return false;
    }
    return options.IsInLaunchRange(matching_launches_++);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, bool> selected_;
  uint64_t matching_launches_ = 0;
};

}  // namespace

const RuntimeOptions& Options() { return Connection::Get().Options(); }

void Report(const Finding& finding) { Connection::Get().Send(finding); }

void Report(const Notice& notice) { Connection::Get().Send(notice); }

void ReportDevice(const std::string& device, const std::string& name, const std::string& reason,
                  bool for_hip) {
  Connection::Get().Send(DeviceUsed{device, name, reason, for_hip});
}

bool SendEvents(std::string bytes, bool is_first) {
  return Connection::Get().Ask(Events{std::move(bytes), is_first});
}

void Count(Counter counter, int64_t amount) {
  Connection::Get().Counters()[counter].fetch_add(amount, std::memory_order_relaxed);
}

bool ShouldCheckLaunch(const std::string& kernel) {
  const RuntimeOptions& options = Options();
  if (!options.filters_kernels && options.launch_skip == 0 && options.launch_count == 0) {
    return true;
  }
  static auto* const filter = new LaunchFilter;
  if (filter->Admits(kernel, options)) return true;
  Count(Counter::kFilteredLaunches);
  return false;
}

void FinishProcess() {
  Connection& connection = Connection::Get();
  if (!connection.OwnsRun()) return;
  std::fflush(nullptr);
  const int status = connection.Ask(FinishRun{});
  if (status != 0) _exit(status);
}

}  // namespace devsan::companion
