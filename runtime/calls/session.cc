#include "runtime/calls/session.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/backends/gpu/cuda/cuda_driver.h"
#include "runtime/backends/gpu/hip/hip_driver.h"
#include "runtime/backends/gpu/stand_in/emulated.h"
#include "runtime/calls/framework_kernels.h"
#include "runtime/calls/host_faults.h"
#include "runtime/calls/interruptions.h"
#include "runtime/calls/operations/unseen_work.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/calls/tracing.h"
#include "runtime/calls/virtual_devices.h"
#include "runtime/checks/frees.h"
#include "runtime/companion/client.h"
#include "runtime/companion/run_environment.h"
#include "runtime/compilation/codegen_client.h"
#include "runtime/host/unseen_code.h"
#include "support/offload_bundle.h"

namespace devsan::calls {
namespace {

using Backends = std::vector<std::unique_ptr<Backend>>;

[[noreturn]] void EndProcess() {
  std::fflush(nullptr);
  if (trace::Recorder* recorder = TheRecorder()) recorder->Flush();
  const int status = companion::FinishProcess(0);
  _exit(status != 0 ? status : kIncompleteStatus);
}

// This library has its own operator new, so the program's allocations never come here. It cannot
// send a notice, which needs memory and a lock that this thread may hold.
[[noreturn]] void EndForLackOfMemory() {
  constexpr std::string_view kMessage =
      "devsan: error: ran out of memory, so the check is incomplete; raise the limit (ulimit -v, "
      "ulimit -d) or use a smaller input\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kIncompleteStatus);
}

class CompanionReports : public Reports {
 public:
  void Report(const Finding& finding) override {
    if (IsFrameworksOwnWarning(finding)) return;
    if (recorder() != nullptr) recorder()->Flush();
    companion::Report(finding);
  }
  void Report(const Notice& notice) override { companion::Report(notice); }
  void Abandon() override { EndProcess(); }

  bool SelectLaunch(const std::string& kernel) override {
    companion::Count(companion::Counter::kLaunches);
    return companion::ShouldCheckLaunch(kernel);
  }
  void DiscountLaunch() override { companion::Count(companion::Counter::kLaunches, -1); }
  void CountCopy() override { companion::Count(companion::Counter::kCopies); }
  void CountTrustedOperation() override {
    companion::Count(companion::Counter::kTrustedOperations);
  }
  void NoteCode(const std::string& run, const std::vector<std::string>& not_run) override {
    companion::ReportCode(run, not_run);
  }
  void NoteRunningKernel(const std::string& kernel) override {
    companion::ReportRunningKernel(kernel);
  }
  void CountPendingLaunches(int change) override {
    companion::Count(companion::Counter::kPendingLaunches, change);
  }
  trace::Recorder* recorder() override { return TheRecorder(); }
};

// Never destroyed, because the program may call us from any destructor or thread.
struct Session {
  std::once_flag started;
  std::atomic<Runtime*> runtime = nullptr;
  std::atomic<bool> forked = false;
  bool on_real_gpu = false;
  std::atomic<bool> cuda_12 = false;
  std::atomic<bool> hip = false;
  std::atomic<uint32_t> first_gfx = 0;
  CompanionReports reports;
  Modules modules;

