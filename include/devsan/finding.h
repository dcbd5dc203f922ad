// Findings as a test sees them, and a scope that collects them. devsan/gtest.h builds on this, and
// other test frameworks can too.
#ifndef DEVSAN_FINDING_H_
#define DEVSAN_FINDING_H_

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "capture.h"
#include "kind.h"

namespace devsan {

struct DeviceFinding {
  struct Location {
    std::string file;
    int line;
  };

  explicit DeviceFinding(const capture::Finding& raw)
      : is_error(raw.is_error),
        count(raw.count),
        report(raw.report),
        kernel_names(raw.kernel_names, raw.kernel_names + raw.kernel_name_count) {
    while (kind != Kind::kOther && std::strcmp(NameOf(kind), raw.kind) != 0) {
      kind = static_cast<Kind>(static_cast<int>(kind) + 1);
    }
    for (std::size_t i = 0; i < raw.location_count; ++i) {
      locations.push_back({raw.locations[i].file, static_cast<int>(raw.locations[i].line)});
    }
  }

  Kind kind{};
  bool is_error;
  std::uint64_t count;
  std::string report;  // As the text report shows it.
  // Simple, full and mangled, for each kernel that takes part.
  std::vector<std::string> kernel_names;
  std::vector<Location> locations;  // Every frame of every site that takes part.
};

inline std::ostream& operator<<(std::ostream& out, Kind kind) { return out << NameOf(kind); }
inline std::ostream& operator<<(std::ostream& out, const DeviceFinding& finding) {
  return out << finding.report;
}

// Collects the findings of the whole process, from when earlier device work has ended.
class Capture {
 public:
  using Judge = std::function<capture::Verdict(const DeviceFinding&)>;

  Capture() {
    const auto begin = reinterpret_cast<decltype(&devsan_begin_capture_v1)>(
        dlsym(RTLD_DEFAULT, "devsan_begin_capture_v1"));
    if (begin == nullptr) return;
    end_ = reinterpret_cast<decltype(end_)>(dlsym(RTLD_DEFAULT, "devsan_end_capture_v1"));
    id_ = begin();
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() {
    if (end_ != nullptr) End([](const DeviceFinding&) { return capture::Verdict::kUnclaimed; });
  }

  // Call at most once. Waits for all device work and shows `judge` each finding. Returns what could
  // not be checked, which is empty if all was.
  std::string End(const Judge& judge) {
    if (end_ == nullptr) {
      return "devsan is not checking this program. Run it under sanitizer-run, or build it with "
             "sanitizer-cc and -fsanitize-device=memory.\n";
    }
    Visit visit{&judge, ""};
    const capture::Visitor visitor = {&visit, OnFinding, OnGap};
    const auto end = end_;
    end_ = nullptr;
    end(id_, &visitor);
    return visit.gaps;
  }

 private:
  struct Visit {
    const Judge* judge;
    std::string gaps;
  };

  static capture::Verdict OnFinding(void* visit, const capture::Finding* finding) {
    return (*static_cast<Visit*>(visit)->judge)(DeviceFinding(*finding));
  }
  static void OnGap(void* visit, const char* report) { static_cast<Visit*>(visit)->gaps += report; }

  decltype(&devsan_end_capture_v1) end_ = nullptr;
  std::uint64_t id_ = 0;
};

}  // namespace devsan

#endif  // DEVSAN_FINDING_H_
