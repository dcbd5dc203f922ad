// Special registers.
#pragma once

#include "instrument/lower/cpu/semantics/form.h"
#include "runtime/abi/virtual_device.h"

namespace devsan::semantics {

constexpr uint32_t LaneOf(const abi::CpuLane* lane) { return lane->linear_index % kWarpSize; }

#define DEVSAN_REGISTER(name, expression)                                            \
  extern "C" DEVSAN_INSTRUCTION Bits name([[maybe_unused]] const abi::CpuLane* lane, \
                                          [[maybe_unused]] uint32_t index) {         \
    return expression;                                                               \
  }

DEVSAN_REGISTER(Constant, index)
DEVSAN_REGISTER(ThreadIndex, index < 3 ? lane->index[index] : 0)
DEVSAN_REGISTER(BlockSize, index < 3 ? lane->block->size[index] : 0)
DEVSAN_REGISTER(BlockIndex, index < 3 ? lane->block->index[index] : 0)
DEVSAN_REGISTER(GridSize, index < 3 ? lane->block->grid_size[index] : 0)
DEVSAN_REGISTER(LaneIndex, LaneOf(lane))
DEVSAN_REGISTER(WarpIndex, lane->linear_index / kWarpSize)
DEVSAN_REGISTER(Worker, lane->block->multiprocessor)
DEVSAN_REGISTER(Workers, lane->block->multiprocessors)
DEVSAN_REGISTER(ThisLane, 1U << LaneOf(lane))
DEVSAN_REGISTER(LanesBelow, (1U << LaneOf(lane)) - 1)
DEVSAN_REGISTER(LanesUpTo, (2U << LaneOf(lane)) - 1)
DEVSAN_REGISTER(LanesFrom, ~0U << LaneOf(lane))
DEVSAN_REGISTER(LanesAbove, ~1U << LaneOf(lane))
DEVSAN_REGISTER(GridWorkspace, Field(lane->block->grid_workspace, index, 32))
// The clock ticks once a nanosecond. `index` is the number of low bits to drop.
DEVSAN_REGISTER(Time, abi::devsan_cpu_nanoseconds() >> index)

#undef DEVSAN_REGISTER

}  // namespace devsan::semantics
