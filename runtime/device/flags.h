// Records the fences and flag accesses of a kernel that has any, for the host's happens-before
// analysis. A lock makes the access and its record one step, so ring order is the order in which
// the flag changed.
#pragma once

#include "runtime/device/bounds.h"
#include "runtime/device/clocks.h"

namespace devsan::device {

DEVSAN_INLINE void RecordFence(Thread& thread, uint32_t site) {
  if (!RecordsFlags()) return;
  SendInOrder(thread, {.kind = abi::RecordKind::kFence, .site = site});
  Tick(thread, thread.clocks.now);
  thread.news |= kHasFenced;
}

DEVSAN_INLINE bool MayRelease(const Thread& thread, const Access& access) {
  return access.info.Releases() || (thread.news & kHasFenced) != 0;
}

// An update that neither releases nor is looked at, such as a count, only continues the flag's
// release sequence. That is what the host assumes of an access that it never hears about.
DEVSAN_INLINE bool IsFlagAccess(const Thread& thread, const Access& access) {
  if (!RecordsFlags() || access.info.strength == abi::Strength::kPlain) return false;
  if (access.info.space == abi::Space::kLocal) return false;
  return access.info.kind == abi::AccessKind::kStore || access.Has(kResultUsed) ||
         access.info.Acquires() || (access.info.Writes() && MayRelease(thread, access));
}

DEVSAN_OUT_OF_LINE abi::FlagLock* LockFlag(const abi::Launch* launch, Lane* lane,
                                           uint64_t address) {
  // Blocks use the same shared addresses, but need not wait for one another.
  const uint64_t key =
      address / 16 + (IsShared(SharedWindow(lane), address) ? BlockIndex(lane) : 0);
  abi::FlagLock* lock = &launch->device->flag_locks[Mix(key) % abi::kFlagLocks];
  const uint32_t ticket = FetchAdd(&lock->tickets, 1U);
  // The wait is bounded, because a holder waits for nothing but the ring.
  while (const uint32_t queue = ticket - Load(&lock->serving, Reach::kDevice)) {
    constexpr uint32_t kLongestQueue = 1000;
    Relax(32 + ((queue < kLongestQueue ? queue : kLongestQueue) - 1) * 512);
  }
  Order(Reach::kDevice);
  return lock;
}

DEVSAN_INLINE void UnlockFlag(abi::FlagLock* lock) {
  Order(Reach::kDevice);
  FetchAdd(&lock->serving, 1U);
}

DEVSAN_INLINE uint64_t IdentityOf(const Access& access) {
  return uint64_t{access.site} << abi::kAddressBits | access.address;
}

// Call it under the lock, after the access. Returns false if the access told the host nothing new,
// as on most turns of a wait loop.
DEVSAN_INLINE bool RecordFlagAccess(Thread& thread, const Access& access, abi::FlagLock& lock,
                                    bool wrote) {
  const bool stores = access.info.kind == abi::AccessKind::kStore;
  const bool publishes = wrote && (stores || MayRelease(thread, access));
  uint32_t version = Load(&lock.version, Reach::kDevice);
  const uint64_t identity = IdentityOf(access);
  const bool repeats = access.Has(kInWaitLoop) && !stores && thread.turns != 0 &&
                       thread.flag_access == identity && thread.flag_version == version &&
                       (!publishes || thread.flag_clock == thread.clocks.now);
  if (repeats) return false;

  if (publishes) Store(&lock.version, ++version, Reach::kDevice);
  SendInOrder(
      thread,
      At(thread.context.lane, access.address,
         {.kind = abi::RecordKind::kFlagAccess, .site = access.site, .operand = wrote ? 1U : 0U}));
  if (access.info.Reads()) thread.news |= kHasAcquired;
  if (access.Has(kInWaitLoop)) {
    thread.flag_access = identity;
    thread.flag_version = version;
    thread.flag_clock = publishes ? thread.clocks.now : ~0U;
  }
  return true;
}

}  // namespace devsan::device
