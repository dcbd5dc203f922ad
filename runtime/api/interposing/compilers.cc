#include "runtime/api/interposing/compilers.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/api/interposing/imports.h"
#include "runtime/api/interposing/machine_code.h"
#include "runtime/compilation/given_source.h"
#include "runtime/host/dynamic_section.h"

namespace devsan::api {
namespace {

constexpr std::string_view kCreateProgram = "nvrtcCreateProgram";
constexpr std::string_view kCompile = "nvrtcCompileProgram";
constexpr std::string_view kCreateLinker = "nvJitLinkCreate";  // Also as __nvJitLinkCreate_13_0.

// The type of the last two.
using TakesOptions = int (*)(void* handle, int count, const char* const* options);

// A second request is an error in CUDA 12, and one beside -G draws a warning.
bool AsksForLines(const char* option) {
  std::string_view name = option != nullptr ? option : "";
  name.remove_prefix(std::min(name.find_first_not_of(" -"), name.size()));
  name = name.substr(0, name.find_first_of(" ="));
  return name == "lineinfo" || name == "generate-line-info" || name == "G" || name == "g" ||
         name == "device-debug";
}

int CallWithLines(TakesOptions function, void* handle, int count, const char* const* options) {
  if (count < 0 || (count > 0 && options == nullptr)) return function(handle, count, options);
  std::vector<const char*> all(options, options + count);
  if (std::ranges::none_of(all, AsksForLines)) all.push_back("-lineinfo");
  return function(handle, static_cast<int>(all.size()), all.data());
}

using CreateProgram = int (*)(void* program, const char* source, const char* name, int header_count,
                              const char* const* headers, const char* const* header_names);

// Some callers pass a library's headers as strings. Under their own names they are known as such.
bool IsLibraryHeader(std::string_view name) {
  return std::ranges::any_of(std::array{"cuda/", "cub/", "thrust/", "nv/", "cupy/"},
                             [&](const char* folder) { return name.starts_with(folder); });
}

// NVRTC copies the strings.
int CallWithKeptFiles(CreateProgram function, void* program, const char* source, const char* name,
                      int header_count, const char* const* headers,
                      const char* const* header_names) {
  if (source == nullptr)
    return function(program, source, name, header_count, headers, header_names);
  std::deque<std::string> texts;
  const auto keep = [&](const char* file, const char* text) {
    return texts.emplace_back(WithKeptFile(file != nullptr ? file : "", text)).c_str();
  };
  std::vector<const char*> kept;
  for (int i = 0; i < header_count && headers != nullptr && header_names != nullptr; ++i) {
    const bool stays =
        headers[i] == nullptr || header_names[i] == nullptr || IsLibraryHeader(header_names[i]);
    kept.push_back(stays ? headers[i] : keep(header_names[i], headers[i]));
  }
  return function(program, keep(name, source), name, header_count,
                  kept.empty() ? headers : kept.data(), header_names);
}

// Gives a function that calls `kCall` with `function` and its own arguments.
template <auto kCall, typename... Parameters>
void* Wrap(int (*function)(Parameters...)) {
  // A process can hold several versions of each library, and nvJitLink has a name for each release.
  constexpr size_t kMostFunctions = 64;
  using Function = int (*)(Parameters...);
  static constinit std::array<Function, kMostFunctions> wrapped{};
  static constexpr auto kWrappers = []<size_t... kSlots>(std::index_sequence<kSlots...>) {
    return std::array<Function, kMostFunctions>{
        [](Parameters... arguments) { return kCall(wrapped[kSlots], arguments...); }...};
  }(std::make_index_sequence<kMostFunctions>());
  for (size_t slot = 0; slot < kMostFunctions; ++slot) {
    if (wrapped[slot] == nullptr) wrapped[slot] = function;
    if (wrapped[slot] == function) return reinterpret_cast<void*>(kWrappers[slot]);
  }
  return reinterpret_cast<void*>(function);
}

// Null for a function that stays as it is.
void* WrapperOf(std::string_view name, void* function) {
  if (name == kCreateProgram)
    return Wrap<CallWithKeptFiles>(reinterpret_cast<CreateProgram>(function));
  if (name == kCompile || name == kCreateLinker || name.starts_with("__nvJitLinkCreate_"))
    return Wrap<CallWithLines>(reinterpret_cast<TakesOptions>(function));
  return nullptr;
}

// Every later lookup, by the loader or by dlsym with any handle, then finds `function`.
void Redefine(const dl_phdr_info& object, const Elf64_Sym& symbol, void* function) {
  const auto address = reinterpret_cast<uint64_t>(&symbol.st_value);
  if (const WritableSegment writable(object, address); writable) {
    *reinterpret_cast<uint64_t*>(address) = reinterpret_cast<uint64_t>(function) - object.dlpi_addr;
  }
}

using Wrappers = std::map<void*, void*>;  // By the function that each wraps.

// Objects that were loaded together with the library may be bound to it already.
void Rebind(Wrappers& wrappers) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* argument) {
        const auto& all = *static_cast<const Wrappers*>(argument);
        const DynamicSection dynamic(*object);
        if (!dynamic.Needs("libnvrtc") && !dynamic.Needs("libnvJitLink")) return 0;
        ReplaceBoundImports(*object, [&](std::string_view /*name*/, void* bound) {
          const auto found = all.find(bound);
          return found != all.end() ? found->second : nullptr;
        });
        return 0;
      },
      &wrappers);
}

}  // namespace

void AskForLineInformation(const dl_phdr_info& object, const ElfFile& file) {
  if (!file.MayHaveSymbol(SHT_DYNSYM, kCompile) && !file.MayHaveSymbol(SHT_DYNSYM, kCreateLinker)) {
    return;
  }
  const Elf64_Sym* next = DynamicSection(object).Table<Elf64_Sym>(DT_SYMTAB);
  Wrappers wrappers;
  file.VisitSymbols(SHT_DYNSYM, [&](std::string_view name, const Elf64_Sym& symbol) {
    const Elf64_Sym& loaded = *next++;
    if (symbol.st_shndx == SHN_UNDEF || loaded.st_value != symbol.st_value) return;
    void* function = reinterpret_cast<void*>(object.dlpi_addr + symbol.st_value);
    if (void* wrapper = WrapperOf(name, function)) {
      Redefine(object, loaded, wrapper);
      wrappers[function] = wrapper;
    }
  });
  if (!wrappers.empty()) Rebind(wrappers);
}

}  // namespace devsan::api
