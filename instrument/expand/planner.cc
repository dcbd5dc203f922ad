#include "instrument/expand/planner.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include <map>
#include <set>

#include "instrument/expand/choices.h"
#include "instrument/expand/directions.h"
#include "instrument/expand/swap_loops.h"
#include "instrument/ir/find.h"
#include "instrument/ir/operand_rules.h"
#include "instrument/ir/origins.h"
#include "runtime/abi/virtual_device.h"

namespace devsan {
namespace {

namespace pattern = llvm::PatternMatch;
using abi::Space;

// Beyond this, parameters are looked up by the kernel, to keep its argument block small.
constexpr size_t kMostParameterRoots = 32;

Space SpaceOf(const llvm::CallInst& access) {
  const Space space = InfoOf(access).space;
  return space == Space::kConstant ? Space::kGlobal : space;
}

PlannedObject ObjectOf(const llvm::CallInst& access, const Origins& origins) {
  llvm::Value* declared = DeclaredObject(access);
  const bool is_declared = !llvm::isa<llvm::Constant>(declared);
  Origin origin = origins.Of(is_declared ? declared : access.getArgOperand(kAddress));
  if (is_declared && !origin.IsRoot()) origin = {.kind = Origin::Kind::kRoot, .root = declared};
  if (const uint64_t size = ConstantOperand(access, kObjectSize); is_declared && size != 0) {
    return {origin.root, declared, size, Space::kLocal};
  }

  // The host can pass only global pointers.
  if (origin.IsRoot() && is_declared && MarkerOf(origin.root) == Marker::kParameter) {
    origin.space = Space::kGlobal;
  }
  const Space space = SpaceOf(access) != Space::kGeneric ? SpaceOf(access) : origin.space;
  if (!origin.IsRoot()) return {.space = space};
  const bool usable = IsStaticRoot(origin.root)
                          ? origin.space == space
                          : space == Space::kGlobal || space == Space::kGeneric ||
                                (space == Space::kShared && origin.is_shared_object) ||
                                (is_declared && SpaceOf(access) == Space::kGeneric);
  return {.root = usable ? origin.root : nullptr, .space = space};
}

PlannedArray ArrayOf(const llvm::CallInst& access) {
  if (MarkerOf(access.getArgOperand(kObject)) != Marker::kArray) return {};
  const auto& array = *llvm::cast<llvm::CallInst>(access.getArgOperand(kObject));
  return {array.getArgOperand(1), array.getArgOperand(2), ConstantOperand(array, 3) != 0};
}

// Gives a root that was chosen at run time its twin, and says how far the root binds the access.
void FollowRoot(PlannedAccess& access, const Origins& origins, Choices& choices) {
  PlannedObject& object = access.object;
  if (object.array != nullptr || IsStaticRoot(object.root)) return;
  const Choices::Root root = choices.Follow(object.root);
  object.root = root.value;
  if (root.kind >= RootKind::kHeld && object.space != Space::kGlobal) {
    access.flags |= device::kHeldRoot;
  }
  if (root.kind != RootKind::kStart && CountsBackwards(access.address, access.size, origins)) {
    access.flags |= device::kRootMayBeEnd;
  }
}

bool IsCounted(const llvm::CallInst& barrier) {
  return !pattern::match(barrier.getArgOperand(2), pattern::m_Zero());
}

// A number that is computed is taken to leave barrier 0 to __syncthreads.
bool MayBeSameBarrier(const llvm::Value* id, const llvm::Value* other) {
  if (id == other) return true;
  if (llvm::isa<llvm::Constant>(id) && llvm::isa<llvm::Constant>(other)) return false;
  return !pattern::match(id, pattern::m_Zero()) && !pattern::match(other, pattern::m_Zero());
}

abi::Usage UsageOf(const PlannedAccess& access) {
  const bool atomic = access.info.strength == abi::Strength::kAtomic;
  return {.reads = access.info.Reads(),
          .writes = access.info.Writes() && !atomic,
          .atomics = access.info.Writes() && atomic,
          .cell_shift = static_cast<uint8_t>(std::min(llvm::Log2_32(access.size), 2U))};
}

class Planner {
 public:
  Planner(MarkedKernel& kernel, abi::Target target, abi::Checks checks)
      : kernel_(kernel), target_(target) {
    plan_.traits.checks = checks;
    plan_.traits.parameter_size = kernel.signature.parameter_size;
    plan_.traits.warp_size = plan_.description.warp_size = kernel.warp_size;
  }

  KernelPlan Run() {
    NoteDeviceCalls();
    for (llvm::Function* function : DefinedFunctions(*kernel_.module)) PlanFunction(*function);
    FindEndParameters();
    SortBarriers();
    plan_.traits.root_count = plan_.description.roots.size();
    plan_.description.has_clock |= plan_.traits.has_flags != 0;
    LayOutSharedMemory();
    plan_.description.cluster = kernel_.cluster;
    for (const abi::SharedVariable& moved : kernel_.cluster.variables) {
      plan_.description.static_shared_size += moved.size;
    }
    ChooseInlinedChecks();
    return std::move(plan_);
  }

