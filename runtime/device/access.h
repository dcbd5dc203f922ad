// One access of the program, with all its checks in order.
#pragma once

#include "runtime/device/flags.h"
#include "runtime/device/races.h"
#include "runtime/device/unwritten.h"

namespace devsan::device {

DEVSAN_INLINE bool Wrote(abi::AccessInfo info, const Operands& operands) {
  if (info.op != abi::AtomicOp::kCompareExchange) return info.Writes();
  return operands.result[0] == operands.expected[0] && operands.result[1] == operands.expected[1];
}

DEVSAN_INLINE bool ChangedMemory(abi::AccessInfo info, const Operands& operands) {
  switch (info.op) {
    case abi::AtomicOp::kExchange:
    case abi::AtomicOp::kCompareExchange:
      return Wrote(info, operands) &&
             (operands.result[0] != operands.value[0] || operands.result[1] != operands.value[1]);
    case abi::AtomicOp::kAdd:
    case abi::AtomicOp::kXor:
      return operands.value[0] != 0;
    case abi::AtomicOp::kOr:
      return (operands.value[0] & ~operands.result[0]) != 0;
    default:
      return info.Writes();
  }
}

DEVSAN_INLINE void PerformOn(Thread& thread, const Access& access, const abi::ObjectView& view,
                             Perform perform, Operands& operands) {
  const abi::Space space = access.info.space;
  const bool translated = kIsVirtualDevice && Enabled(abi::kAllChecks) &&
                          space != abi::Space::kShared && space != abi::Space::kLocal;
  const uint64_t offset = translated ? reinterpret_cast<uint64_t>(view.data) - view.begin : 0;
  const bool in_window = !kIsVirtualDevice && space == abi::Space::kShared;
  const uint64_t data = access.address + offset - (in_window ? thread.shared_window : 0);
  perform(access.Has(kPartOfWord) ? data / 4 * 4 : data, &operands);

  if (kIsVirtualDevice && access.Has(kInWaitLoop)) {
    thread.changed_memory |= ChangedMemory(access.info, operands);
    // Only device memory has a second mapping.
    thread.read_host_memory |= offset == 0 && !IsShared(thread.shared_window, access.address);
  }
}

DEVSAN_INLINE void CheckedAccess(Thread& thread, const Access& access, abi::ObjectView view,
                                 Perform perform, Operands& operands) {
  const abi::AccessInfo info = access.info;
  if (kIsVirtualDevice && info.strength == abi::Strength::kVolatile &&
      info.space == abi::Space::kShared && !access.Has(kInWaitLoop)) {
    // Old code trusts a warp to run in step here. It gets its warning, but also the right result.
    Warp(thread.context.lane, abi::WarpOp::kActiveMask, 0, 0, 0, 0, access.site);
  }
  if (Enabled(abi::kAllChecks) && !CheckBounds(thread, access, view)) {
    Bits(access.size).CopyTo(operands.unwritten);
    return;
  }

  abi::FlagLock* lock = nullptr;
  const bool is_flag = IsFlagAccess(thread, access);
  if (is_flag) lock = LockFlag(thread.context.launch, thread.context.lane, access.address);

  // A value is never seen without its state: that is stored before it, and loaded after it.
  if (info.Writes()) TrackUnwritten(thread, access, view, operands);
  PerformOn(thread, access, view, perform, operands);
  if (!info.Writes()) TrackUnwritten(thread, access, view, operands);

  // After its record, so that an acquire covers the access itself.
  const bool wrote = Wrote(info, operands);
  if (!is_flag || RecordFlagAccess(thread, access, *lock, wrote)) {
    CheckRaces(thread, access, view, operands);
  }
  if (is_flag) {
    UnlockFlag(lock);
    if (wrote && info.Releases()) Tick(thread, thread.clocks.now);
  }
}

}  // namespace devsan::device
