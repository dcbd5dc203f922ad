#include "runtime/calls/virtual_devices.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/companion/client.h"
#include "runtime/devices/architectures.h"
#include "runtime/options/visible_devices.h"
#include "support/text.h"

namespace devsan::calls {
namespace {

constexpr Code kNoDevice{100};

struct Selection {
  std::string list;
  std::vector<uint32_t> indices;
  std::once_flag explained;
};

// Set before the runtime is, and null where every device has its index as its ordinal.
constinit Selection* selection = nullptr;

}  // namespace

CpuOptions VirtualDevicesAsGiven() {
  const RuntimeOptions& options = companion::Options();
  CpuOptions cpu{.devices = options.virtual_devices, .jobs = options.jobs, .seed = options.seed};
  if (options.virtual_memory != 0) cpu.memory = options.virtual_memory;
  return cpu;
}

const CpuOptions& SettleVirtualDevices(const Modules& modules) {
  static const CpuOptions& settled = *[&] {
    auto* cpu = new CpuOptions(VirtualDevicesAsGiven());
    if (const uint32_t given = companion::Options().virtual_arch; given != 0) {
      cpu->architecture = given;
    } else if (const auto newest = ChooseArchitecture(modules, CanBeVirtualDevice)) {
      // Compilers build for an old architecture by default, and such programs run on larger GPUs.
      if (*newest < cpu->architecture) cpu->sized_like = cpu->architecture;
      cpu->architecture = *newest;
    }
    return cpu;
  }();
  return settled;
}

void HideDevices(CpuOptions& options) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): CUDA reads it at the same point
  const char* list = std::getenv(kVisibleDevicesVariable);
  if (list == nullptr) return;
  options.visible = VisibleDevices(list, options.devices);
  selection = new Selection{list, options.visible, {}};
}

Status NeedVisibleDevice(Reports& reports) {
  if (selection == nullptr || !selection->indices.empty()) return {};
  const std::string& list = selection->list;
  // These two are the usual ways to ask for no device.
  if (!list.empty() && list != "-1") {
    std::call_once(selection->explained, [&] {
      reports.Report(Notice{
          .kind = NoticeKind::kNote,
          .text = Concat(kVisibleDevicesVariable, '=', list, " leaves a process no device, of ",
                         Plural(companion::Options().virtual_devices, "virtual device"),
                         "; --virtual-devices gives it more to choose from")});
    });
  }
  Status status{kNoDevice, Concat(kVisibleDevicesVariable, " hides every device")};
  status.expected = true;
  return status;
}

uint32_t IndexOfOrdinal(int ordinal) {
  return selection != nullptr ? selection->indices.at(ordinal) : ordinal;
}

std::optional<int> OrdinalOfIndex(uint32_t index) {
  if (selection == nullptr) return index;
  const auto found = std::ranges::find(selection->indices, index);
  if (found == selection->indices.end()) return std::nullopt;
  return found - selection->indices.begin();
}

}  // namespace devsan::calls