 private:
  bool Enabled(abi::Checks check) const { return (plan_.traits.checks & check) != 0; }

  void NoteDeviceCalls() {
    for (llvm::Function& function : *kernel_.module) {
      for (const llvm::User* user : function.users()) {
        if (MarkerOf(user) != Marker::kDeviceCall) break;
        plan_.description.calls |= abi::BitOf(
            static_cast<abi::DeviceCall>(ConstantOperand(*llvm::cast<llvm::CallInst>(user), 0)));
      }
    }
  }

  void PlanFunction(llvm::Function& function) {
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    const Origins origins(function, kernel_.variables);
    Choices choices(origins);
    const Waits waits = FindWaits(loops, dominators);
    llvm::append_range(plan_.loops, waits.loops);

    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      const std::optional<Marker> marker = MarkerOf(&instruction);
      if (!marker) continue;
      auto& call = llvm::cast<llvm::CallInst>(instruction);
      if (IsAccess(&call)) {
        PlanAccess(call, origins, choices, waits, dominators).loop_depth =
            loops.getLoopDepth(call.getParent());
      } else {
        NoteMarker(call, *marker);
      }
    }
  }

  void NoteMarker(llvm::CallInst& call, Marker marker) {
    switch (marker) {
      case Marker::kVariable:
        if (const uint32_t index = ConstantOperand(call, 0);
            kernel_.variables[index].space == Space::kShared) {
          shared_markers_[index].push_back(&call);
        } else {
          AddRoot(call, abi::Root::Kind::kVariable);
        }
        break;
      case Marker::kReservedShared:
        shared_markers_[kReservedSharedIndex].push_back(&call);
        break;
      case Marker::kLocal:
        plan_.description.local_size += *llvm::cast<llvm::AllocaInst>(call.getArgOperand(0))
                                             ->getAllocationSize(call.getDataLayout());
        break;
      case Marker::kBarrier:
        plan_.description.has_clock = true;
        barriers_.push_back(&call);
        break;
      case Marker::kWarp: {
        const auto op = static_cast<abi::WarpOp>(ConstantOperand(call, 0));
        if (op == abi::WarpOp::kWaveStep) break;
        plan_.description.has_clock = true;
        plan_.traits.has_warp_ops = 1;
        plan_.traits.has_warp_syncs |= op == abi::WarpOp::kSync || op == abi::WarpOp::kWaveSync;
        break;
      }
      case Marker::kPrintf:
        plan_.sites.Add(call, PrintfSite());  // The sites of accesses come first.
        break;
      case Marker::kFence:
        plan_.traits.has_flags = 1;
        break;
      default:
        break;
    }
  }

  // A parameter that is also indexed forwards is a start, and an index below it is a bug.
  void FindEndParameters() {
    std::set<uint32_t> starts;
    for (const auto& [call, access] : plan_.accesses) {
      if ((access.flags & (device::kHostRoot | device::kRootMayBeEnd)) == device::kHostRoot) {
        starts.insert(plan_.root_indices.at(access.object.root));
      }
    }
    for (auto& [call, access] : plan_.accesses) {
      if ((access.flags & device::kHostRoot) == 0) continue;
      const uint32_t index = plan_.root_indices.at(access.object.root);
      plan_.description.roots[index].may_be_end = !starts.contains(index);
      if (starts.contains(index)) access.flags &= ~device::kRootMayBeEnd;
    }
  }

  void SortBarriers() {
    std::set<const llvm::Value*> counted_ids;
    for (const llvm::CallInst* barrier : barriers_) {
      if (IsCounted(*barrier)) counted_ids.insert(barrier->getArgOperand(1));
    }
    std::set<uint32_t> aligned_sites;
    for (const llvm::CallInst* barrier : barriers_) {
      const auto may_meet = [&](const llvm::Value* id) {
        return MayBeSameBarrier(id, barrier->getArgOperand(1));
      };
      if (llvm::any_of(counted_ids, may_meet)) {
        plan_.named_barriers.insert(barrier);
      } else if (ConstantOperand(*barrier, 4) != 0) {
        aligned_sites.insert(plan_.sites.Add(*barrier, abi::SiteKind::kBarrier));
      }
    }
    plan_.traits.has_named_barriers = !counted_ids.empty();
    plan_.traits.barriers_can_diverge = Enabled(abi::kCheckSync) && aligned_sites.size() > 1;
  }

