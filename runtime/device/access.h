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

// From the program's address of the data to the kernel's.
DEVSAN_INLINE uint64_t Translation(const Access& access, const abi::ObjectView& view) {
  const abi::Space space = access.info.space;
  const bool translated = kIsVirtualDevice && Enabled(abi::kAllChecks) &&
                          space != abi::Space::kShared && space != abi::Space::kLocal;
  return translated ? reinterpret_cast<uint64_t>(view.data) - view.begin : 0;
}

DEVSAN_INLINE void NoteTurn(Thread& thread, const Access& access, const abi::ObjectView& view,
                            const Operands& operands) {
  if (!kIsVirtualDevice || !access.Has(kInWaitLoop)) return;
  thread.changed_memory |= ChangedMemory(access.info, operands);
  // Only device memory has a second mapping.
  thread.read_host_memory |=
      Translation(access, view) == 0 && !IsShared(thread.shared_window, access.address);
}

DEVSAN_INLINE void PerformOn(Thread& thread, const Access& access, const abi::ObjectView& view,
                             Perform perform, Operands& operands) {
  const bool in_window = !kIsVirtualDevice && access.info.space == abi::Space::kShared;
  const uint64_t data =
      access.address + Translation(access, view) - (in_window ? thread.shared_window : 0);
  perform(access.Has(kPartOfWord) ? data / 4 * 4 : data, &operands);
  NoteTurn(thread, access, view, operands);
}

DEVSAN_INLINE bool IsPoll(const Access& access) {
  const bool is_word = (access.size == 4 || access.size == 8) && !access.Has(kPartOfWord);
  return access.Has(kInWaitLoop) && access.info.Reads() &&
         (is_word || (!access.info.Writes() && access.size < 4));
}

// A poll that changes nothing and reads what it read last time might have run directly after that
// one. So it needs no record, and leaves the flag's lock to the threads that have news.
DEVSAN_INLINE bool RepeatPoll(Thread& thread, const Access& access, const abi::ObjectView& view,
                              Perform perform, Operands& operands) {
  if (thread.poll != IdentityOf(access) || thread.poll_clock != thread.clocks.now) return false;
  if (access.info.Writes()) {
    operands.result[0] = thread.polled_value;
    const uint64_t data = access.address + Translation(access, view);
    const uint64_t now = access.size == 4 ? Load(reinterpret_cast<uint32_t*>(data), Reach::kHost)
                                          : Load(reinterpret_cast<uint64_t*>(data), Reach::kHost);
    if (now != thread.polled_value || ChangedMemory(access.info, operands)) return false;
    NoteTurn(thread, access, view, operands);
    Bits(access.size).CopyTo(operands.unwritten);
    return true;
  }
  PerformOn(thread, access, view, perform, operands);
  if (operands.result[0] != thread.polled_value) return false;
  TrackUnwritten(thread, access, view, operands);
  return true;
}

DEVSAN_INLINE void CheckAndPerform(Thread& thread, const Access& access, abi::ObjectView view,
                                   Perform perform, Operands& operands) {
  const abi::AccessInfo info = access.info;
  if (kIsVirtualDevice && info.strength == abi::Strength::kVolatile &&
      info.space == abi::Space::kShared && !access.Has(kInWaitLoop)) {
    // Old code trusts a warp to run in step here. It gets its warning, but also the right result.
    Warp(thread.context.lane, abi::WarpOp::kActiveMask, 0, 0, 0, 0, access.site);
  }
  if (Enabled(abi::kTraceAccesses)) {
    SendInOrder(thread, At(thread.context.lane, access.address,
                           {.kind = abi::RecordKind::kTracedAccess, .site = access.site}));
  }
  if (Enabled(abi::kAllChecks) && !CheckBounds(thread, access, view)) {
    Bits(access.size).CopyTo(operands.unwritten);
    return;
  }

  abi::FlagLock* lock = nullptr;
  const bool is_flag = IsFlagAccess(thread, access);
  const bool is_poll = is_flag && IsPoll(access);
  if (is_poll && RepeatPoll(thread, access, view, perform, operands)) return;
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
  if (is_poll) {
    thread.poll = IdentityOf(access);
    thread.polled_value = operands.result[0];
    thread.poll_clock = thread.clocks.now;
  } else if (is_flag || (RecordsFlags() && info.Writes() && info.space != abi::Space::kLocal)) {
    thread.poll = 0;
  }
}

DEVSAN_INLINE void CheckedAccess(Thread& thread, const Access& access, const abi::ObjectView& view,
                                 Perform perform, Operands& operands) {
  if (RecordsFlags() && access.info.strength != abi::Strength::kPlain) {
    return OneLaneAtATime(LaneIndex(thread.context.lane), [&]() __attribute__((always_inline)) {
      CheckAndPerform(thread, access, view, perform, operands);
    });
  }
  CheckAndPerform(thread, access, view, perform, operands);
}

}  // namespace devsan::device
