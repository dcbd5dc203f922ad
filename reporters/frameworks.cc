#include "reporters/frameworks.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "support/kept_source.h"
#include "support/text.h"

namespace devsan::report {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

constexpr auto kRunners = std::to_array<std::string_view>({"pluggy", "IPython"});
constexpr auto kFrameworks = std::to_array<std::string_view>(
    {"torch", "functorch", "triton", "cupy", "cupyx", "cupy_backends", "numba", "numba_cuda",
     "cuda", "nvidia", "pybind11", "_pytest", "pytest", "xdist", "execnet"});
// Checkouts that were installed for development, conda's headers, and devsan's own package.
constexpr auto kFolders = std::to_array<std::string_view>(
    {"/pytorch/torch/", "/triton/python/triton/", "/include/torch/", "/include/ATen/",
     "/include/c10/", "/include/pybind11/", "/python/devsan/"});
// How the names of files start that may lie anywhere.
constexpr auto kNames = std::to_array<std::string_view>(
    {"<frozen ", "<eval_with_key>", "_devsan_startup.py", "libpython3", "libffi", "_cffi_backend.",
     "libtorch.", "libtorch_cpu.", "libtorch_cuda.", "libtorch_python.", "libc10.", "libc10_cuda.",
     "__triton_launcher.", "cuda_utils.cpython"});

// The top-level name under which the file is installed, or nothing.
std::string_view PackageOf(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    const size_t at = path.rfind(folder);
    if (at == kNowhere) continue;
    path.remove_prefix(at + folder.size());
    return path.substr(0, path.find('/'));
  }
  return {};
}

bool IsInStandardLibrary(std::string_view path) {
  return path.find("/lib/python3.") != kNowhere || path.find("/lib64/python3.") != kNowhere;
}

// torch.compile names what it generates by a digest, as in ab/cab...xyz.py.
bool IsGeneratedByInductor(std::string_view folder, std::string_view name) {
  constexpr size_t kDigestSize = 52;
  return name.find('.') == kDigestSize && name.starts_with('c') &&
         folder.ends_with(Concat('/', name.substr(1, 2), '/'));
}

}  // namespace

const char* ModuleOfCaller(std::string_view path) {
  const auto has = [&](std::string_view part) { return path.find(part) != kNowhere; };
  if (has("/triton/runtime/") || has("/triton/compiler/") || has("/triton/backends/") ||
      has("/torch/_inductor/runtime/"))
    return kTritonCallerModule;
  return has("/numba/cuda/") ? kNumbaCallerModule : kScriptModule;
}

bool IsFrameworkFile(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (std::ranges::any_of(kNames, [&](auto start) { return name.starts_with(start); })) return true;
  // CuPy generates its own operations' kernels as it does the user's.
  if (const std::string_view kept = KeptSourceName(path); !kept.empty())
    return kept.starts_with("cupy_") || kept.starts_with("cupyx_");
  if (const std::string_view package = PackageOf(path); !package.empty())
    return std::ranges::count(kFrameworks, package) + std::ranges::count(kRunners, package) != 0;
  return IsInStandardLibrary(path) ||
         IsGeneratedByInductor(path.substr(0, path.size() - name.size()), name) ||
         std::ranges::any_of(kFolders, [&](auto folder) { return path.find(folder) != kNowhere; });
}

bool IsRunnerFile(std::string_view path) {
  return std::ranges::count(kRunners, PackageOf(path)) != 0 ||
         (IsInStandardLibrary(path) &&
          (path.ends_with("/multiprocessing/spawn.py") || path.ends_with("/unittest/case.py")));
}

}  // namespace devsan::report
