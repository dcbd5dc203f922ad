#include "runtime/api/nvml/devices.h"

#include <algorithm>

#include "runtime/backends/gpu/stand_in/emulated.h"
#include "runtime/calls/session.h"
#include "runtime/calls/virtual_devices.h"
#include "runtime/companion/client.h"

namespace devsan::api::nvml {

uint32_t DeviceCount() { return calls::VirtualDevicesAsGiven().devices; }

std::string DeviceName() {
  return companion::Options().device == DeviceChoice::kCudaEmulated ? kEmulatedGpuName
                                                                    : kVirtualDeviceName;
}

uint64_t TotalMemory() { return calls::VirtualDevicesAsGiven().memory; }

uint32_t Architecture() { return calls::SettleVirtualDevices(calls::TheModules()).architecture; }

int FixedAttribute(uint32_t index, int attribute) {
  return DefaultVirtualAttribute(attribute, index);
}

std::optional<Use> UseOf(uint32_t index) {
  Runtime* runtime = calls::RunningRuntime();
  const std::optional<int> ordinal =
      runtime != nullptr ? calls::OrdinalOfIndex(index) : std::nullopt;
  if (!ordinal || runtime->IsUnloading()) return std::nullopt;
  if (static_cast<size_t>(*ordinal) >= runtime->devices.size()) return std::nullopt;
  Device& device = *runtime->devices[*ordinal];
  const Runtime::Lock lock = runtime->Enter();
  return Use{.memory = device.backend().TotalMemory() - device.backend().FreeMemory(),
             .is_busy = !std::ranges::all_of(runtime->timeline.HorizonOf(&device).markers,
                                             [](const auto& marker) { return marker->Reached(); })};
}

}  // namespace devsan::api::nvml
