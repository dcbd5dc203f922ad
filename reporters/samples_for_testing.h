// Bugs for tests to vary.
#pragma once

#include <cstdint>
#include <string>

#include "reporters/report.h"

namespace devsan::report {

inline constexpr char kScale[] = "_ZN3ops5scaleEPfi";

inline Frame HostFrame(const std::string& function, uint32_t line) {
  return {function, "/src/app.cu", line, 3, "/bin/app", 0x1000 + line};
}

inline Site SiteAt(AccessType type, uint32_t line, uint32_t column = 10) {
  return {.type = type,
          .size = 4,
          .address = 0x7000fa0,
          .kernel = kScale,
          .thread = {232, 0, 0},
          .block = {3, 0, 0},
          .stack = {{.function = kScale, .file = "/src/app.cu", .line = line, .column = column}}};
}

inline Bug Overrun(uint32_t line = 7) {
  return {.kernel = kScale,
          .grid = {4, 1, 1},
          .block = {256, 1, 1},
          .sites = {SiteAt(AccessType::kWrite, line)},
          .object = Object{.name = "cudaMalloc",
                           .begin = 0x7000000,
                           .size = 4000,
                           .allocated_at = {HostFrame("main", 19)}},
          .host_stack = {HostFrame("main", 21)}};
}

inline Bug Race(const Site& first, const Site& second, Severity severity = Severity::kError) {
  Bug bug = Overrun();
  bug.kind = FindingKind::kDataRace;
  bug.severity = severity;
  bug.cause = severity == Severity::kError ? Cause::kMissingBarrier : Cause::kSameValue;
  bug.sites = {first, second};
  bug.object.reset();
  return bug;
}

inline Bug FailedCall(const std::string& call, const std::string& text) {
  return {.kind = FindingKind::kApiError,
          .severity = Severity::kWarning,
          .call = call,
          .text = text,
          .host_stack = {HostFrame("_Z5setupi", 12), HostFrame("main", 30)}};
}

}  // namespace devsan::report
