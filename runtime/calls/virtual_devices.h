// What the virtual devices are or will be. Asking starts none, so the program may still fork.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/host/modules.h"
#include "runtime/host/reports.h"
#include "runtime/host/status.h"

namespace devsan::calls {

// All but the architecture, which depends on the code that the program has yet to load.
CpuOptions VirtualDevicesAsGiven();
// With it. The first call chooses it for good.
const CpuOptions& SettleVirtualDevices(const Modules& modules);

// Applies CUDA_VISIBLE_DEVICES to devices that are about to start. If it hides all, they start
// anyway, and NeedVisibleDevice keeps the program from them.
void HideDevices(CpuOptions& options);
Status NeedVisibleDevice(Reports& reports);

// These convert between a device's two numbers; see visible_devices.h.
uint32_t IndexOfOrdinal(int ordinal);
std::optional<int> OrdinalOfIndex(uint32_t index);

}  // namespace devsan::calls
