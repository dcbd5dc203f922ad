// The device's side of the ring; abi/ring.h has the protocol.
#pragma once

#include "runtime/abi/ring.h"
#include "runtime/device/platform.h"

namespace devsan::device {

// Counts something that the host will not hear of, and ends every wait of this library.
DEVSAN_INLINE void Abandon(abi::DeviceState& device) {
  if (FetchAdd(&device.dropped, uint64_t{1}) == 0) Store(&device.ring->abandoned, 1U, Reach::kHost);
}

// Returns false once the host has stopped reading.
DEVSAN_INLINE bool WaitForSlot(abi::DeviceState& device, uint64_t ticket) {
  uint64_t seen = Load(&device.known_consumed, Reach::kDevice);
  if (ticket - seen < device.capacity) return true;

  uint64_t last_progress = Nanoseconds();
  while (Load(&device.dropped, Reach::kDevice) == 0) {
    const uint64_t consumed = Load(&device.ring->consumed, Reach::kHost);
    const uint64_t now = Nanoseconds();
    if (consumed != seen) {
      Store(&device.known_consumed, consumed, Reach::kDevice);
      seen = consumed;
      last_progress = now;
    }
    const uint64_t queue = ticket - consumed;
    if (queue < device.capacity) return true;
    if (now - last_progress > device.patience_ns) break;
    // Sleeping by our place in the queue keeps thousands of waiting threads off the bus.
    const uint64_t ahead = queue - device.capacity;
    Relax(ahead > 10'000 ? 1'000'000 : 1'000 + 100 * static_cast<uint32_t>(ahead));
  }
  return false;
}

DEVSAN_INLINE void WriteRecord(abi::DeviceState& device, const abi::Record& record) {
  const uint64_t ticket = FetchAdd(&device.reserved, uint64_t{1});
  if (!WaitForSlot(device, ticket)) {
    Abandon(device);
    return;
  }
  // Wide stores, because each one crosses the bus.
  using Quarter = uint32_t __attribute__((vector_size(16)));
  struct Quarters {
    Quarter first, second, third, fourth;
  };
  const auto quarters = __builtin_bit_cast(Quarters, record);
  abi::Record* slot = &device.records[ticket & (device.capacity - 1)];
  auto* words = reinterpret_cast<uint32_t*>(slot);
  auto* rest = reinterpret_cast<Quarters*>(slot);
  words[1] = quarters.first[1];
  words[2] = quarters.first[2];
  words[3] = quarters.first[3];
  rest->second = quarters.second;
  rest->third = quarters.third;
  rest->fourth = quarters.fourth;
  Order(Reach::kHost);
  Store(&slot->commit, abi::CommitOf(ticket), Reach::kHost);
}

}  // namespace devsan::device