  abi::Root& AddRoot(const llvm::CallInst& marker, abi::Root::Kind kind) {
    std::vector<abi::Root>& roots = plan_.description.roots;
    const uint32_t index = ConstantOperand(marker, 0);
    auto root = llvm::find_if(
        roots, [&](const abi::Root& known) { return known.kind == kind && known.index == index; });
    if (root == roots.end()) root = roots.insert(root, {.kind = kind, .index = index});
    plan_.root_indices[&marker] = root - roots.begin();
    return *root;
  }

  PlannedAccess& PlanAccess(llvm::CallInst& call, const Origins& origins, Choices& choices,
                            const Waits& waits, const llvm::DominatorTree& dominators) {
    PlannedAccess& access = plan_.accesses[&call];
    access.function = call.getFunction();
    access.address = call.getArgOperand(kAddress);
    access.size = AccessedType(call)->getBitWidth() / 8;
    access.info = InfoOf(call);
    access.object =
        Enabled(abi::kAllChecks) ? ObjectOf(call, origins) : PlannedObject{.space = SpaceOf(call)};
    access.info.space = access.object.space;
    if (access.object.root != nullptr) {
      access.within = ArrayOf(call);
      FollowRoot(access, origins, choices);
    }
    access.first_check = &call;
    access.uncached = call.hasMetadata(kUncachedMetadata);
    if ((plan_.description.calls & abi::kCallsThatFree) != 0 && access.object.root != nullptr &&
        access.object.array == nullptr && !IsStaticRoot(access.object.root)) {
      access.object.only_for = &call;
    }
    if (access.object.root == nullptr) access.flags |= device::kNoObject;
    if (!call.use_empty()) access.flags |= device::kResultUsed;
    if (call.hasMetadata(kCannotRaceMetadata)) access.flags |= device::kCannotRace;
    if (waits.polls.contains(&call)) access.flags |= device::kPolls;
    if (waits.in_wait_loop.contains(&call)) access.flags |= device::kInWaitLoop;
    if (access.object.array != nullptr ||
        (access.object.root != nullptr && IsStaticRoot(access.object.root))) {
      access.flags |= device::kFixedObject;
    }
    if (Enabled(abi::kAllChecks)) RecognizeSwapLoop(call, access);

    plan_.traits.has_atomics |= access.info.strength == abi::Strength::kAtomic;
    plan_.traits.has_flags |= access.info.order != abi::Order::kRelaxed;
    NoteUsage(access);
    access.site = plan_.sites.Add(call, DescribeSite(call, access, dominators));
    return access;
  }

  static abi::Site DescribeSite(const llvm::CallInst& call, const PlannedAccess& access,
                                const llvm::DominatorTree& dominators) {
    abi::Site site = {
        .kind = abi::SiteKind::kAccess, .access = access.info.Pack(), .size = access.size};
    if (access.info.strength == abi::Strength::kVolatile) {
      site.polls = (access.flags & device::kPolls) != 0;
      site.after_fence = access.info.Writes() && DirectlyFollowsFence(call, dominators);
      site.before_fence = access.info.Reads() && DirectlyPrecedesFence(call);
    }
    if (const llvm::MDNode* name = call.getMetadata(kLocalNameMetadata)) {
      site.local_name = llvm::cast<llvm::MDString>(name->getOperand(0))->getString();
    }
    return site;
  }

  void NoteUsage(PlannedAccess& access) {
    const abi::Usage usage = UsageOf(access);
    const Space space = access.object.space;
    llvm::Value* root = access.object.root;
    const std::optional<Marker> marker = root != nullptr ? MarkerOf(root) : std::nullopt;
    if (space == Space::kLocal || marker == Marker::kParameterAddress) return;

    if (marker == Marker::kReservedShared) {
      shared_usage_[kReservedSharedIndex].Add(usage);
    } else if (marker == Marker::kVariable) {
      const auto& variable = *llvm::cast<llvm::CallInst>(root);
      (space == Space::kShared ? shared_usage_[ConstantOperand(variable, 0)]
                               : AddRoot(variable, abi::Root::Kind::kVariable).usage)
          .Add(usage);
    } else if (marker == Marker::kParameter && access.object.only_for == nullptr &&
               (plan_.root_indices.contains(root) ||
                plan_.description.roots.size() < kMostParameterRoots)) {
      AddRoot(*llvm::cast<llvm::CallInst>(root), abi::Root::Kind::kParameter).usage.Add(usage);
      access.flags |= device::kHostRoot;
    } else {
      if (space != Space::kShared) plan_.description.other_objects.Add(usage);
      if (space != Space::kGlobal) any_shared_usage_.Add(usage);
    }
  }

