#include "runtime/api/interposing/profiler.h"

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "runtime/api/interposing/machine_code.h"

namespace devsan::api {
namespace {

constexpr int kInvalidParameter = 1;
constexpr int kNotInitialized = 15;  // CUPTI's status where it cannot reach a driver.

int Fail() { return kNotInitialized; }

int Describe(int /*status*/, const char** text) {
  if (text == nullptr) return kInvalidParameter;
  *text = "CUPTI_ERROR_NOT_INITIALIZED (devsan's virtual device cannot be profiled)";
  return 0;
}

// The driver may be loaded later, so we look at where it would come from.
bool GetsOurDriverApi() {
  const char* folders = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe)
  return folders != nullptr &&
         std::string_view(folders).find("/devsan/driver") != std::string_view::npos;
}

}  // namespace

void DisableProfiler(const dl_phdr_info& library, const ElfFile& file) {
  if (!GetsOurDriverApi()) return;
  std::optional<WritableSegment> writable;
  file.VisitSymbols(SHT_DYNSYM, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
        !name.starts_with("cupti") || name == "cuptiGetVersion") {
      return;
    }
    const uint64_t address = library.dlpi_addr + symbol.st_value;
    if (!writable) writable.emplace(library, address);
    if (!*writable) return;
    const bool describes = name == "cuptiGetResultString" || name == "cuptiGetErrorMessage";
    // One that is too short only jumps to another.
    TryOverwrite(address, symbol.st_size,
                 JumpTo(describes ? reinterpret_cast<uint64_t>(&Describe)
                                  : reinterpret_cast<uint64_t>(&Fail)));
  });
}

}  // namespace devsan::api