  std::mutex mutex;
  std::string refusal;  // Of something that was loaded before the runtime started.
};

Session& TheSession() {
  static auto& session = *new Session;
  return session;
}

CpuOptions CpuOptionsOf(const RuntimeOptions& options) {
  CpuOptions cpu = SettleVirtualDevices(TheModules());
  if (UsesHip()) {
    const uint32_t gfx =
        options.virtual_gfx != 0 ? options.virtual_gfx : TheSession().first_gfx.load();
    cpu.gfx = gfx != 0 ? gfx : kDefaultGfx;
  } else {
    HideDevices(cpu);
  }
  return cpu;
}

Result<Backends> OpenGpus() {
  constexpr const char* kDriver = "libcuda.so.1";
  if (dlopen(kDriver, RTLD_LAZY) != nullptr && HasOurDriverApi()) {
    return Error{ErrorKind::kUnsupported, "no NVIDIA driver was found"};
  }
  return CreateCudaBackends(kDriver);
}

Backends OpenDevices(const RuntimeOptions& options) {
  const auto open = [&](DeviceChoice choice) -> Result<Backends> {
    if (choice == DeviceChoice::kCuda) return OpenGpus();
    if (choice == DeviceChoice::kHip) return CreateHipBackends();
    if (choice == DeviceChoice::kCpu) return CreateCpuBackends(CpuOptionsOf(options));
    return CreateEmulatedCudaBackends(OwnFolder() / "devsan" / "libcuda-stand-in.so",
                                      CpuOptionsOf(options));
  };
  const bool automatic = options.device == DeviceChoice::kAuto;
  const DeviceChoice gpu = UsesHip() ? DeviceChoice::kHip : DeviceChoice::kCuda;
  DeviceChoice choice = automatic ? gpu : options.device;
  Result<Backends> backends = open(choice);
  std::string reason;
  if (!backends && automatic) {
    // The rest of the message is advice for someone who asked for a GPU.
    reason = backends.error().message.substr(0, backends.error().message.find_first_of(";("));
    while (reason.ends_with(' ')) reason.pop_back();
    choice = DeviceChoice::kCpu;
    backends = open(choice);
  }
  if (!backends) {
    companion::Report(Notice{.kind = NoticeKind::kToolFailure, .text = backends.error().message});
    EndProcess();
  }
  TheSession().on_real_gpu = choice == DeviceChoice::kCuda;
  const char* name = choice == DeviceChoice::kCpu   ? "cpu"
                     : choice == DeviceChoice::kHip ? "hip"
                                                    : "cuda";
  if (choice == DeviceChoice::kCudaEmulated) name = "cuda-emulated";
  companion::ReportDevice(name, backends->front()->Name(), reason,
                          backends->front()->Target().gfx != 0);
  ObserveDevices(*backends, name, reason);
  return std::move(*backends);
}

std::string TakeRefusal() {
  const std::scoped_lock lock(TheSession().mutex);
  return std::exchange(TheSession().refusal, "");
}

void RefuseWhatWasLoaded() {
  if (const std::string refusal = TakeRefusal(); !refusal.empty()) Refuse(refusal);
}

void Start() {
  std::set_new_handler(EndForLackOfMemory);
  Session& session = TheSession();
  const RuntimeOptions& options = companion::Options();
  const auto codegen = std::make_shared<CodegenClient>(OwnFolder() / "devsan" / "devsan-codegen");
  auto* runtime = new Runtime(options, OpenDevices(options),
                              std::bind_front(&CodegenClient::Run, codegen), session.reports);
  // ROCm's heap grows until the device's memory is full.
  for (const auto& device : runtime->devices) {
    if (UsesHip()) device->set_heap_limit(UINT64_MAX);
  }
  session.runtime = runtime;
  pthread_atfork(nullptr, nullptr, [] { TheSession().forked = true; });
  // A GPU's driver has just registered its own handler, so ours runs before that.
  std::atexit([] {
    if (Runtime* running = RunningRuntime()) FinishWork(*running);
  });
  companion::SetWaitForDevices([] {
    if (Runtime* running = RunningRuntime()) ReportPending(*running);
  });
  CatchHostFaults(*runtime);
  CatchInterruptions(runtime->retirer);
  RefuseWhatWasLoaded();
}

void Stop(int status, void* /*unused*/) {
  if (!TheSession().refusal.empty()) TheRuntime();
  if (Runtime* runtime = RunningRuntime()) {
    FinishWork(*runtime);
    if (runtime->options.leak_check) ReportLeaks(runtime->allocations, nullptr, runtime->reports);
  }
  FinishRecording();
  if (!companion::OwnsRun()) return;
  std::fflush(nullptr);
  if (const int verdict = companion::FinishProcess(status); verdict != status) _exit(verdict);
}

// Registered before the program's handlers, and for no library in particular, it runs after every
// destructor that might still free memory.
[[gnu::constructor]] void StopLast() { on_exit(Stop, nullptr); }

}  // namespace

Modules& TheModules() { return TheSession().modules; }

Reports& TheReports() { return TheSession().reports; }

Runtime* RunningRuntime() { return TheSession().forked ? nullptr : TheSession().runtime.load(); }

Runtime* TheRuntime() {
  if (TheSession().runtime == nullptr) std::call_once(TheSession().started, Start);
  return RunningRuntime();
}

void Refuse(const std::string& text) {
  companion::Report(
      Notice{.kind = NoticeKind::kUnsupportedCall, .text = text, .host_stack = CaptureHostStack()});
  if (Runtime* runtime = RunningRuntime()) FinishWork(*runtime);
  EndProcess();
}

void RefuseAtStart(const std::string& text) {
  {
    const std::scoped_lock lock(TheSession().mutex);
    if (TheSession().refusal.empty()) TheSession().refusal = text;
  }
  if (RunningRuntime() != nullptr) RefuseWhatWasLoaded();
}

bool UsesNvidiaGpu() {
  TheRuntime();
  return TheSession().on_real_gpu;
}

void NoteUnseenCall(const std::string& function) {
  Runtime* runtime = TheRuntime();
  if (runtime == nullptr) return;
  if (runtime->captures.Any()) {
    Refuse(function +
           " is not supported during stream capture, since devsan cannot see its work; "
           "run without graphs");
  }
  AllowUnseenCode(*runtime, function);
}

void NoteCuda12() { TheSession().cuda_12 = true; }
bool UsesCuda12() { return TheSession().cuda_12; }

void NoteHip(uint32_t gfx) {
  TheSession().hip = true;
  uint32_t none = 0;
  TheSession().first_gfx.compare_exchange_strong(none, gfx);
}

bool UsesHip() { return TheSession().hip; }

}  // namespace devsan::calls
