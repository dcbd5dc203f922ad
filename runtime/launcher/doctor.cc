// sanitizer-run --doctor

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "reporters/escaping.h"
#include "runtime/launcher/commands.h"
#include "runtime/launcher/installation.h"
#include "runtime/launcher/output_file.h"
#include "runtime/support/text.h"
#include "runtime/support/version.h"

namespace devsan {
namespace {

enum class Health : uint8_t { kWorks, kAbsent, kBroken };

struct Check {
  Health health;
  std::string text;
};

Check CheckPart(const char* relative_path, std::string_view purpose) {
  const std::string path = InstalledPath(relative_path);
  if (access(path.c_str(), R_OK) == 0) return {Health::kWorks, Concat(purpose, ": ", path)};
  return {Health::kBroken, Concat(purpose, ": ", path, " is missing; install devsan again")};
}

Check CheckRuntime() {
  Check check = CheckPart(kRuntimeLibrary, "runtime");
  if (check.health == Health::kWorks &&
      dlopen(InstalledPath(kRuntimeLibrary).c_str(), RTLD_NOW) == nullptr) {
    return {Health::kBroken, Concat("runtime: ", dlerror())};
  }
  return check;
}

Check CheckCpu() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return {Health::kWorks, "--device cpu: " + Plural(count, "core")};
}

template <typename... Arguments>
int CallDriver(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function == nullptr ? -1 : function(arguments...);
}

Check CheckGpu() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (driver == nullptr)
    return {Health::kAbsent,
            "--device cuda: no NVIDIA driver (libcuda.so.1), so kernels run on the CPU"};
  int version = 0;
  int count = 0;
  CallDriver(driver, "cuDriverGetVersion", &version);
  const std::string about =
      Concat("--device cuda: a driver for CUDA ", version / 1000, '.', version % 1000 / 10);
  const int status = CallDriver(driver, "cuInit", 0U);
  if (status != 0 || CallDriver(driver, "cuDeviceGetCount", &count) != 0 || count == 0) {
    return {Health::kAbsent, Concat(about, " has no usable GPU (cuInit gives ", status,
                                    "), so kernels run on the CPU")};
  }
  std::array<char, 256> name{};
  CallDriver(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), 0);
  return {Health::kWorks,
          Concat(about, " has ", Plural(count, "GPU"), ", the first ", name.data())};
}

Check CheckCompiler(const std::string& name) {
  const std::string path = FindOnPath(name);
  if (path.empty())
    return {Health::kAbsent, name + ": not on PATH; checking a built program needs no compiler"};
  return {Health::kWorks, Concat(name, ": ", path)};
}

}  // namespace

int Diagnose() {
  const std::vector<Check> checks = {
      CheckRuntime(),
      CheckPart("lib/devsan/devsan-codegen", "code generator"),
      CheckPart("bin/sanitizer-cc", "compiler driver"),
      CheckPart("lib/devsan/mark-plugin.so", "clang plugin"),
      CheckCpu(),
      CheckGpu(),
      CheckCompiler("nvcc"),
      CheckCompiler("clang++"),
  };
  constexpr std::array<std::string_view, 3> kLabels = {"ok      ", "absent  ", "BROKEN  "};
  std::string text = Concat("devsan ", kVersion, '\n');
  int status = 0;
  for (const Check& check : checks) {
    Append(text, kLabels[static_cast<int>(check.health)], report::Printable(check.text), '\n');
    if (check.health == Health::kBroken) status = kIncompleteStatus;
  }
  WriteAll(STDOUT_FILENO, text);
  return status;
}

}  // namespace devsan
