#include "runtime/companion/loaded_objects.h"

#include <link.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace devsan::companion {
namespace {

bool HoldsThisCode(const LoadedObject& object) {
  const auto address = reinterpret_cast<uint64_t>(&ListLoadedObjects);
  return object.begin <= address && address < object.end;
}

LoadedObject Describe(const dl_phdr_info& info) {
  LoadedObject object{.bias = info.dlpi_addr, .begin = UINT64_MAX};
  for (int i = 0; i < info.dlpi_phnum; ++i) {
    const auto& segment = info.dlpi_phdr[i];
    if (segment.p_type != PT_LOAD) continue;
    object.begin = std::min(object.begin, object.bias + segment.p_vaddr);
    object.end = std::max(object.end, object.bias + segment.p_vaddr + segment.p_memsz);
  }
  const bool is_executable = info.dlpi_name[0] == '\0';
  std::error_code ignored;
  object.path = is_executable ? std::filesystem::read_symlink("/proc/self/exe", ignored)
                              : std::filesystem::absolute(info.dlpi_name, ignored);
  object.is_runtime = !is_executable && HoldsThisCode(object);
  return object;
}

}  // namespace

uint64_t LoadedObjectsVersion() {
  uint64_t version = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        *static_cast<uint64_t*>(result) = 1 + info->dlpi_adds + info->dlpi_subs;
        return 1;
      },
      &version);
  return version;
}

LoadedObjects ListLoadedObjects() {
  LoadedObjects list;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* result) {
        static_cast<LoadedObjects*>(result)->objects.push_back(Describe(*info));
        return 0;
      },
      &list);
  return list;
}

std::string RuntimePath() {
  for (LoadedObject& object : ListLoadedObjects().objects) {
    if (HoldsThisCode(object)) return std::move(object.path);
  }
  return {};
}

}  // namespace devsan::companion
