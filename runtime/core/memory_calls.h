// Allocating and freeing. Each takes the runtime's lock, unless it is given it.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/core/runtime.h"

namespace devsan {

// `kind` is that of a device, pinned or managed allocation. A size of zero gives a null address.
Status Allocate(Runtime& runtime, const CallSite& call, Device& device, ObjectKind kind,
                uint64_t size, unsigned flags, uint64_t& address);
Status AllocateOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                        Device& device, uint64_t size, uint64_t& address);

// `pinned` says which of the API's two free functions this is.
Status Free(Runtime& runtime, const CallSite& call, Device& device, uint64_t address, bool pinned);
Status FreeOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                    uint64_t address);

Status RegisterHostMemory(Runtime& runtime, const CallSite& call, Device& device, uint64_t address,
                          uint64_t size, unsigned flags);
Status UnregisterHostMemory(Runtime& runtime, uint64_t address);

Status SetPeerAccess(Runtime& runtime, Device& device, Device& peer, bool enabled);
// Reports the device's leaks, frees all that the program has on it, and clears its fault.
Status ResetDevice(Runtime& runtime, const CallSite& call, Device& device);

// For the core's other calls. It comes as written unless it is the program's device memory.
Status NewAllocation(Runtime& runtime, Runtime::Lock& lock, Device& device, Allocation&& facts,
                     MemoryKind kind, std::shared_ptr<Allocation>& allocation);
// As Allocations::Find, but also finds what unseen code allocated. Needs the lock.
std::shared_ptr<Allocation> FindAllocation(Runtime& runtime, Device& device, uint64_t address,
                                           bool or_ends);

}  // namespace devsan
