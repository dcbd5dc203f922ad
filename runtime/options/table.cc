#include "runtime/options/table.h"

#include <bit>

#include "findings/vocabulary.h"
#include "support/text.h"

namespace devsan {
namespace {

using enum OptionGroup;
using Value = const OptionValue&;

constexpr std::string_view kNoAlias;
constexpr std::string_view kAlwaysChecked =
    "that check cannot be switched off alone; use --suppressions for findings that you do not want";
constexpr std::string_view kUseJson =
    "use --record and --replay to keep a run, --json to keep its findings, and --gen-suppressions "
    "to write suppressions";
constexpr std::string_view kNoOptix = "OptiX programs are not checked";

void AddTool(Options& options, Value value) {
  options.has_tool = true;
  options.named_tools |= value.text == "all" ? abi::kAllChecks : ToolsNamed({Concat(value.text)});
  options.runtime.checks = options.named_tools | (options.runtime.checks & abi::kExactRaces);
}

void SetExact(Options& options, Value value) {
  options.runtime.checks =
      (options.runtime.checks & abi::kAllChecks) | (value.yes ? abi::kExactRaces : 0);
}

void SetArchitecture(Options& o, Value value) {
  (value.text.starts_with("gfx") ? o.runtime.virtual_gfx : o.runtime.virtual_arch) = value.number;
}

void ShowBacktrace(Options& options, Value value) {
  if (value.text == "no" || value.text == "device") options.style.max_host_callers = 0;
  if (value.text == "no" || value.text == "host") options.style.max_device_callers = 0;
}

// The option counts the innermost frame too, and zero is no limit.
uint32_t Callers(Value value) { return value.number == 0 ? UINT32_MAX : value.number - 1; }

constexpr OptionSpec IgnoredUnless(std::string_view name, std::string_view form,
                                   std::string_view refused_choices, std::string_view refusal) {
  return {.group = kIgnored,
          .name = name,
          .form = form,
          .refused_choices = refused_choices,
          .refusal = refusal};
}

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the size follows from the entries.
constexpr OptionSpec kTable[] = {
    {kChecks, "device", "auto|cpu|cuda|hip|cuda-emulated",
     "Where kernels run. auto, the default, uses a GPU if one works, and otherwise the "
     "virtual device on the CPU. cuda-emulated is for testing devsan itself.",
     [](Options& o, Value v) { o.runtime.device = static_cast<DeviceChoice>(v.number); }},
    {kChecks, "tool", "all|memcheck|racecheck|initcheck|synccheck",
     "Which checks run. Repeatable; the default is all. Bounds are checked with every tool.",
     AddTool},
    {kChecks, "exact", kFlag, "Remember every access, to find a few more races. Much slower.",
     SetExact},
    {kChecks, "leak-check", "full|no",
     "With full, device memory still held at exit is an error. The default is no.",
     [](Options& o, Value v) {
       o.runtime.leak_check = v.text == "full";
       o.has_leak_check = true;
     }},
    {kChecks, "check-framework", kFlag,
     "Also instrument PyTorch's own kernels, where its build holds their PTX. Much slower.",
     [](Options& o, Value v) { o.runtime.check_framework = v.yes; }},
    {kChecks, "kernel-timeout", kSeconds,
     "Stop a kernel that runs longer, and say where its threads were. 0, the default, is no limit.",
     [](Options& o, Value v) { o.runtime.kernel_timeout_seconds = v.seconds; }},

    {kLaunches, "kernel-name", "FILTER",
     "Check only the kernels that match. FILTER is a name, which may contain *, or "
     "kne=NAME, kns=SUBSTRING or regex=EXPRESSION. Repeatable.",
     [](Options& o, Value v) { o.kernel_names.emplace_back(v.text); }, "--kernel-regex"},
    {kLaunches, "kernel-name-exclude", "FILTER", "Do not check the kernels that match. Repeatable.",
     [](Options& o, Value v) { o.excluded_kernel_names.emplace_back(v.text); },
     "--kernel-regex-exclude"},
    {kLaunches, "kernel-list", kFile,
     "Check only the kernels in FILE, which has a FILTER on each line. Repeatable.",
     [](Options& o, Value v) { o.kernel_lists.emplace_back(v.text); }},
    {kLaunches, "launch-skip", kNumber,
     "In each process, leave out the first N launches that the filters select.",
     [](Options& o, Value v) { o.runtime.launch_skip = v.number; }, "-s"},
    {kLaunches, "launch-count", kNumber,
     "Check only N launches after the skipped ones. 0, the default, is no limit.",
     [](Options& o, Value v) { o.runtime.launch_count = v.number; }, "-c"},

    {kReports, "json", kFile,
     "Also write the report as JSON. In every output's name, %p is the process id, %q{VAR} an "
     "environment variable and %% a percent sign; - is standard output.",
     [](Options& o, Value v) { o.outputs.json = v.text; }},
    {kReports, "sarif", kFile, "Also write the report as SARIF 2.1.0.",
     [](Options& o, Value v) { o.outputs.sarif = v.text; }},
    {kReports, "junit", kFile, "Also write the report as JUnit XML.",
     [](Options& o, Value v) { o.outputs.junit = v.text; }},
    {kReports, "html", kFile,
     "Also write one web page: the findings with pictures, advice, and the run's totals. It needs "
     "no network.",
     [](Options& o, Value v) { o.outputs.html = v.text; }},
    {kReports, "no-advice", report::kAdviceRules,
     "Leave this advice out of the web page. Repeatable.",
     [](Options& o, Value v) { o.style.muted_advice.emplace(v.text); }},
    {kReports, "timeline", kFile,
     "Also write the run's threads, streams and findings over time, for Perfetto.",
     [](Options& o, Value v) { o.outputs.timeline = v.text; }},
    {kReports, "log-file", kFile, "Write the text report to FILE, not to standard error.",
     [](Options& o, Value v) { o.outputs.log = v.text; }},
    {kReports, "format", "text|compute-sanitizer",
     "The layout of the text report. The default is text, except in the log file of ctest -T "
     "memcheck.",
     [](Options& o, Value v) { o.format = static_cast<TextFormat>(v.number); }},
    {kReports, "demangle", "simple|full|no",
     "How the text report shows names. The default is simple; JSON holds every form.",
     [](Options& o, Value v) { o.style.demangle = static_cast<DemangleMode>(v.number); }},
    {kReports, "color", "auto|always|never",
     "auto, the default, colours a terminal unless NO_COLOR is set.",
     [](Options& o, Value v) {
       o.color = v.text == "auto" ? std::nullopt : std::optional(v.text == "always");
     }},
    {kReports, "source-root", "FOLDER",
     "SARIF, JUnit and HTML give paths relative to FOLDER. The default is the root of the "
     "repository that holds the sources.",
     [](Options& o, Value v) { o.source_root = v.text; }},
    {kReports, "print-limit", kNumber,
     "Print at most N findings; the others still count. The default is 100, and 0 is no limit.",
     [](Options& o, Value v) { o.print_limit = v.number; }},
    {kReports, "quiet", kFlag, "Print no summary for a clean run.",
     [](Options& o, Value v) { o.quiet = v.yes; }, "-q"},

    {kTraces, "record", kFile,
     "Write a trace of the run, with every access and the results of all checks. Slow.",
     [](Options& o, Value v) { o.outputs.trace = v.text; }},
    {kTraces, "record-max-launches", kNumber,
     "Stop recording after N launches. 0, the default, is no limit.",
     [](Options& o, Value v) { o.recording_limits.launches = v.number; }},
    {kTraces, "record-max-calls", kNumber,
     "Stop recording after N API calls. 0, the default, is no limit.",
     [](Options& o, Value v) { o.recording_limits.calls = v.number; }},
    {kTraces, "record-max-bytes", kSize,
     "Stop recording before the trace grows beyond SIZE. 0, the default, is no limit.",
     [](Options& o, Value v) { o.recording_limits.bytes = v.number; }},
    {kTraces, "replay", kFile,
     "Run nothing, and report what a trace shows. --tool, --leak-check and the filters choose what "
     "is checked; the default is what its run reported.",
     [](Options& o, Value v) {
       o.command = Command::kReplay;
       o.replayed = v.text;
     }},

    {kExitStatus, "suppressions", kFile,
     "Hide the findings that FILE matches. FILE is in devsan's format or compute-sanitizer's XML. "
     "Repeatable.",
     [](Options& o, Value v) { o.suppression_files.emplace_back(v.text); }},
    {kExitStatus, "gen-suppressions", kFile, "Write a suppression for each finding to FILE.",
     [](Options& o, Value v) { o.outputs.suppressions = v.text; }},
    {kExitStatus, "error-exitcode", kStatus,
     "The exit status when errors were found. The default is 1; with 0, errors do not "
     "decide it.",
     [](Options& o, Value v) { o.error_exitcode = static_cast<int>(v.number); }, kNoAlias,
     /*min=*/0, /*max=*/255},
    {kExitStatus, "warnings-as-errors", kFlag, "Report every warning as an error.",
     [](Options& o, Value v) { o.warnings_as_errors = v.yes; }},
    {kExitStatus, "allow-unchecked", kFlag,
     "Do not fail for launches or processes that could not be checked, or because nothing was.",
     [](Options& o, Value v) { o.allow_unchecked = v.yes; }},
    {kExitStatus, "unsupported-exitcode", kStatus,
     "Exit with STATUS instead of 125 if the program needs something unsupported. Use it with "
     "CTest's SKIP_RETURN_CODE.",
     [](Options& o, Value v) { o.unsupported_exitcode = static_cast<int>(v.number); }, kNoAlias,
     /*min=*/0, /*max=*/255},
    {kExitStatus, "require-cuda-init", kYesNo,
     "With no, a program may launch nothing and copy nothing. By default that gives status 125, "
     "unless it runs by itself and never uses a device.",
     [](Options& o, Value v) { o.require_device_use = v.yes; }},

    {kVirtualDevice, "virtual-arch", kArchitecture,
     "The virtual device's architecture, such as sm_90 or sm_90a. The default is the newest that "
     "the program has PTX for. For HIP, give one that the program was built for, such as gfx90a.",
     SetArchitecture, kNoAlias, /*min=*/50, /*max=*/129},
    {kVirtualDevice, "virtual-memory", kSize,
     "How much memory each virtual device has, such as 512M. The default is 16G.",
     [](Options& o, Value v) { o.runtime.virtual_memory = v.number; }, kNoAlias, /*min=*/1},
    {kVirtualDevice, "virtual-devices", kNumber,
     "How many virtual devices there are. The default is 1.",
     [](Options& o, Value v) { o.runtime.virtual_devices = v.number; }, kNoAlias, /*min=*/1,
     /*max=*/64},
    {kVirtualDevice, "jobs", kNumber,
     "How many host threads run kernels. The default is one for each core.",
     [](Options& o, Value v) { o.runtime.jobs = v.number; }, kNoAlias, /*min=*/1, /*max=*/1024},
    {kVirtualDevice, "seed", kNumber,
     "Shuffle the order of blocks and warps. With --jobs 1, each seed repeats exactly.",
     [](Options& o, Value v) { o.runtime.seed = v.number; }},
    {kVirtualDevice, "ring-records", kNumber,
     "How many records the buffer from kernels to the host holds, rounded up to a power of "
     "two. It is for testing devsan itself, on any device.",
     [](Options& o, Value v) { o.runtime.ring_records = std::bit_ceil(v.number); }, kNoAlias,
     /*min=*/2, /*max=*/1 << 24},

    {kCommands, "merge", kFiles,
     "Run nothing, and merge JSON reports into one that lists each bug once, with its MPI ranks.",
     [](Options& o, Value) { o.command = Command::kMerge; }},
    {kCommands, "doctor", kFlag,
     "Say what works on this machine, by checking a kernel with a known bug on the CPU and on the "
     "device that --device chooses.",
     [](Options& o, Value) { o.command = Command::kDoctor; }},
    {kCommands, "version", kFlag, "Print the version.",
     [](Options& o, Value) { o.command = Command::kVersion; }, "-v"},
    {kCommands, "help", kFlag, "Print the options.",
     [](Options& o, Value) { o.command = Command::kHelp; }, "-h"},

    {kHonored, "check-api-memory-access", kYesNo,
     "With no, a copy of uninitialized memory to the host is not reported.",
     [](Options& o, Value v) { o.reported.copies_of_unwritten_memory = v.yes; }},
    {kHonored, "initcheck-address-space", "all|global|shared",
     "Report uninitialized reads only in this memory. The default is all.",
     [](Options& o, Value v) {
       o.reported.only_unwritten_space =
           v.text == "global" ? abi::Space::kGlobal : abi::Space::kShared;
       if (v.text == "all") o.reported.only_unwritten_space.reset();
     }},
    {kHonored, "num-callers-device", kNumber,
     "Print at most N frames of a kernel's stack. 0 is no limit.",
     [](Options& o, Value v) { o.style.max_device_callers = Callers(v); }, kNoAlias, /*min=*/0,
     /*max=*/UINT32_MAX},
    {kHonored, "num-callers-host", kNumber,
     "Print at most N frames of a host stack. 0 is no limit.",
     [](Options& o, Value v) { o.style.max_host_callers = Callers(v); }, kNoAlias, /*min=*/0,
     /*max=*/UINT32_MAX},
    {kHonored, "prefix", "TEXT", "Starts each line of --format compute-sanitizer.",
     [](Options& o, Value v) { o.style.prefix = v.text; }},
    {kHonored, "preload-library", "LIBRARIES",
     "Preload these, separated by commas, before devsan's runtime.",
     [](Options& o, Value v) {
       for (const std::string_view path : Split(v.text, ','))
         o.preloaded_libraries.emplace_back(path);
     }},
    {kHonored, "print-level", "info|warn|error|fatal",
     "With error or fatal, warnings are counted but not printed.",
     [](Options& o, Value v) { o.print_warnings = v.text == "info" || v.text == "warn"; }},
    {kHonored, "racecheck-detect-level", "info|warn|error",
     "With error, races that are only warnings are not reported.",
     [](Options& o, Value v) { o.reported.race_warnings = v.text != "error"; }},
    {kHonored, "report-api-errors", "all|extended|explicit|no",
     "With no, failed calls and launches are not reported.",
     [](Options& o, Value v) { o.reported.api_errors = v.text != "no"; }},
    {kHonored, "show-backtrace", "yes|host|device|no", "Which call stacks the text report shows.",
     ShowBacktrace},
    {kHonored, "strip-paths", kYesNo,
     "With yes, the text report gives files without their folders.",
     [](Options& o, Value v) { o.style.strip_paths = v.yes; }},
    {kHonored, "target-processes", "all|application-only",
     "With application-only, the program's child processes are not reported.",
     [](Options& o, Value v) { o.follow_children = v.text == "all"; }},

    {kIgnored, "backtrace-short", kYesNo},
    IgnoredUnless("check-bulk-copy", kYesNo, "no", kAlwaysChecked),
    IgnoredUnless("check-device-heap", kYesNo, "no", kAlwaysChecked),
    {kIgnored, "check-exit-code", kYesNo},
    {kIgnored, "check-warpgroup-mma", kYesNo},
    {kIgnored, "coredump-behavior", "full|exit"},
    {kIgnored, "coredump-name", kFile},
    {kIgnored, "destroy-on-device-error", "context|kernel"},
    {kIgnored, "force-blocking-launches", kFlag},
    {kIgnored, "force-synchronization-limit", kNumber},
    {kIgnored, "ignore-getprocaddress-notfound", kFlag},
    {kIgnored, "injection-path", "FOLDER"},
    {kIgnored, "injection-path32", "FOLDER"},
    {kIgnored, "kill", kFlag},
    IgnoredUnless("language", "c|fortran", "fortran", "thread and block indexes always start at 0"),
    {kIgnored, "launch-timeout", kSeconds},
    {kIgnored, "max-connections", kNumber},
    {kIgnored, "missing-barrier-init-is-fatal", kYesNo},
    IgnoredUnless("mode", "launch-and-attach|launch|attach", "launch|attach",
                  "devsan must start the program itself"),
    {kIgnored, "num-cuda-barriers", kNumber},
    {kIgnored, "nvtx", kYesNo},
    {kIgnored, "padding", kNumber},
    {kIgnored, "port", kNumber},
    {kIgnored, "print-session-details", kFlag},
    {kIgnored, "racecheck-continue-on-deadlock", kYesNo},
    {kIgnored, "racecheck-deadlock-timeout", kNumber},
    IgnoredUnless("racecheck-memcpy-async", kYesNo, "no", kAlwaysChecked),
    {kIgnored, "racecheck-num-workers", kNumber},
    {kIgnored, "racecheck-report", "analysis|hazard|all"},
    IgnoredUnless("racecheck-trace-sync", kYesNo, "yes", "barriers are not traced"),
    {kIgnored, "report-device-side-allocation-failure", kYesNo},
    {kIgnored, "save-session-details", kFlag},
    {kIgnored, "support-32bit", kFlag},
    IgnoredUnless("track-stream-ordered-races", "all|use-before-alloc|use-after-free|no",
                  "use-before-alloc|use-after-free|no", kAlwaysChecked),
    {kIgnored, "unused-memory-threshold", kNumber},
    {kIgnored, "unused-shared-memory-report-limit", kNumber},

    {kRefused, "check-cache-control", kFlag, "prefetches and cache hints are not checked"},
    {kRefused, "check-optix", kFlag, kNoOptix},
    {kRefused, "check-optix-leaks", kFlag, kNoOptix},
    {kRefused, "detect-missing-module-unload", kFlag, "modules that stay loaded are not reported"},
    {kRefused, "generate-coredump", kFlag,
     "a bad access is skipped, so there is no device state to dump"},
    {kRefused, "read", kFile, kUseJson},
    {kRefused, "save", kFile, kUseJson},
    {kRefused, "xml", kFlag, kUseJson},
    {kRefused, "target-processes-filter", "NAMES",
     "every process is checked; choose kernels with --kernel-name"},
    {kRefused, "track-unused-memory", kFlag,
     "it is no error here; --html lists allocations that are never used"},
};

}  // namespace

std::span<const OptionSpec> OptionTable() { return kTable; }

}  // namespace devsan
