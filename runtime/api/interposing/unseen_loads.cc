#include "runtime/api/interposing/unseen_loads.h"

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "runtime/companion/client.h"
#include "runtime/host/dynamic_section.h"
#include "runtime/host/unseen_code.h"

namespace devsan::api {
namespace {

constinit std::atomic<bool> has_namespaces = false;

bool LiesInOtherNamespace(uint64_t address) {
  Dl_info symbol{};
  void* object = nullptr;
  Lmid_t name_space = LM_ID_BASE;
  return dladdr1(reinterpret_cast<void*>(address), &symbol, &object, RTLD_DL_LINKMAP) != 0 &&
         dlinfo(object, RTLD_DI_LMID, &name_space) == 0 && name_space != LM_ID_BASE;
}

// The loader lists only the caller's own namespace.
void LookForOtherDrivers() {
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    if (line.find("/libcuda.so") == std::string::npos ||
        !LiesInOtherNamespace(std::strtoull(line.c_str(), nullptr, 16))) {
      continue;
    }
    return companion::Report(
        Notice{.kind = NoticeKind::kUncheckedProcess,
               .text = "code that was opened with dlmopen has loaded the CUDA driver, and devsan "
                       "cannot see its launches; open it with dlopen"});
  }
}

}  // namespace

void NoteUnseenConstructors(const std::string& name, const dl_phdr_info& object,
                            const ElfFile& file) {
  const DynamicSection dynamic(object);
  const bool has_constructors = dynamic.Value(DT_INIT_ARRAYSZ) != 0 || dynamic.Value(DT_INIT) != 0;
  const bool is_program = *object.dlpi_name == 0;  // Our own constructor comes before its.
  if (is_program || !has_constructors || !dynamic.Needs("libcuda.so") ||
      file.MayHaveSymbol(SHT_DYNSYM, "__gmon_start__") || HasOurDriverApi()) {
    return;
  }
  companion::Report(Notice{.kind = NoticeKind::kUncheckedProcess,
                           .text = "devsan cannot see the launches of the constructors of " + name +
                                   "; link it without -nostartfiles, or use --device cpu"});
}

// Where a file is searched for depends on the caller, which must stay the same.
void* OpenInNamespace(Lmid_t name_space, const char* file, int mode) {
  if (name_space != LM_ID_BASE && !has_namespaces.exchange(true)) std::atexit(LookForOtherDrivers);
  [[clang::musttail]] return dlmopen(name_space, file, mode);
}

int CloseInAnyNamespace(void* handle) {
  if (has_namespaces) LookForOtherDrivers();
  return dlclose(handle);
}

}  // namespace devsan::api
