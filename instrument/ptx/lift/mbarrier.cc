#include "instrument/ptx/lift/mbarrier.h"

#include <llvm/IR/Intrinsics.h>

#include "instrument/ir/operand_rules.h"
#include "instrument/ptx/lift/instructions.h"

namespace devsan::ptx {
namespace {

using abi::Order;
using abi::Space;
using llvm::IRBuilderBase;
using llvm::Value;

// An mbarrier is opaque, so its state has a layout of our own, in which each operation is one
// atomic sum:
//
//   63           43   42    41  40 39      20 19      0
//   | pending bytes | valid | phase | expected | pending |
//
// The count of bytes may be negative for a while. It is at the top so that it borrows from nothing.
// The phase has a second bit only to show that a wait's state is too old.
constexpr uint64_t kExpectedShift = 20;
constexpr uint64_t kPhaseShift = 40;
constexpr uint64_t kBytesShift = 43;
constexpr uint64_t kMostCounted = (uint64_t{1} << kExpectedShift) - 1;
constexpr uint64_t kPhaseMask = 3;
constexpr uint64_t kValid = uint64_t{1} << 42;
constexpr uint64_t kOutstandingMask = kMostCounted | ~uint64_t{0} << kBytesShift;
// In the state that an arrival gives, this takes the place of kValid.
constexpr uint64_t kFromNoComplete = kValid;
// Memory holds the state plus this, so that a program's own data does not look like an mbarrier.
constexpr uint64_t kSignature = uint64_t{0x15a5c3} << kBytesShift;

Value* Pending(IRBuilderBase& ir, Value* state) { return ir.CreateAnd(state, kMostCounted); }

Value* Expected(IRBuilderBase& ir, Value* state) {
  return ir.CreateAnd(ir.CreateLShr(state, kExpectedShift), kMostCounted);
}

Value* Phase(IRBuilderBase& ir, Value* state) {
  return ir.CreateAnd(ir.CreateLShr(state, kPhaseShift), kPhaseMask);
}

Value* HasAny(IRBuilderBase& ir, Value* state, uint64_t bits) {
  return ir.CreateIsNotNull(ir.CreateAnd(state, bits));
}

Value* InBothCounts(IRBuilderBase& ir, Value* count) {
  return ir.CreateOr(count, ir.CreateShl(count, kExpectedShift));
}

Value* CompletesPhase(IRBuilderBase& ir, Value* old, Value* change) {
  Value* was_open = HasAny(ir, old, kOutstandingMask);
  return ir.CreateAnd(was_open,
                      ir.CreateNot(HasAny(ir, ir.CreateAdd(old, change), kOutstandingMask)));
}

// The memory may hold any data, so this knows only the states that data is unlikely to match.
Value* IsSurelyValid(IRBuilderBase& ir, Value* state) {
  constexpr uint64_t kSmallCount = 0xfff;
  constexpr uint64_t kFree =
      kSmallCount | kSmallCount << kExpectedShift | kPhaseMask << kPhaseShift;
  return ir.CreateICmpEQ(ir.CreateAnd(state, ~kFree), ir.getInt64(kValid));
}

void LiftArrive(Emitter& e, Space space, MemoryBarrier::Reach reach, bool drops) {
  const bool expects_bytes = e.Take("expect_tx");
  const MemoryBarrier::Arrival arrival = {
      .count = e.OperandCount() > 2 && !expects_bytes ? e.Read(2, kB32) : e.ir().getInt32(1),
      .expected_bytes = expects_bytes ? e.Read(2, kB32) : nullptr,
      .order = TakeOrder(e).value_or(Order::kRelease),
      .drops = drops,
      .may_complete = !e.Take("noComplete")};
  // Another block's mbarrier cannot give its state.
  if (!e.At(0).IsSink()) reach = MemoryBarrier::Reach::kBlock;
  e.Write(0, MemoryBarrier(e, 1, space, reach).Arrive(arrival));
}

void LiftTestWait(Emitter& e, Space space) {
  MemoryBarrier barrier(e, 1, space);
  const Order order = TakeOrder(e).value_or(Order::kAcquire);
  e.Write(0, e.Take("parity") ? barrier.HasPassedParity(e.Read(2, kB32), order)
                              : barrier.HasPassedState(e.Read(2, kB64), order));
}

void LiftPendingCount(Emitter& e) {
  Value* state = e.Read(1, kB64);
  Require(e.ir(), HasAny(e.ir(), state, kFromNoComplete), Cause::kMbarrierState);
  e.Write(0, Pending(e.ir(), state));
}

}  // namespace

MemoryBarrier::MemoryBarrier(Emitter& emitter, size_t operand, Space space, Reach reach)
    : e_(emitter),
      ir_(emitter.ir()),
      space_(space),
      reach_(reach),
      address_(emitter.ReadAddress(operand, space)) {}

abi::AccessInfo MemoryBarrier::Atomic(Order order, abi::AtomicOp operation) const {
  return {.space = space_,
          .strength = abi::Strength::kAtomic,
          .order = order,
          .scope = abi::Scope::kBlock,
          .op = operation};
}

Value* MemoryBarrier::Read(abi::AccessInfo info) {
  auto* word = llvm::cast<llvm::CallInst>(e_.Load(address_, info, 64));
  llvm::MDNode* mark = llvm::MDNode::get(ir_.getContext(), {});
  word->setMetadata(kZeroIfUnwrittenMetadata, mark);
  if (info.strength == abi::Strength::kPlain) word->setMetadata(kCannotRaceMetadata, mark);
  return ir_.CreateSub(word, ir_.getInt64(kSignature));
}

Value* MemoryBarrier::Add(Value* change, Order order) {
  Value* word = e_.Update(address_, Atomic(order, abi::AtomicOp::kAdd), change);
  return ir_.CreateSub(word, ir_.getInt64(kSignature));
}

void MemoryBarrier::IfInReach(llvm::function_ref<void()> then) {
  Value* in_reach = IsInSpace(ir_, address_, space_, Space::kShared);
  if (reach_ == Reach::kBlock) {
    Value* shared = space_ == Space::kGeneric
                        ? CreateMarker(ir_, Marker::kGenericToShared, {address_})
                        : address_;
    in_reach = ir_.CreateAnd(Cluster::IsOwn(ir_, shared), in_reach);
  }
  RequireFor(ir_, in_reach, Cause::kWrongAddressSpace, nullptr, then);
}

void MemoryBarrier::IfValid(Order order, WithState then) {
  IfInReach([&] {
    Value* state = Read(Atomic(order));
    RequireFor(ir_, HasAny(ir_, state, kValid), Cause::kMbarrierNotInitialized, nullptr,
               [&] { then(state); });
  });
}

// Whoever leaves nothing outstanding starts the next phase. Nobody may arrive for that phase before
// seeing it start, so the two steps need not be one.
Value* MemoryBarrier::Advance(Value* change, Order order) {
  Value* old = Add(change, order);
  building::If(ir_, CompletesPhase(ir_, old, change), [&] {
    Value* now = ir_.CreateAdd(old, change);
    Value* phase = Phase(ir_, now);
    Value* next = ir_.CreateAnd(ir_.CreateAdd(phase, ir_.getInt64(1)), kPhaseMask);
    Value* step = ir_.CreateShl(ir_.CreateSub(next, phase), kPhaseShift);
    Add(ir_.CreateAdd(Expected(ir_, now), step), order);
  });
  return old;
}

// None if the size, or the count that it would leave, is out of range.
Value* MemoryBarrier::ChangeOfBytes(Value* state, Value* size, bool completes) {
  const auto in_range = [&](Value* bytes) {
    return ir_.CreateICmpULE(ir_.CreateAdd(bytes, ir_.getInt64(kMostCounted)),
                             ir_.getInt64(2 * kMostCounted));
  };
  Value* change = ir_.CreateZExt(size, ir_.getInt64Ty());
  if (completes) change = ir_.CreateNeg(change);
  Value* total = ir_.CreateAdd(ir_.CreateAShr(state, kBytesShift), change);
  Value* fits = in_range(change);
  fits = ir_.CreateAnd(fits, in_range(total));
  Require(ir_, fits, Cause::kMbarrierByteCount, size);
  return ir_.CreateSelect(fits, ir_.CreateShl(change, kBytesShift), ir_.getInt64(0));
}

void MemoryBarrier::Initialize(Value* count) {
  IfInReach([&] {
    Value* counts = InBothCounts(ir_, ir_.CreateZExt(count, ir_.getInt64Ty()));
    Value* fresh = ir_.CreateOr(counts, kValid);
    // Programs let every thread initialize it, and then only the first changes anything.
    Value* state = Read({.space = space_});
    Value* stays = ir_.CreateICmpEQ(state, fresh);
    Require(ir_, ir_.CreateOr(ir_.CreateNot(IsSurelyValid(ir_, state)), stays),
            Cause::kMbarrierStillValid);
    Value* fits =
        ir_.CreateICmpULT(ir_.CreateSub(count, ir_.getInt32(1)), ir_.getInt32(kMostCounted));
    Require(ir_, fits, Cause::kMbarrierCount, count);
    Value* word = ir_.CreateOr(fresh, kSignature);
    e_.Store(address_, {.space = space_}, ir_.CreateSelect(fits, word, ir_.getInt64(0)));
  });
}

void MemoryBarrier::Invalidate() {
  IfValid(Order::kRelaxed,
          [&](Value* /*state*/) { e_.Store(address_, Atomic(Order::kRelaxed), ir_.getInt64(0)); });
}

Value* MemoryBarrier::Arrive(const Arrival& arrival) {
  const uint64_t tag = arrival.may_complete ? 0 : kFromNoComplete;
  Value* result = building::NewVariable(ir_, ir_.getInt64(tag));
  IfValid(Order::kRelaxed, [&](Value* state) {
    // With nothing outstanding, another thread is about to start the next phase.
    Value* room = Expected(ir_, state);
    Value* is_open = HasAny(ir_, state, kOutstandingMask);
    room = ir_.CreateSelect(is_open, Pending(ir_, state), room);
    Value* count = ir_.CreateZExt(arrival.count, ir_.getInt64Ty());
    Require(ir_, ir_.CreateICmpULE(count, room), Cause::kMbarrierCount, count);
    count = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, count, room);

    Value* change = ir_.CreateNeg(arrival.drops ? InBothCounts(ir_, count) : count);
    if (arrival.expected_bytes != nullptr) {
      change = ir_.CreateAdd(change, ChangeOfBytes(state, arrival.expected_bytes, false));
    }
    Value* old = Advance(change, arrival.order);
    if (!arrival.may_complete) {
      Require(ir_, ir_.CreateNot(CompletesPhase(ir_, old, change)), Cause::kMbarrierCompletes);
    }
    ir_.CreateStore(ir_.CreateOr(ir_.CreateAnd(old, ~kValid), tag), result);
  });
  return ir_.CreateLoad(ir_.getInt64Ty(), result);
}

