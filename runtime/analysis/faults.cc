#include "runtime/analysis/faults.h"

namespace devsan {
namespace {

using abi::RecordKind;

// The last variable that starts at or below `offset`, or else the first.
std::optional<ObjectInfo> SharedObjectNear(const LaunchFacts& launch, uint64_t offset) {
  const abi::SharedVariable* best = nullptr;
  for (const abi::SharedVariable& variable : launch.description->shared_variables) {
    const bool starts_below = static_cast<int32_t>(offset) >= static_cast<int32_t>(variable.offset);
    if (best == nullptr || (starts_below ? variable.offset > best->offset || best->offset > offset
                                         : variable.offset < best->offset)) {
      best = &variable;
    }
  }
  if (best == nullptr) return std::nullopt;
  const bool dynamic = best->size == 0;
  return ObjectInfo{.kind = dynamic ? ObjectKind::kDynamicShared : ObjectKind::kSharedVariable,
                    .name = best->name,
                    .begin = best->offset,
                    .size = dynamic ? launch.dynamic_shared_size : best->size};
}

std::optional<ObjectInfo> ObjectOfBadAccess(const LaunchFacts& launch, ProgramView& program,
                                            const abi::Record& record) {
  const bool has_root = record.operand != abi::kNoRoot;
  const abi::Space space = SpaceOf(record);
  if (space == abi::Space::kShared)
    return SharedObjectNear(launch, has_root ? record.operand : record.address);
  if (space == abi::Space::kGlobal) {
    if (auto object = has_root ? program.FindObject(record.operand, false) : std::nullopt)
      return object;
    if (record.detail == 0) return program.FindObject(record.address, true);
  }
  if (record.detail == 0) return std::nullopt;
  return ObjectInfo{
      .kind = space == abi::Space::kLocal ? ObjectKind::kLocalArray : ObjectKind::kParameters,
      .name = launch.description->sites[record.site].local_name,
      .begin = record.operand,
      .size = record.detail};
}

Finding DescribeBadAccess(const LaunchFacts& launch, ProgramView& program,
                          const abi::Record& record) {
  Finding finding = launch.NewFinding(FindingKind::kOutOfBounds, Cause::kNone);
  finding.object = ObjectOfBadAccess(launch, program, record);
  Access access = launch.Describe(ActorOf(record), record.address, SpaceOf(record));
  if (access.space == abi::Space::kShared && record.address >> 32 == 0) {
    // Shared addresses have 32 bits, so one far below its array wraps.
    access.address = static_cast<int64_t>(static_cast<int32_t>(record.address));
  }
  if (finding.object && finding.object->kind == ObjectKind::kConstantVariable)
    access.space = abi::Space::kConstant;
  finding.accesses = {std::move(access)};

  if (record.kind == RecordKind::kMisaligned) {
    finding.kind = FindingKind::kMisalignedAccess;
  } else if (!finding.object) {
    finding.kind = FindingKind::kInvalidAddress;
    finding.cause = record.address < abi::kNullPageSize    ? Cause::kNullPointer
                    : program.IsHostMemory(record.address) ? Cause::kPageableHostMemory
                                                           : Cause::kWildPointer;
  } else if (finding.object->freed) {
    finding.kind = FindingKind::kUseAfterFree;
  }
  return finding;
}

// For a fault between this thread and another of its block.
std::optional<Finding> WithPartner(const LaunchFacts& launch, const abi::Record& record,
                                   Finding finding, uint64_t partner_index) {
  const Actor partner = {
      .thread = record.thread - IndexInBlock(record.thread) + IndexInBlock(partner_index),
      .site = record.detail};
  if (!launch.IsValid(partner)) return std::nullopt;
  finding.accesses = {launch.Describe(ActorOf(record), 0, abi::Space::kShared),
                      launch.Describe(partner, 0, abi::Space::kShared)};
  return finding;
}

}  // namespace

abi::Space SpaceOf(const abi::Record& record) {
  if ((record.flags & abi::kInSharedMemory) != 0) return abi::Space::kShared;
  return (record.flags & abi::kInLocalMemory) != 0 ? abi::Space::kLocal : abi::Space::kGlobal;
}

std::optional<ObjectInfo> ObjectAt(const LaunchFacts& launch, ProgramView& program,
                                   const abi::Record& record) {
  switch (SpaceOf(record)) {
    case abi::Space::kShared:
      return SharedObjectNear(launch, record.address);
    case abi::Space::kGlobal:
      return program.FindObject(record.address, false);
    default:
      return std::nullopt;
  }
}

std::optional<Finding> DescribeFault(const LaunchFacts& launch, ProgramView& program,
                                     const abi::Record& record) {
  const auto alone = [&](FindingKind kind, Cause cause) {
    Finding finding = launch.NewFinding(kind, cause);
    finding.accesses = {launch.Describe(ActorOf(record), record.address, SpaceOf(record))};
    return finding;
  };
  switch (record.kind) {
    case RecordKind::kBadAddress:
    case RecordKind::kMisaligned:
      return DescribeBadAccess(launch, program, record);
    case RecordKind::kUnwrittenUse: {
      const Actor use = {.thread = record.thread, .site = record.detail};
      if (!launch.IsValid(use)) return std::nullopt;
      Finding finding = alone(FindingKind::kUninitializedRead, Cause::kNone);
      if (record.address != 0) {
        finding.object = ObjectAt(launch, program, record);
      } else if (const abi::Space space = launch.description->sites[record.site].Info().space;
                 space != abi::Space::kGeneric) {
        finding.accesses[0].space = space;
      }
      if (use.site != record.site) {
        finding.accesses.push_back(launch.Describe(use, 0, SpaceOf(record)));
        finding.accesses.back().type = AccessType::kUse;
      }
      return finding;
    }
    case RecordKind::kAssert: {
      Finding finding =
          alone(FindingKind::kDeviceAssert, record.operand != 0 ? Cause::kNone : Cause::kTrap);
      if (record.operand != 0) finding.text = program.ReadString(record.operand);
      return finding;
    }
    case RecordKind::kLaneNotInMask: {
      Finding finding = alone(FindingKind::kInvalidWarpMask, Cause::kLaneNotInMask);
      finding.accesses[0].mask = record.operand;
      return finding;
    }
    case RecordKind::kDivergentBarrier:
      return WithPartner(launch, record,
                         launch.NewFinding(FindingKind::kBarrierDivergence, Cause::kNone),
                         record.operand);
    case RecordKind::kMaskMismatch: {
      auto finding = WithPartner(
          launch, record, launch.NewFinding(FindingKind::kInvalidWarpMask, Cause::kMasksDisagree),
          record.address >> 32);
      if (finding) {
        finding->accesses[0].mask = record.operand;
        finding->accesses[1].mask = record.address;
      }
      return finding;
    }
    case RecordKind::kStackOverflow: {
      Finding finding = alone(FindingKind::kOutOfBounds, Cause::kStackOverflow);
      finding.accesses[0].type = AccessType::kUse;  // Its site is a call, and waits for nothing.
      return finding;
    }
    default:
      return std::nullopt;
  }
}

}  // namespace devsan
