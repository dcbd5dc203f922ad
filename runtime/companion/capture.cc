// The entry points of devsan/capture.h.

#include "devsan/capture.h"

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "findings/vocabulary.h"
#include "runtime/companion/client.h"
#include "runtime/companion/connection.h"
#include "runtime/companion/protocol.h"

namespace devsan::companion {
namespace {

std::atomic<const std::function<void()>*> wait_for_devices{nullptr};

void WaitForDevices() {
  if (const auto* wait = wait_for_devices.load()) (*wait)();
}

struct Locations {
  explicit Locations(const std::vector<SourceFrame>& frames) {
    for (const SourceFrame& frame : frames) all.push_back({frame.file.c_str(), frame.line});
  }
  capture::Stack View() const { return {all.data(), all.size()}; }

  std::vector<capture::Location> all;
};

capture::Verdict Visit(const CapturedFinding& finding, const capture::Visitor& visitor) {
  std::vector<const char*> names;
  names.reserve(finding.kernel_names.size());
  for (const std::string& name : finding.kernel_names) names.push_back(name.c_str());
  const Locations sites(finding.locations);
  const Locations host(finding.host_stack);
  const Locations allocation(finding.allocated_at);
  const Locations release(finding.freed_at);
  const capture::Finding view{finding.kind.c_str(), finding.is_error, finding.count,
                              finding.text.c_str(), names.data(),     names.size(),
                              sites.all.data(),     sites.all.size(), host.View(),
                              allocation.View(),    release.View()};
  return visitor.on_finding(visitor.context, &view);
}

std::vector<capture::Verdict> Visit(const Captured& captured, const capture::Visitor& visitor) {
  std::vector<capture::Verdict> verdicts;
  verdicts.reserve(captured.findings.size());
  for (const CapturedFinding& finding : captured.findings) {
    verdicts.push_back(Visit(finding, visitor));
  }
  if (!captured.gaps.empty()) visitor.on_gap(visitor.context, captured.gaps.c_str());
  return verdicts;
}

}  // namespace

// Never freed: another thread may still be in an earlier one.
void SetWaitForDevices(std::function<void()> wait) {
  wait_for_devices = new std::function<void()>(std::move(wait));
}

extern "C" [[gnu::visibility("default")]] uint64_t devsan_begin_capture_v1() {
  WaitForDevices();
  return Connection::Get().Ask(BeginCapture{});
}

extern "C" [[gnu::visibility("default")]] void devsan_end_capture_v1(
    uint64_t capture, const capture::Visitor* visitor) {
  WaitForDevices();
  Connection& connection = Connection::Get();
  connection.Ask(CloseCapture{capture, Visit(connection.Ask(ReadCapture{capture}), *visitor)});
}

extern "C" [[gnu::visibility("default")]] void devsan_peek_at_findings_v1(
    const capture::Visitor* visitor) {
  WaitForDevices();
  Visit(Connection::Get().Ask(PeekAtFindings{}), *visitor);
}

extern "C" [[gnu::visibility("default")]] const char* devsan_kind_name_v1(uint8_t index) {
  const std::string_view name = NameOf(static_cast<FindingKind>(index));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole literal.
  return name.empty() ? nullptr : name.data();
}

}  // namespace devsan::companion
