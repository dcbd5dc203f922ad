#include "runtime/devices/architectures.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "support/fat_binary.h"
#include "support/offload_bundle.h"
#include "support/text.h"

namespace devsan {
namespace {

using Entry = FatBinary::Entry;

// How what we run compares with what a real device would. The greater is the better.
enum class Match : uint8_t { kDeviceRunsNone, kDevicePrefersMachineCode, kExact };

// A module's code. Whether a cubin holds PTX shows only when the code generator has unpacked it. So
// until then we count on machine code only where there is nothing else.
struct ModuleCode {
  FatBinary binary;
  size_t image = 0;

  bool CountsOn(const Entry& entry) const {
    const Entry* any = LikelyFor(entry.architecture.number);
    return any != nullptr && any->kind == entry.kind;
  }
  const Entry* LikelyFor(uint32_t device) const {
    const Entry* ptx = binary.PtxFor(device);
    return ptx != nullptr ? ptx : binary.CodeFor(device);
  }
  const Entry& ReadFor(const abi::ModuleDescription& description) const {
    return binary.entries.at(description.entries.at(image));
  }
};

// Of a linked module's parts, the one with the oldest code stands for all: a library such as CUDA's
// device runtime has PTX only for the newest architecture, whatever the program was built for.
std::optional<ModuleCode> CodeOf(const Module& module) {
  std::optional<ModuleCode> oldest;
  uint32_t oldest_number = UINT32_MAX;
  for (size_t image = 0; image < module.images.size(); ++image) {
    Result<FatBinary> binary = FatBinary::Parse(module.images[image]);
    if (!binary) continue;
    ModuleCode code{*std::move(binary), image};
    uint32_t newest = 0;
    for (const Entry& entry : code.binary.entries) {
      if (code.CountsOn(entry)) newest = std::max(newest, entry.architecture.number);
    }
    if (newest == 0 || newest >= oldest_number) continue;
    oldest_number = newest;
    oldest = std::move(code);
  }
  return oldest;
}

Match MatchOf(const FatBinary& code, const Entry& run, uint32_t device) {
  if (!run.RunsOn(device)) return Match::kDeviceRunsNone;
  return code.CodeFor(device)->architecture > run.architecture ? Match::kDevicePrefersMachineCode
                                                               : Match::kExact;
}

std::string DescribeMismatch(const FatBinary& code, Architecture ptx, abi::Target device) {
  const std::string device_name = Architecture{device.architecture}.Name();
  std::string text =
      Concat("the device is ", device_name, ", but devsan runs PTX for ", ptx.Name(), ", since ");
  if (const Entry* machine_code = code.MachineCodeFor(device.architecture)) {
    const std::string name = machine_code->architecture.Name();
    const std::string virtual_name = ReplaceAll(name, "sm_", "compute_");
    Append(text, "the program has only machine code for ", name,
           "; kernels that the host chooses by the device may differ or be empty, so build with "
           "-lineinfo or -gencode arch=",
           virtual_name, ",code=", virtual_name);
  } else {
    Append(text, "a module has no code for ", device_name, "; build it for that too");
  }
  if (device.kind == abi::Target::Kind::kCpu && ptx.number != device.architecture) {
    Append(text, ", or run with --virtual-arch ", Architecture{ptx.number}.Name());
  }
  return text;
}

void NoteCode(Reports& reports, const std::string& run, std::set<std::string> all) {
  all.erase(run);
  reports.NoteCode(run, {all.begin(), all.end()});
}

}  // namespace

std::optional<uint32_t> ChooseArchitecture(const Modules& modules, bool (*is_possible)(uint32_t)) {
  std::vector<ModuleCode> codes;
  std::map<uint32_t, bool> candidates;  // With whether some module has PTX for it.
  bool has_framework = false;
  for (const Module* module : modules.Loaded()) {
    has_framework |= module->is_trusted;
    if (module->is_trusted) continue;
    std::optional<ModuleCode> code = CodeOf(*module);
    if (!code) continue;
    for (const Entry& entry : code->binary.entries) {
      const uint32_t number = entry.architecture.number;
      if (code->CountsOn(entry) && is_possible(number)) {
        candidates[number] |= entry.kind == FatBinary::Kind::kPtx;
      }
    }
    codes.push_back(*std::move(code));
  }
  if (candidates.empty()) return std::nullopt;
  const auto preference = [&](const auto& candidate) {
    const auto [device, has_ptx] = candidate;
    Match worst = Match::kExact;
    for (const ModuleCode& code : codes) {
      worst = std::min(worst, MatchOf(code.binary, *code.LikelyFor(device), device));
    }
    // A wheel's machine code for every GPU says nothing about the kernels that the script compiles.
    constexpr uint32_t kUsual = 80;
    return std::tuple(worst, has_ptx, has_framework && !has_ptx && device == kUsual, device);
  };
  return std::ranges::max_element(candidates, {}, preference)->first;
}

void ReportChosenCode(const Module& module, const abi::ModuleDescription& description,
                      abi::Target device, Reports& reports) {
  std::set<std::string> names;
  if (device.gfx != 0) {
    if (const auto bundle = OffloadBundle::TryParse(module.images.front())) {
      for (const OffloadBundle::Entry& entry : bundle->entries) {
        if (entry.gfx != 0) names.insert(GfxName(entry.gfx));
      }
    }
    NoteCode(reports, GfxName(device.gfx), std::move(names));
    return;
  }
  const std::optional<ModuleCode> code = CodeOf(module);
  if (!code) return;
  for (const Entry& entry : code->binary.entries) {
    if (entry.kind != FatBinary::Kind::kOther) names.insert(entry.architecture.Name());
  }
  const Entry& run = code->ReadFor(description);
  NoteCode(reports, run.architecture.Name(), std::move(names));
  // The program cannot build a framework's code otherwise.
  if (!module.is_trusted && MatchOf(code->binary, run, device.architecture) != Match::kExact) {
    reports.Report(Notice{.kind = NoticeKind::kNote,
                          .text = DescribeMismatch(code->binary, run.architecture, device)});
  }
}

std::optional<uint32_t> FindOlderCode(const Module& module,
                                      const abi::ModuleDescription& description) {
  const std::optional<ModuleCode> code = CodeOf(module);
  if (!code) return std::nullopt;
  const Entry& run = code->ReadFor(description);
  const uint32_t current = run.architecture.number;
  // If one cubin holds PTX, the others do too.
  const Entry* entry = run.kind == FatBinary::Kind::kPtx ? code->binary.PtxFor(current - 1)
                                                         : code->binary.CodeFor(current - 1);
  const uint32_t older = entry->architecture.number;
  return older < current ? std::optional(older) : std::nullopt;
}

}  // namespace devsan