void MemoryBarrier::Publish() {
  IfValid(Order::kRelaxed, [&](Value* state) {
    Value* pending = ir_.CreateAdd(Pending(ir_, state), ir_.getInt64(1));
    Require(ir_, ir_.CreateICmpULE(pending, ir_.getInt64(kMostCounted)), Cause::kMbarrierCount,
            pending);
    Add(ir_.getInt64(0), Order::kRelease);
  });
}

void MemoryBarrier::ExpectBytes(Value* size) {
  IfValid(Order::kRelaxed,
          [&](Value* state) { Advance(ChangeOfBytes(state, size, false), Order::kRelaxed); });
}

void MemoryBarrier::CompleteBytes(Value* size, Order order) {
  IfValid(Order::kRelaxed, [&](Value* state) { Advance(ChangeOfBytes(state, size, true), order); });
}

Value* MemoryBarrier::HasPassed(Order order, llvm::function_ref<Value*(Value*)> phase_is_later) {
  Value* result = building::NewVariable(ir_, ir_.getTrue());
  IfValid(order, [&](Value* state) { ir_.CreateStore(phase_is_later(Phase(ir_, state)), result); });
  return ir_.CreateLoad(ir_.getInt1Ty(), result);
}

Value* MemoryBarrier::HasPassedState(Value* state, Order order) {
  return HasPassed(order, [&](Value* phase) {
    Value* age = ir_.CreateAnd(ir_.CreateSub(phase, Phase(ir_, state)), kPhaseMask);
    Require(ir_, ir_.CreateICmpULE(age, ir_.getInt64(1)), Cause::kMbarrierPhase);
    return ir_.CreateIsNotNull(age);
  });
}

