// Allocating and freeing. Each takes the runtime's lock, unless it is given it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/core/runtime.h"

namespace devsan {

// `kind` is that of a device, pinned or managed allocation. A size of zero gives a null address.
Status Allocate(Runtime& runtime, const CallSite& call, Device& device, ObjectKind kind,
                uint64_t size, unsigned flags, uint64_t& address);
Status AllocateOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                        Device& device, uint64_t size, uint64_t& address,
                        const std::shared_ptr<MemoryPool>& pool = nullptr);

// `pinned` says which of the API's two free functions this is.
Status Free(Runtime& runtime, const CallSite& call, Device& device, uint64_t address, bool pinned);
Status FreeOnStream(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                    uint64_t address);

Status RegisterHostMemory(Runtime& runtime, const CallSite& call, Device& device, uint64_t address,
                          uint64_t size, unsigned flags);
Status UnregisterHostMemory(Runtime& runtime, uint64_t address);

Status SetPeerAccess(Runtime& runtime, Device& device, Device& peer, bool enabled);
void SetPoolAccess(Runtime& runtime, MemoryPool& pool, const Device& peer, bool enabled);
// Reports the device's leaks, frees all that the program has on it, and clears its fault.
Status ResetDevice(Runtime& runtime, const CallSite& call, Device& device);

// The rest are for the core's other calls, and need the lock.
Allocation FactsOf(const CallSite& call, ObjectKind kind, uint64_t size, unsigned flags = 0);
// It comes as written unless it is the program's device memory.
Status NewAllocation(Runtime& runtime, Runtime::Lock& lock, Device& device, Allocation&& facts,
                     MemoryKind kind, std::shared_ptr<Allocation>& allocation);
// As Allocations::Find, but also finds what unseen code allocated.
std::shared_ptr<Allocation> FindAllocation(Runtime& runtime, Device& device, uint64_t address,
                                           bool or_ends);
// Makes an allocation of memory that exists.
std::shared_ptr<Allocation> Adopt(Runtime& runtime, Device& device, Allocation&& facts,
                                  const Memory& memory);
// Work that is not ordered after this point of the stream races with the allocation.
Status BeginLifeOnStream(Runtime& runtime, const CallSite& call,
                         const std::shared_ptr<Queue>& queue, Allocation& allocation);

// Device memory that goes back when its last holder has gone.
std::shared_ptr<const Memory> OwnMemory(Runtime& runtime, Device& device, const Memory& memory);
Status HoldMemory(Runtime& runtime, Device& device, uint64_t size,
                  std::shared_ptr<const Memory>& held);

enum class Freer : uint8_t { kDevice, kPinned, kKernel };
// What is wrong with a free, or Cause::kNone. `allocation` is the one at `address`, or null.
Cause JudgeFree(Runtime& runtime, Freer freer, uint64_t address, const Allocation* allocation,
                std::optional<ObjectInfo>& object);
// Later operations find it freed.
void FreeNow(Runtime& runtime, const CallSite& call, const std::shared_ptr<Allocation>& allocation);

}  // namespace devsan