  // Returns its index in the table.
  uint32_t AddSharedObject(const std::string& name, uint32_t offset, uint32_t size,
                           abi::Usage usage) {
    usage.Add(any_shared_usage_);
    plan_.shared_objects.push_back({offset, size, scratch_size_, usage.cell_shift, 0});
    const uint32_t per_byte = device::ScratchPerByte(plan_.traits.checks, usage.cell_shift);
    if (size == device::kDynamicSize) {
      plan_.description.scratch_per_dynamic_byte = per_byte;
      scratch_size_ +=
          per_byte * llvm::alignTo(offset % device::kShadowAlignment, device::kShadowAlignment);
    } else {
      scratch_size_ += per_byte * llvm::alignTo(offset % device::kShadowAlignment + size,
                                                device::kShadowAlignment);
    }
    plan_.description.shared_variables.push_back(
        {name, offset, size == device::kDynamicSize ? 0 : size});
    return plan_.shared_objects.size() - 1;
  }

  void LayOutSharedMemory() {
    abi::KernelDescription& description = plan_.description;
    // On the virtual device the reserved area is always there, so no variable has address 0.
    const bool has_reserved = shared_markers_.contains(kReservedSharedIndex);
    uint32_t end =
        has_reserved || target_.kind == abi::Target::Kind::kCpu ? abi::kReservedSharedSize : 0;
    const uint32_t start = end;
    uint32_t dynamic_alignment = 16;  // As ptxas has it: a kernel may use all that is left.
    std::vector<uint32_t> dynamic;

    const auto place = [&](uint32_t variable, uint32_t index) {
      for (const llvm::Value* marker : shared_markers_[variable])
        plan_.shared_indices[marker] = index;
    };
    for (const auto& [index, markers] : shared_markers_) {
      if (index == kReservedSharedIndex) {
        place(index, AddSharedObject("reserved shared memory", 0, abi::kReservedSharedSize,
                                     shared_usage_[index]));
        plan_.shared_objects.back().always_written = 1;
        description.reserved_shared_size = abi::kReservedSharedSize;
        continue;
      }
      const abi::Variable& variable = kernel_.variables[index];
      if (variable.size == 0) {
        dynamic.push_back(index);
        dynamic_alignment = std::max(dynamic_alignment, variable.alignment);
        continue;
      }
      const uint32_t offset = llvm::alignTo(end, std::max(variable.alignment, 4U));
      place(index, AddSharedObject(variable.name, offset, variable.size, shared_usage_[index]));
      end = offset + variable.size;
    }
    description.dynamic_shared_offset = llvm::alignTo(end, dynamic_alignment);
    description.static_shared_size =
        (dynamic.empty() || end == start ? end : description.dynamic_shared_offset) - start;

    if (!dynamic.empty()) {
      abi::Usage usage;
      for (const uint32_t index : dynamic) usage.Add(shared_usage_[index]);
      const uint32_t object =
          AddSharedObject(kernel_.variables[dynamic.front()].name,
                          description.dynamic_shared_offset, device::kDynamicSize, usage);
      for (const uint32_t index : dynamic) place(index, object);
    }
    plan_.traits.shared_count = plan_.shared_objects.size();
    plan_.traits.dynamic_shared_offset = description.dynamic_shared_offset;
    plan_.traits.has_scratch =
        plan_.traits.barriers_can_diverge != 0 ||
        (!plan_.shared_objects.empty() && Enabled(abi::kCheckRaces | abi::kCheckUnwritten));
    description.fixed_scratch_size = plan_.traits.has_scratch != 0 ? scratch_size_ : 0;
  }

  // Inlined checks run fastest but compile slowest, so a large kernel gets them in its inner loops.
  void ChooseInlinedChecks() {
    const size_t budget = Enabled(abi::kCheckRaces)       ? 80
                          : Enabled(abi::kCheckUnwritten) ? 400
                                                          : 4000;
    if (plan_.accesses.size() <= budget) return;
    std::map<unsigned, size_t, std::greater<>> at_depth;
    for (const auto& [call, access] : plan_.accesses) ++at_depth[access.loop_depth];
    unsigned shallowest = ~0U;
    size_t total = 0;
    for (const auto [depth, count] : at_depth) {
      total += count;
      if (total <= budget) shallowest = depth;
    }
    for (auto& [call, access] : plan_.accesses) access.inlined = access.loop_depth >= shallowest;
  }

  MarkedKernel& kernel_;
  abi::Target target_;
  KernelPlan plan_;
  std::vector<const llvm::CallInst*> barriers_;
  std::map<uint32_t, std::vector<const llvm::Value*>> shared_markers_;  // By variable.
  std::map<uint32_t, abi::Usage> shared_usage_;
  abi::Usage any_shared_usage_;  // Through pointers whose variable is not known.
  uint32_t scratch_size_ = abi::kScratchHeaderSize;
};

}  // namespace

KernelPlan PlanKernel(MarkedKernel& kernel, abi::Target target, abi::Checks checks) {
  return Planner(kernel, target, checks).Run();
}

}  // namespace devsan
