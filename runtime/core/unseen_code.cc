#include "runtime/core/unseen_code.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>
#include <utility>

#include "runtime/core/dynamic_section.h"

namespace devsan {
namespace {

constexpr std::array<std::string_view, 17> kClosedLibraries = {
    "libcublas",   "libcudnn",    "libcudss",    "libcufft",   "libcufile", "libcurand",
    "libcusolver", "libcusparse", "libcutensor", "libnccl",    "libnpp",    "libnvcomp",
    "libnvcuvid",  "libnvinfer",  "libnvjpeg",   "libnvoptix", "libnvshmem"};

}  // namespace

bool HasOurDriverApi() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver != nullptr && dlsym(driver, "devsan_is_not_a_driver_v1") != nullptr;
}

bool IsClosedLibrary(std::string_view name) {
  return std::ranges::any_of(kClosedLibraries,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool CallsDriverItself(const dl_phdr_info& object) {
  const std::string name = std::filesystem::path(object.dlpi_name).filename();
  if (name.starts_with("libnvidia-") || name.starts_with("libcudadebugger")) return false;
  // We load the driver too, so its mere presence says nothing.
  return IsClosedLibrary(name) || DynamicSection(object).Needs("libcuda.so");
}

std::string FindClosedLibrary() {
  struct Search {
    uint64_t searched_loads = 0;
    uint64_t loads = 0;
    std::string found;
    bool driver_is_called = false;
  };
  static auto& mutex = *new std::mutex;
  static auto& search = *new Search;
  const std::scoped_lock lock(mutex);
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void*) {
        search.loads = object->dlpi_adds;
        if (search.loads == search.searched_loads || !search.found.empty()) return 1;
        const std::string name = std::filesystem::path(object->dlpi_name).filename();
        if (IsClosedLibrary(name)) search.found = name;
        search.driver_is_called |= CallsDriverItself(*object);
        return 0;
      },
      nullptr);
  const bool is_new = std::exchange(search.searched_loads, search.loads) != search.loads;
  if (is_new && search.found.empty() && search.driver_is_called && !HasOurDriverApi()) {
    search.found = "libcuda.so.1";
  }
  return search.found;
}

}  // namespace devsan
