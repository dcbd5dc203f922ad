// What a checked process and its companion say to each other.
//
// Each process has one stream socket to the companion's abstract Unix address, so no file is left
// behind. A frame is a 32-bit size and a serialised Message. The first Message is a Hello, and its
// frame carries the descriptor of the process's SharedCounters. The companion speaks only to
// answer a Message that names a Reply type.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "devsan/capture.h"
#include "findings/finding.h"
#include "findings/notice.h"
#include "runtime/companion/counters.h"
#include "runtime/options/runtime_options.h"

namespace devsan::companion {

// Holds the companion's address. It names the version, so that other versions stay apart.
inline constexpr char kAddressVariable[] = "DEVSAN_COMPANION_1";
// Holds lines such as LD_PRELOAD=ITEM: what the lists in a process's environment must contain.
inline constexpr char kNeedsVariable[] = "DEVSAN_NEEDS_1";
// A shared AddressSanitizer runtime otherwise insists on being the first library.
inline constexpr char kAnyLinkOrder[] = "verify_asan_link_order=0";
// In the memory map of a process that has used a device, and of those that it forked since.
inline constexpr char kDeviceUsedMark[] = "devsan-device-used";
// `sanitizer-run --companion` serves the listening socket that it finds at this descriptor.
inline constexpr char kCompanionFlag[] = "--companion";
// The same, for a process whose run has ended and written its reports.
inline constexpr char kLateCompanionFlag[] = "--late-companion";
inline constexpr int kCompanionListener = 3;

// This process's rank in an MPI job, from the variables that MPI's launchers set.
inline std::optional<uint32_t> MpiRank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    const char* value = std::getenv(name);
    uint32_t rank = 0;
    if (value != nullptr &&
        std::from_chars(value, value + std::strlen(value), rank).ec == std::errc()) {
      return rank;
    }
  }
  return std::nullopt;
}

struct Hello {
  using Reply = RuntimeOptions;
  std::optional<uint32_t> rank;

  void serialize(auto& archive) { archive(rank); }
};

struct LoadedObject {
  std::string path;
  uint64_t bias = 0;  // An address in the process, less the same address in the file.
  uint64_t begin = 0;
  uint64_t end = 0;
  bool is_runtime = false;  // Its frames are ours, and are hidden.

  bool operator==(const LoadedObject&) const = default;
  void serialize(auto& archive) { archive(path, bias, begin, end, is_runtime); }
};

// Sent before a host stack, whenever the set has changed.
struct LoadedObjects {
  std::vector<LoadedObject> objects;

  void serialize(auto& archive) { archive(objects); }
};

// Sent before a host stack that has them. Such a stack's native frames come first, and then a word
// for each frame of a script: kFirstWord, plus the frame's index among all that were sent.
struct ScriptFrames {
  static constexpr uint64_t kFirstWord = uint64_t{1} << 63;
  std::vector<SourceFrame> frames;

  void serialize(auto& archive) { archive(frames); }
};

struct DeviceUsed {
  std::string device;
  std::string name;
  std::string reason;
  bool for_hip = false;

  void serialize(auto& archive) { archive(device, name, reason, for_hip); }
};

// A module's code that runs, such as sm_90a, and the other architectures that it has code for.
struct CodeChosen {
  std::string run;
  std::vector<std::string> not_run;

  void serialize(auto& archive) { archive(run, not_run); }
};

// Names a launch that takes a while, in case the process never gets to report on it.
struct RunningKernel {
  std::string kernel;  // Empty once it has ended.

  void serialize(auto& archive) { archive(kernel); }
};

// Encoded as in a trace. They are sent before any finding that follows from them.
struct Events {
  using Reply = bool;  // Whether accesses are still wanted.
  std::string bytes;
  bool is_first = false;  // Since the process started, forked or called exec.

  void serialize(auto& archive) { archive(bytes, is_first); }
};

struct IsKernelSelected {
  using Reply = bool;
  std::string kernel;

  void serialize(auto& archive) { archive(kernel); }
};

// Until it is closed, the process's findings go to its newest capture and not to the run.
struct BeginCapture {
  using Reply = uint64_t;

  void serialize(auto& /*archive*/) {}
};

struct CapturedFinding {
  std::string kind;
  bool is_error = false;
  uint64_t count = 0;
  std::string text;
  std::vector<std::string> kernel_names;  // Every form of every kernel that takes part.
  std::vector<SourceFrame> locations;     // Every frame of every site that takes part.
  std::vector<SourceFrame> host_stack;
  std::vector<SourceFrame> allocated_at;
  std::vector<SourceFrame> freed_at;

  void serialize(auto& archive) {
    archive(kind, is_error, count, text, kernel_names, locations, host_stack, allocated_at,
            freed_at);
  }
};

struct Captured {
  std::vector<CapturedFinding> findings;
  std::string gaps;  // Says what could not be checked meanwhile, if anything.

  void serialize(auto& archive) { archive(findings, gaps); }
};

// Ends the collecting. The findings stay in the capture until CloseCapture.
struct ReadCapture {
  using Reply = Captured;
  uint64_t capture = 0;

  void serialize(auto& archive) { archive(capture); }
};

// Of the newest capture, or else of the whole process. The collecting goes on.
struct PeekAtFindings {
  using Reply = Captured;

  void serialize(auto& /*archive*/) {}
};

struct CloseCapture {
  using Reply = bool;  // Always true. It keeps the reports in step with the test's output.
  uint64_t capture = 0;
  std::vector<capture::Verdict> verdicts;  // One for each of Captured::findings.

  void serialize(auto& archive) { archive(capture, verdicts); }
};

using Message = std::variant<Hello, LoadedObjects, ScriptFrames, Finding, Notice, DeviceUsed,
                             CodeChosen, RunningKernel, Events, IsKernelSelected, BeginCapture,
                             ReadCapture, PeekAtFindings, CloseCapture>;

// The last words of the process that started the companion. They may come from a signal handler, so
// these plain bytes, fewer than any Message has, are the one frame of a connection of their own.
struct Ending {
  // The status to exit with. kChildrenRemain may come before it.
  using Answer = int16_t;
  static constexpr Answer kChildrenRemain = -1;

  uint8_t status = 0;
  uint8_t may_have_children = 0;
};

}  // namespace devsan::companion
