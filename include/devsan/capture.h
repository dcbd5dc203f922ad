// The binary interface through which devsan/finding.h asks the runtime for findings.
//
// libdevsan.so exports these functions. Look them up with dlsym: in a program that is not being
// checked, they are missing.
#ifndef DEVSAN_CAPTURE_H_
#define DEVSAN_CAPTURE_H_

#include <cstddef>
#include <cstdint>

namespace devsan::capture {

struct Location {
  const char* file;
  std::uint32_t line;
};

struct Stack {
  const Location* frames;  // Innermost first.
  std::size_t size;
};

// The pointers hold only during the call that passes them.
struct Finding {
  const char* kind;  // As in the JSON report.
  bool is_error;
  std::uint64_t count;
  const char* report;
  const char* const* kernel_names;  // Simple, full and mangled, for each kernel that takes part.
  std::size_t kernel_name_count;
  const Location* locations;  // Every frame of every site that takes part.
  std::size_t location_count;
  // Release 0.1 lacks these.
  Stack host_stack;  // The launch, or the call that was itself at fault.
  Stack allocated_at;
  Stack freed_at;
};

enum class Verdict : std::uint8_t {
  kUnclaimed,  // Goes on to the enclosing capture, or to the run.
  kExpected,   // Is dropped, and does not fail the run.
  kReported,   // Has failed a test. It goes to the run, past any enclosing capture.
};

struct Visitor {
  void* context;
  Verdict (*on_finding)(void* context, const Finding* finding);
  // Called if some of the device work could not be checked.
  void (*on_gap)(void* context, const char* report);
};

}  // namespace devsan::capture

// Each first waits for all device work. Captures nest, and the newest takes the process's findings.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::uint64_t devsan_begin_capture_v1();
extern "C" void devsan_end_capture_v1(std::uint64_t capture,
                                      const devsan::capture::Visitor* visitor);
// Shows what the newest capture has taken so far, or without one, all that the process has found
// and not expected. It changes nothing, and ignores the verdicts. Release 0.1 lacks it and the
// next.
extern "C" void devsan_peek_at_findings_v1(const devsan::capture::Visitor* visitor);
// Lists the kinds of finding, and gives null past the last. It does not wait.
extern "C" const char* devsan_kind_name_v1(std::uint8_t index);
// NOLINTEND(readability-identifier-naming)

#endif  // DEVSAN_CAPTURE_H_
