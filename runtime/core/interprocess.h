// Allocations and events that processes share, on the virtual device. Each process checks only its
// own accesses, so shared memory counts as written. Each takes the runtime's lock, unless it is
// given it.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/core/runtime.h"
#include "runtime/core/shared_memory.h"
#include "runtime/core/stream_calls.h"

namespace devsan {

// Fails, and says why, on a GPU.
Status NeedVirtualDevice(Runtime& runtime, const CallSite& call, Device& device);

// `pool` is where the allocation must have come from: null for a plain one.
Status ExportAllocation(Runtime& runtime, const CallSite& call, uint64_t address,
                        const MemoryPool* pool, SharedMemory::Name& name);
// With a pool, the program frees the result. Without one, it calls CloseImport.
Status ImportAllocation(Runtime& runtime, const CallSite& call, Device& device,
                        const SharedMemory::Name& name, const std::shared_ptr<MemoryPool>& pool,
                        uint64_t& address);
Status CloseImport(Runtime& runtime, const CallSite& call, uint64_t address);

Status ExportEvent(Runtime& runtime, const CallSite& call, Event& event, SharedMemory::Name& name);
Status ImportEvent(Runtime& runtime, const CallSite& call, const SharedMemory::Name& name,
                   Event& event);

// These need the lock, and do nothing to an event that is not shared.
// Call after the event has been recorded.
Status AnnounceRecord(Runtime& runtime, const Event& event);
// Call before waiting for the event. It takes the latest record that any process has made.
Status FollowRecord(Runtime& runtime, Event& event);

}  // namespace devsan
