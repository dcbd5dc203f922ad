// Looks at each program and library as it is loaded, before any of its code runs.
#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/api/interposing/closed_libraries.h"
#include "runtime/api/interposing/compilers.h"
#include "runtime/api/interposing/driver_watch.h"
#include "runtime/api/interposing/library_routes.h"
#include "runtime/api/interposing/lookups.h"
#include "runtime/api/interposing/profiler.h"
#include "runtime/api/interposing/static_runtime.h"
#include "runtime/api/interposing/unseen_loads.h"
#include "runtime/calls/session.h"
#include "runtime/host/elf_file.h"
#include "runtime/host/unseen_code.h"

namespace devsan::api {
namespace {

std::string NameOf(const dl_phdr_info& object) {
  const std::string path = object.dlpi_name;
  return path.empty() ? "the program" : path.substr(path.rfind('/') + 1);
}

void ExamineClosed(const dl_phdr_info& library) {
  WatchDriverCalls(library);
  RedirectExports(NameOf(library), library, ElfFile(library.dlpi_name));
}

void ExamineOpen(const dl_phdr_info& object) {
  const std::string name = NameOf(object);
  if (name.starts_with("libcudart.so.12")) calls::NoteCuda12();
  if (name.starts_with("libcudart."))
    return RedirectSharedRuntime(object, ElfFile(object.dlpi_name));
  if (name.starts_with("libcupti")) return DisableProfiler(object, ElfFile(object.dlpi_name));
  for (const char* vendors : {"libcuda.", "libnvidia-", "libcudadebugger", "libdevsan"}) {
    if (name.starts_with(vendors)) return;
  }
  RedirectLookups(object);
  RebindToRedirected(object);
  const ElfFile file(*object.dlpi_name == 0 ? "/proc/self/exe" : object.dlpi_name);
  NoteUnseenConstructors(name, object, file);
  AskForLineInformation(object, file);
  RedirectStaticRuntime(name, object, file);
  if (file.HasSection(".nvFatBinSegment")) RefuseStaticLibraries(object, file);
}

bool Holds(const dl_phdr_info& object, uint64_t address) {
  return std::ranges::any_of(
      std::span(object.dlpi_phdr, object.dlpi_phnum), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD &&
               address - (object.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
      });
}

// `starting` is an address in the object that is about to run its constructors, or zero.
void ExamineNewObjects(uint64_t starting) {
  using Loaded = std::map<std::pair<std::string, uint64_t>, dl_phdr_info>;  // By path and bias.
  struct Known {
    std::recursive_mutex mutex;
    Loaded objects;  // Each as it was when it was examined.
  };
  static auto& known = *new Known;
  const std::scoped_lock lock(known.mutex);
  Loaded loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* all) {
        (*static_cast<Loaded*>(all))[{object->dlpi_name, object->dlpi_addr}] = *object;
        return 0;
      },
      &loaded);
  std::erase_if(known.objects, [&](const auto& entry) {
    const auto& [identity, before] = entry;
    const auto now = loaded.find(identity);
    // It may have been unloaded, and loaded again at the same address.
    const bool is_gone = now == loaded.end() || (now->second.dlpi_subs != before.dlpi_subs &&
                                                 Holds(now->second, starting));
    if (is_gone) ForgetVendorCode(before);
    return is_gone;
  });
  std::vector<dl_phdr_info> closed;
  std::vector<dl_phdr_info> open;
  for (const auto& entry : loaded) {
    if (!known.objects.insert(entry).second) continue;
    (IsClosedLibrary(NameOf(entry.second)) ? closed : open).push_back(entry.second);
  }
  std::ranges::for_each(closed, ExamineClosed);
  std::ranges::for_each(open, ExamineOpen);
}

// For objects that were linked without the usual start files.
[[gnu::constructor]] void ExamineAtStart() {
  ExamineNewObjects(0);
  std::atexit(CatchUpWithLoader);
}

}  // namespace

// A library's constructors register its kernels, and may run before ours, or inside dlopen. But
// each object's _init first calls this profiling hook, if anything defines it.
extern "C" void __gmon_start__() {
  ExamineNewObjects(reinterpret_cast<uint64_t>(__builtin_return_address(0)));
}

// Looking this symbol up examines the new objects too. The loader calls its resolver under its own
// lock, so no other thread is then halfway through loading one.
extern "C" [[gnu::visibility("hidden")]] void* devsan_resolve_examine() {
  ExamineNewObjects(0);
  return nullptr;
}
extern "C" [[gnu::ifunc("devsan_resolve_examine")]] void devsan_examine_v1();

}  // namespace devsan::api
