// The ring through which one device's kernels send records to the host.
//
//   host memory, mapped into the device        device memory
//   +------------+--------------------+        +-------------+---------------+
//   | RingHeader | Record[capacity]   |        | DeviceState | Tally[kTallies]|
//   +------------+--------------------+        +-------------+---------------+
//
// A writer takes the next ticket from DeviceState::reserved, waits until
// `ticket - consumed < capacity`, fills slot `ticket % capacity`, and stores CommitOf(ticket) in it
// with release order. The reader takes slots strictly in ticket order, so a record that happens
// before another also arrives before it. Atomics across the bus are not dependable, so each word
// in host memory has one writing side.
//
// A writer that sees no progress for `patience_ns` gives up and sets `abandoned`. From then on
// every record is dropped and counted, so a dead host never leaves a GPU hanging.
#pragma once

#include <stdint.h>

#include "runtime/abi/record.h"

namespace devsan::abi {

struct RingHeader {
  uint64_t consumed;  // The host writes it.
  // The host writes it. Polling threads of launches whose id is below it leave their kernel.
  uint32_t stop_below;
  uint32_t padding[13];
  uint32_t abandoned;  // The device writes it.
  uint32_t more_padding[15];
};
static_assert(sizeof(RingHeader) == 128);

constexpr uint32_t CommitOf(uint64_t ticket) { return static_cast<uint32_t>(ticket) | 1U << 31; }

// Counts one fault of one launch. Only the thread that claims `key` sends a record. Once the
// launch has ended, the host reads `count`, which includes that first time, and zeroes both.
struct Tally {
  uint64_t key;
  uint64_t count;
};

// Serialises the recorded accesses to the flags that hash to it. It serves tickets in order, or
// the threads that poll a flag would starve the one that is to change it.
struct alignas(32) FlagLock {
  uint32_t tickets;
  uint32_t serving;
  uint32_t version;  // Advances with every write.
};

inline constexpr uint32_t kTallies = 1 << 14;
inline constexpr uint32_t kFlagLocks = 1 << 12;

// The host fills the first five fields and zeroes the rest before the first launch.
struct DeviceState {
  RingHeader* ring;
  Record* records;
  uint64_t capacity;  // A power of two.
  uint64_t patience_ns;
  const uint64_t* object_table;  // The root node; see object.h.
  uint64_t padding[11];

  uint64_t reserved;
  uint64_t known_consumed;  // A copy of RingHeader::consumed that spares the bus.
  uint64_t dropped;
  // The latest launch in which an assert failed; its polling threads leave.
  uint64_t failed_launch;
  uint64_t more_padding[12];

  Tally tallies[kTallies];
  FlagLock flag_locks[kFlagLocks];
};

}  // namespace devsan::abi
