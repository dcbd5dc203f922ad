#include "launcher/program.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "launcher/exit_status.h"
#include "launcher/installation.h"
#include "runtime/backends/gpu/cuda/cuda_driver.h"
#include "runtime/companion/protocol.h"
#include "runtime/options/visible_devices.h"
#include "support/text.h"

namespace devsan {
namespace {

void Prepend(const char* variable, const std::string& value) {
  const char* old = std::getenv(variable);
  setenv(variable, (old == nullptr || *old == '\0' ? value : Concat(value, ':', old)).c_str(), 1);
}

// LD_PRELOAD splits at spaces and colons, and has no escapes. Such a folder is named through a
// descriptor that this process keeps open.
std::string PreloadablePath(const std::filesystem::path& library) {
  if (library.parent_path().string().find_first_of(" :") == std::string::npos) return library;
  const int root =
      open(library.parent_path().parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  return Concat("/proc/", getpid(), "/fd/", root, '/', kRuntimeLibrary);
}

constexpr char kDriver[] = "libcuda.so.1";

// A driver alone is not enough: it may be too old, or see no GPU.
bool DriverSeesGpu() {
  void* library = dlopen(kDriver, RTLD_LAZY);
  // Under another sanitizer-run, the library may be ours.
  if (library == nullptr || dlsym(library, "devsan_is_not_a_driver_v1") != nullptr) return false;
  return CudaDriverSeesGpu(kDriver);
}

// A child asks, because the driver starts threads and keeps the GPU open. It answers through a
// pipe, since an ignored SIGCHLD would hide its status. Without a child, the driver is left to the
// program.
bool HasUsableNvidiaGpu() {
  std::array<int, 2> answer{};
  if (pipe2(answer.data(), O_CLOEXEC) != 0) return true;
  const int child = fork();
  char yes = 1;
  if (child == 0) _exit(DriverSeesGpu() && write(answer[1], &yes, 1) == 1 ? 0 : 1);
  close(answer[1]);
  const bool found = child < 0 || TEMP_FAILURE_RETRY(read(answer[0], &yes, 1)) == 1;
  close(answer[0]);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return found;
}

// A program that calls the driver gets ours wherever its kernels will not run on a GPU.
bool NeedsOwnDriverApi(DeviceChoice device) {
  return device == DeviceChoice::kAuto ? !HasUsableNvidiaGpu() : device != DeviceChoice::kCuda;
}

// Like compute-sanitizer, this also finds a bare name in the working folder.
std::string FindProgram(const std::string& name) {
  const std::string on_path = name.empty() ? "" : FindOnPath(name);
  return on_path.empty() ? name : on_path;
}

}  // namespace

Failure PrepareEnvironment(const Options& options, const std::string& address) {
  const std::string runtime = InstalledPath(kRuntimeLibrary);
  if (access(runtime.c_str(), R_OK) != 0) {
    return Error{
        ErrorKind::kToolFailure,
        Concat("cannot read ", runtime, "; keep devsan's bin and lib folders side by side")};
  }
  std::vector<std::string> needs;
  const auto need = [&](const char* variable, const std::string& item) {
    Prepend(variable, item);
    needs.push_back(Concat(variable, '=', item));
  };
  const std::filesystem::path library = PreloadablePath(runtime);
  need("LD_PRELOAD", library);
  if (!options.preloaded_libraries.empty())
    Prepend("LD_PRELOAD", Join(options.preloaded_libraries, ":"));
  if (NeedsOwnDriverApi(options.runtime.device)) {
    need("LD_LIBRARY_PATH", library.parent_path() / "devsan/driver");
    // A list that leaves no virtual device was meant for the machine's GPUs.
    if (VisibleDevices(getenv(kVisibleDevicesVariable), options.runtime.virtual_devices).empty())
      unsetenv(kVisibleDevicesVariable);
  }
  need("ASAN_OPTIONS", companion::kAnyLinkOrder);
  setenv(companion::kNeedsVariable, Join(needs, "\n").c_str(), 1);
  setenv(companion::kAddressVariable, address.c_str(), 1);
  return std::nullopt;
}

// An ignored SIGCHLD, which is inherited, would hide the program's status.
Program::Program() : original_child_handler_(signal(SIGCHLD, SIG_DFL)) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM})
    sigaddset(&handled, number);
  signals_ = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
  // A failed write then returns an error.
  sigaddset(&handled, SIGPIPE);
  sigaddset(&handled, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &handled, &original_mask_);
}

void Program::Exec(const std::string& file, char* const* arguments, int errors, int parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent) {
    signal(SIGCHLD, original_child_handler_);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    execv(file.c_str(), arguments);
    const int error = errno;
    TEMP_FAILURE_RETRY(write(errors, &error, sizeof(error)));
  }
  _exit(kCannotRunStatus);
}

int Program::Start(const std::vector<std::string>& arguments) {
  const std::string file = FindProgram(arguments.front());
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);

  std::array<int, 2> errors{};
  if (pipe2(errors.data(), O_CLOEXEC) != 0) return errno;
  const int parent = getpid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  id_ = fork();
  if (id_ == 0) Exec(file, pointers.data(), errors[1], parent);
  int error = id_ < 0 ? errno : 0;
  close(errors[1]);
  if (TEMP_FAILURE_RETRY(read(errors[0], &error, sizeof(error))) > 0) waitpid(id_, nullptr, 0);
  close(errors[0]);
  return error;
}

void Program::HandleSignals() {
  signalfd_siginfo info{};
  while (read(signals_, &info, sizeof(info)) == sizeof(info)) {
    const int number = static_cast<int>(info.ssi_signo);
    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
      stop_signal_ = number;
    // A terminal sends these to the program as well.
    const bool is_from_keyboard =
        info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    if (number == SIGCHLD) {
      Reap();
    } else if (!wait_status_ && !is_from_keyboard && static_cast<int>(info.ssi_pid) != id_) {
      kill(id_, number);
    }
  }
}

bool Program::Reap() {
  int status = 0;
  int child = 0;
  while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
    if (child == id_ && !wait_status_) wait_status_ = status;
  }
  return child == 0;
}

}  // namespace devsan
