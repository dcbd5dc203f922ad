#include "runtime/checks/frees.h"

#include <memory>
#include <utility>

namespace devsan {
namespace {

using Origin = Allocation::Origin;

bool MayFree(Freer freer, const Allocation& allocation) {
  if (allocation.origin == Origin::kHeap) return freer == Freer::kKernel;
  if (allocation.origin == Origin::kImported || allocation.origin == Origin::kMapped ||
      allocation.kind == ObjectKind::kRegisteredHostMemory) {
    return false;
  }
  return freer ==
         (allocation.kind == ObjectKind::kPinnedAllocation ? Freer::kPinned : Freer::kDevice);
}

}  // namespace

Cause JudgeFree(const Allocations& allocations, Freer freer, uint64_t address,
                const Allocation* allocation, std::optional<ObjectInfo>& object) {
  object = allocation != nullptr ? allocation->Info() : allocations.Describe(address, false);
  if (!object || (allocation != nullptr && allocation->origin == Origin::kModule)) {
    return Cause::kForeignPointer;
  }
  if (address != object->begin) return Cause::kInteriorPointer;
  if (allocation == nullptr || object->freed) return Cause::kDoubleFree;
  return MayFree(freer, *allocation) ? Cause::kNone : Cause::kWrongFreeFunction;
}

Finding InvalidFree(const CallSite& call, Cause cause, uint64_t address,
                    std::optional<ObjectInfo> object) {
  Finding finding = call.NewFinding(FindingKind::kInvalidFree, cause);
  finding.accesses = {call.NewAccess(AccessType::kFree, address, 0)};
  finding.object = std::move(object);
  return finding;
}

void ReportLeaks(const Allocations& allocations, const std::function<bool(const Allocation&)>& test,
                 Reports& reports) {
  for (const std::shared_ptr<Allocation>& allocation : allocations.All()) {
    const bool is_programs = allocation->origin == Origin::kCall ||
                             allocation->origin == Origin::kStreamOrdered ||
                             allocation->origin == Origin::kHeap;
    // After a fault, the program could not have freed it.
    if (!is_programs || allocation->is_frameworks || allocation->IsFreed() ||
        !allocation->device->Health().ok() ||
        allocation->kind == ObjectKind::kRegisteredHostMemory || (test && !test(*allocation))) {
      continue;
    }
    reports.Report(Finding{
        .kind = FindingKind::kLeak,
        .object = allocation->Info(),
        .call = allocation->name,
        .host_stack = Frames(allocation->allocated_at),
        .host_thread = allocation->allocated_by ? *allocation->allocated_by : HostThread()});
  }
}

}  // namespace devsan
