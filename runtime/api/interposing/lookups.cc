#include "runtime/api/interposing/lookups.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <string_view>

#include "runtime/api/common/unsupported.h"
#include "runtime/api/driver/lookup.h"
#include "runtime/api/interposing/imports.h"
#include "runtime/api/interposing/unseen_loads.h"

namespace devsan::api {
namespace {

constexpr const char* kDriver = "libcuda.so.1";

bool IsNamedLikeDrivers(std::string_view name) {
  return name.size() > 2 && name.starts_with("cu") && name[2] >= 'A' && name[2] <= 'Z';
}

bool LiesIn(const void* function, std::string_view library_prefix) {
  Dl_info object{};
  if (function == nullptr || dladdr(function, &object) == 0) return false;
  const std::string_view path = object.dli_fname;
  return path.substr(path.rfind('/') + 1).starts_with(library_prefix);
}

bool LiesInDriver(const void* function) { return LiesIn(function, "libcuda.so"); }

// The program must not take a failure of ours for one of its own. A null handle finds nothing.
void* FindQuietly(void* handle, const char* name) {
  void* found = handle != nullptr ? dlsym(handle, name) : nullptr;
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the message for each thread
  return found;
}

void* OpenLoaded(const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD); }

// A newer driver's function would be handed our handles, and might launch unseen.
void* OurDriverFunction(const char* name) {
  void* ours = driver::FindBySymbol(name);
  return ours != nullptr ? ours : RefusalOfUnknownCall(name);
}

void* FindDriverFunction(void* handle, const char* name) {
  // We cannot search on from the caller, nor among its own dependencies.
  if (handle == RTLD_NEXT || handle == RTLD_DEFAULT) handle = OpenLoaded(kDriver);
  const void* found = FindQuietly(handle, name);
  // We have every function that we know, even if this driver is older.
  if (found == nullptr && driver::FindBySymbol(name) != nullptr)
    found = FindQuietly(handle, "cuInit");
  return LiesInDriver(found) ? OurDriverFunction(name) : nullptr;
}

void* Dlsym(void* handle, const char* name);
void* Dlvsym(void* handle, const char* name, const char* version);

void* FindLookup(std::string_view name) {
  if (name == "dlsym") return reinterpret_cast<void*>(Dlsym);
  if (name == "dlmopen") return reinterpret_cast<void*>(OpenInNamespace);
  if (name == "dlclose") return reinterpret_cast<void*>(CloseInAnyNamespace);
  return name == "dlvsym" ? reinterpret_cast<void*>(Dlvsym) : nullptr;
}

// Null if the program is to get what the loader finds.
void* FindOurs(void* handle, const char* name) {
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT) CatchUpWithLoader();
  if (IsNamedLikeDrivers(name)) return FindDriverFunction(handle, name);
  // Whoever asks for the next one wraps a function.
  return handle != RTLD_NEXT ? FindLookup(name) : nullptr;
}

// What RTLD_NEXT and RTLD_DEFAULT mean depends on the caller, which must stay the same.
void* Dlsym(void* handle, const char* name) {
  if (void* ours = FindOurs(handle, name)) return ours;
  [[clang::musttail]] return dlsym(handle, name);
}

void* Dlvsym(void* handle, const char* name, const char* version) {
  if (void* ours = FindOurs(handle, name)) return ours;
  [[clang::musttail]] return dlvsym(handle, name, version);
}

void* ReplacementOf(std::string_view name) {
  if (!IsNamedLikeDrivers(name)) return FindLookup(name);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it lies in a table of C strings
  const char* symbol = name.data();
  // The program's own function of such a name reaches the driver through us in its turn.
  const void* global = FindQuietly(RTLD_NEXT, symbol);
  if (global != nullptr && !LiesInDriver(global)) return nullptr;
  if (void* ours = driver::FindBySymbol(name)) return ours;
  return FindDriverFunction(RTLD_DEFAULT, symbol);
}

}  // namespace

void CatchUpWithLoader() {
  static constinit std::atomic<uint64_t> loads_seen = 0;
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* count) {
        *static_cast<uint64_t*>(count) = object->dlpi_adds;
        return 1;
      },
      &loads);
  if (loads_seen.exchange(loads) == loads) return;
  // See loaded_objects.cc. A dlopen of this library during exit would run its constructors again.
  [[maybe_unused]] const void* nothing = dlsym(RTLD_DEFAULT, "devsan_examine_v1");
  dlerror();  // NOLINT(concurrency-mt-unsafe): as in FindQuietly
}

void RedirectLookups(const dl_phdr_info& object) { ReplaceImports(object, ReplacementOf); }

}  // namespace devsan::api