Value* MemoryBarrier::HasPassedParity(Value* parity, Order order) {
  Require(ir_, ir_.CreateICmpULE(parity, ir_.getInt32(1)), Cause::kMbarrierPhase, parity);
  return HasPassed(order, [&](Value* phase) {
    Value* own_parity = e_.Field(phase, 0, 1);
    return ir_.CreateICmpNE(own_parity, e_.Field(parity, 0, 1));
  });
}

void LiftMemoryBarrier(Emitter& e) {
  using Reach = MemoryBarrier::Reach;
  const Reach reach = e.Has("shared") || e.Has("shared::cta") ? Reach::kBlock : Reach::kCluster;
  const Space space = e.TakeSpace();
  e.Take("b64");
  TakeScope(e);
  if (e.Take("arrive")) return LiftArrive(e, space, reach, false);
  if (e.Take("arrive_drop")) return LiftArrive(e, space, reach, true);
  if (e.Take("test_wait") || e.Take("try_wait")) return LiftTestWait(e, space);
  if (e.Take("pending_count")) return LiftPendingCount(e);
  if (e.Take("init")) return MemoryBarrier(e, 0, space).Initialize(e.Read(1, kB32));
  if (e.Take("inval")) return MemoryBarrier(e, 0, space).Invalidate();

  e.Take("relaxed");
  MemoryBarrier barrier(e, 0, space, reach);
  if (e.RequireOneOf<bool>({{"expect_tx", true}, {"complete_tx", false}})) {
    barrier.ExpectBytes(e.Read(1, kB32));
  } else {
    barrier.CompleteBytes(e.Read(1, kB32), Order::kRelaxed);
  }
}

}  // namespace devsan::ptx
