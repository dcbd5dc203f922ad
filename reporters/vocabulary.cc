#include "reporters/vocabulary.h"

#include <algorithm>
#include <array>

#include "devsan/kind.h"

namespace devsan::report {
namespace {

struct Tool {
  std::string_view name;
  abi::Checks checks;
};

constexpr std::array<Tool, 4> kTools = {{{"memcheck", abi::kCheckMemory},
                                         {"racecheck", abi::kCheckRaces},
                                         {"initcheck", abi::kCheckUnwritten},
                                         {"synccheck", abi::kCheckSync}}};

}  // namespace

// This compiles only while FindingKind and the public list have the same members.
std::string_view NameOf(FindingKind kind) {
#define DEVSAN_CASE(enumerator, name) \
  case FindingKind::enumerator:       \
    return name;
  switch (kind) { DEVSAN_INTERNAL_KINDS(DEVSAN_CASE) }
#undef DEVSAN_CASE
  return {};
}

std::string_view NameOf(Severity severity) {
  switch (severity) {
    case Severity::kWarning:
      return "warning";
    case Severity::kError:
      return "error";
  }
  return {};
}

std::string_view NameOf(Cause cause) {
  switch (cause) {
    case Cause::kNone:
      return "none";
    case Cause::kNullPointer:
      return "null-pointer";
    case Cause::kWildPointer:
      return "wild-pointer";
    case Cause::kPageableHostMemory:
      return "pageable-host-memory";
    case Cause::kHostTouchedDeviceMemory:
      return "host-touched-device-memory";
    case Cause::kStackOverflow:
      return "stack-overflow";
    case Cause::kDoubleFree:
      return "double-free";
    case Cause::kInteriorPointer:
      return "interior-pointer";
    case Cause::kForeignPointer:
      return "foreign-pointer";
    case Cause::kWrongFreeFunction:
      return "wrong-free-function";
    case Cause::kCopiedToHost:
      return "copied-to-host";
    case Cause::kMissingSyncwarp:
      return "missing-syncwarp";
    case Cause::kMissingBarrier:
      return "missing-barrier";
    case Cause::kMissingFence:
      return "missing-fence";
    case Cause::kNoOrderBetweenBlocks:
      return "no-order-between-blocks";
    case Cause::kScopeTooNarrow:
      return "scope-too-narrow";
    case Cause::kVolatile:
      return "volatile";
    case Cause::kSameValue:
      return "same-value";
    case Cause::kOnlyWarpOpBetween:
      return "only-warp-op-between";
    case Cause::kMissingEvent:
      return "missing-event";
    case Cause::kPinnedSourceChanged:
      return "pinned-source-changed";
    case Cause::kLaneNotInMask:
      return "lane-not-in-mask";
    case Cause::kMasksDisagree:
      return "masks-disagree";
    case Cause::kLaunchFailed:
      return "launch-failed";
    case Cause::kTrap:
      return "trap";
  }
  return {};
}

std::string_view NameOf(AccessType type) {
  switch (type) {
    case AccessType::kRead:
      return "read";
    case AccessType::kWrite:
      return "write";
    case AccessType::kAtomic:
      return "atomic";
    case AccessType::kFree:
      return "free";
    case AccessType::kWait:
      return "wait";
    case AccessType::kUse:
      return "use";
    case AccessType::kAssert:
      return "assert";
  }
  return {};
}

std::string_view NameOf(abi::Space space) {
  switch (space) {
    case abi::Space::kGeneric:
      return "generic";
    case abi::Space::kGlobal:
      return "global";
    case abi::Space::kShared:
      return "shared";
    case abi::Space::kLocal:
      return "local";
    case abi::Space::kConstant:
      return "constant";
  }
  return {};
}

std::string_view NameOf(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::kDeviceAllocation:
      return "device-allocation";
    case ObjectKind::kPinnedAllocation:
      return "pinned-allocation";
    case ObjectKind::kManagedAllocation:
      return "managed-allocation";
    case ObjectKind::kRegisteredHostMemory:
      return "registered-host-memory";
    case ObjectKind::kPoolPiece:
      return "pool-piece";
    case ObjectKind::kDeviceVariable:
      return "device-variable";
    case ObjectKind::kConstantVariable:
      return "constant-variable";
    case ObjectKind::kSharedVariable:
      return "shared-variable";
    case ObjectKind::kDynamicShared:
      return "dynamic-shared";
    case ObjectKind::kLocalArray:
      return "local-array";
    case ObjectKind::kParameters:
      return "parameters";
  }
  return {};
}

std::string_view NameOf(NoticeKind kind) {
  switch (kind) {
    case NoticeKind::kNote:
      return "note";
    case NoticeKind::kUnsupportedCall:
      return "unsupported-call";
    case NoticeKind::kUnsupportedLaunch:
      return "unsupported-launch";
    case NoticeKind::kUncheckedLaunch:
      return "unchecked-launch";
    case NoticeKind::kKernelTimeout:
      return "kernel-timeout";
    case NoticeKind::kLostRecords:
      return "lost-records";
    case NoticeKind::kToolFailure:
      return "tool-failure";
    case NoticeKind::kNoDeviceUsed:
      return "no-device-used";
    case NoticeKind::kTruncatedTrace:
      return "truncated-trace";
    case NoticeKind::kPartialTrace:
      return "partial-trace";
  }
  return {};
}

std::vector<std::string> ToolNames(abi::Checks checks) {
  std::vector<std::string> names;
  for (const Tool& tool : kTools) {
    if ((checks & tool.checks) != 0) names.emplace_back(tool.name);
  }
  return names;
}

abi::Checks ChecksOfTools(const std::vector<std::string>& names) {
  abi::Checks checks = abi::kNoChecks;
  for (const Tool& tool : kTools) {
    if (std::ranges::count(names, tool.name) != 0) checks |= tool.checks;
  }
  return checks;
}

std::string_view Definition(FindingKind kind) {
  switch (kind) {
    case FindingKind::kOutOfBounds:
      return "An access lies outside the object that its pointer came from.";
    case FindingKind::kUseAfterFree:
      return "An access reaches memory that has been freed.";
    case FindingKind::kInvalidAddress:
      return "An access goes through a null or wild pointer, or to memory that its side cannot "
             "reach.";
    case FindingKind::kMisalignedAccess:
      return "An access is not aligned as its type requires.";
    case FindingKind::kInvalidFree:
      return "A free is given a pointer that it cannot free.";
    case FindingKind::kLeak:
      return "Device memory is still held at exit.";
    case FindingKind::kUninitializedRead:
      return "A value that nothing wrote is used.";
    case FindingKind::kDataRace:
      return "Two threads of one launch conflict, and nothing orders them.";
    case FindingKind::kStreamRace:
      return "Launches, copies or frees conflict, and no stream, event or wait orders them.";
    case FindingKind::kBarrierDivergence:
      return "Threads of a block wait at different barriers.";
    case FindingKind::kInvalidWarpMask:
      return "The mask of a warp operation does not match the lanes that take part.";
    case FindingKind::kDeadlock:
      return "No thread of a launch can make progress.";
    case FindingKind::kApiError:
      return "A launch or another API call failed.";
    case FindingKind::kDeviceAssert:
      return "An assert failed in a kernel, or the kernel trapped.";
  }
  return {};
}

}  // namespace devsan::report
