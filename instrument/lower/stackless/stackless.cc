#include "instrument/lower/stackless/stackless.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "instrument/lower/stackless/frame.h"
#include "instrument/lower/stackless/invariants.h"
#include "runtime/abi/cpu_thread.h"

// CpuThread has a base class, but no virtual one.
#pragma clang diagnostic ignored "-Winvalid-offsetof"
#define DEVSAN_FIELD(name) \
  Field { offsetof(abi::CpuThread, name), sizeof(abi::CpuThread::name) }

namespace devsan {
namespace {

using Kind = abi::Stop::Kind;

struct Field {
  uint64_t offset;
  unsigned size;
};

struct Wait {
  llvm::CallInst* call;
  Kind kind;
};

// Nothing if the kernel needs a stack for each thread.
std::optional<std::vector<Wait>> FindWaits(llvm::Function& entry) {
  constexpr std::pair<llvm::StringLiteral, Kind> kFunctions[] = {
      {"devsan_cpu_barrier", Kind::kBarrier},
      {"devsan_cpu_warp", Kind::kWarpOp},
      {"devsan_cpu_poll", Kind::kPoll}};
  // Any other call to the scheduler is taken to suspend its thread.
  constexpr llvm::StringLiteral kNeedNoStack[] = {
      "barrier",   "warp",           "poll",   "exit",        "abort",
      "interrupt", "stack_overflow", "printf", "nanoseconds", "relax"};
  const llvm::Module& module = *entry.getParent();
  for (const llvm::Function& function : module) {
    llvm::StringRef name = function.getName();
    if (name.consume_front("devsan_cpu_") && !function.use_empty() &&
        !llvm::is_contained(kNeedNoStack, name)) {
      return std::nullopt;
    }
  }

  std::vector<Wait> waits;
  for (const auto& [name, kind] : kFunctions) {
    llvm::Function* function = module.getFunction(name);
    if (function == nullptr) continue;
    for (llvm::User* user : function->users()) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      if (call == nullptr || call->getFunction() != &entry) return std::nullopt;
      waits.push_back({call, kind});
    }
  }
  if (waits.size() > std::numeric_limits<decltype(abi::CpuThread::resume)>::max()) {
    return std::nullopt;
  }
  return waits;
}

// entry:   the allocas
// head:    thread = phi(first, next); go to `start`, or to where the thread waited
// start:   the old function, whose returns and waits go to `latch`
// latch:   next = thread->next; back to `head`, unless that is null
class ThreadLoop {
 public:
  explicit ThreadLoop(llvm::Function& entry) : entry_(entry), builder_(entry.getContext()) {
    llvm::LLVMContext& context = entry.getContext();
    start_ = &entry.getEntryBlock();
    auto* prologue = llvm::BasicBlock::Create(context, "", &entry, start_);
    head_ = llvm::BasicBlock::Create(context, "", &entry, start_);
    latch_ = llvm::BasicBlock::Create(context, "", &entry);
    auto* done = llvm::BasicBlock::Create(context, "", &entry);
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(*start_)) {
      if (llvm::isa<llvm::AllocaInst>(instruction))
        instruction.moveBefore(*prologue, prologue->end());
    }
    for (llvm::BasicBlock& block : entry) {
      if (llvm::isa_and_present<llvm::ReturnInst>(block.getTerminator())) ends_.push_back(&block);
    }
    for (llvm::BasicBlock* end : ends_) {
      end->getTerminator()->eraseFromParent();
      llvm::BranchInst::Create(latch_, end);
    }
    llvm::BranchInst::Create(head_, prologue);

    llvm::Argument* first = entry.getArg(0);
    builder_.SetInsertPoint(head_);
    thread_ = builder_.CreatePHI(first->getType(), 2);
    first->replaceAllUsesWith(thread_);
    builder_.CreateBr(start_);

    builder_.SetInsertPoint(latch_);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the field is a pointer
    llvm::Value* next = builder_.CreateLoad(first->getType(), Address(DEVSAN_FIELD(next)));
    builder_.CreateCondBr(builder_.CreateIsNull(next), done, head_);
    thread_->addIncoming(first, prologue);
    thread_->addIncoming(next, latch_);
    llvm::ReturnInst::Create(context, done);

    // What was inferred for one thread does not hold for the loop.
    entry.removeFnAttr(llvm::Attribute::Memory);
    entry.removeFnAttr(llvm::Attribute::NoReturn);
    entry.setAttributes(entry.getAttributes().removeParamAttributes(context, 0));
  }

  llvm::PHINode& thread() const { return *thread_; }

  // Returns the size of a thread's frame.
  uint64_t SplitAt(const std::vector<Wait>& waits) {
    for (llvm::BasicBlock* end : ends_) {
      builder_.SetInsertPoint(end->getTerminator());
      StoreStop(Kind::kExit, builder_.getInt32(0), builder_.getInt32(0));
      Store(DEVSAN_FIELD(resume), builder_.getInt32(0));
    }
    builder_.SetInsertPoint(start_, start_->begin());
    Store(DEVSAN_FIELD(clock), builder_.getInt32(0));
    Store(DEVSAN_FIELD(news), builder_.getInt32(0));

    head_->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(head_);
    llvm::Value* frame = builder_.CreateLoad(builder_.getPtrTy(), Address(DEVSAN_FIELD(frame)));
    llvm::Value* resume = builder_.CreateLoad(builder_.getInt16Ty(), Address(DEVSAN_FIELD(resume)));
    llvm::SwitchInst* dispatch = builder_.CreateSwitch(resume, start_);
    for (const Wait& wait : waits) {
      llvm::ConstantInt* number = builder_.getInt16(dispatch->getNumCases() + 1);
      dispatch->addCase(number, Split(wait, number));
    }
    return MoveStateToFrame(entry_, *thread_, *frame);
  }

 private:
  llvm::Value* Address(Field field) {
    return builder_.CreatePtrAdd(thread_, builder_.getInt64(field.offset));
  }

  void Store(Field field, llvm::Value* value) {
    builder_.CreateStore(builder_.CreateZExtOrTrunc(value, builder_.getIntNTy(8 * field.size)),
                         Address(field));
  }

  // In one store, because the scheduler loads it whole straight afterwards.
  void StoreStop(Kind kind, llvm::Value* op, llvm::Value* mask) {
    const auto place = [&](llvm::Value* value, uint64_t offset) {
      return builder_.CreateShl(builder_.CreateZExt(value, builder_.getInt64Ty()), 8 * offset);
    };
    llvm::Value* operands = builder_.CreateOr(place(op, offsetof(abi::Stop, op)),
                                              place(mask, offsetof(abi::Stop, mask)));
    Store(DEVSAN_FIELD(stop), builder_.CreateOr(operands, static_cast<uint64_t>(kind)));
  }

  // Does what the scheduler's function of the same name does.
  void StoreOperands(const Wait& wait) {
    const auto operand = [&](unsigned index) { return wait.call->getArgOperand(index); };
    llvm::Value* zero = builder_.getInt32(0);
    if (wait.kind == Kind::kBarrier) {
      StoreStop(wait.kind, zero, builder_.CreateAnd(operand(2), abi::kBarriers - 1));
      Store(DEVSAN_FIELD(barrier_op), operand(1));
      Store(DEVSAN_FIELD(source), operand(3));
      Store(DEVSAN_FIELD(value), builder_.CreateIsNotNull(operand(4)));
    } else if (wait.kind == Kind::kWarpOp) {
      llvm::Value* has_no_mask = builder_.CreateICmpEQ(
          operand(1), builder_.getInt32(static_cast<uint32_t>(abi::WarpOp::kActiveMask)));
      StoreStop(wait.kind, operand(1), builder_.CreateSelect(has_no_mask, zero, operand(2)));
      Store(DEVSAN_FIELD(value), operand(3));
      Store(DEVSAN_FIELD(source), operand(4));
      Store(DEVSAN_FIELD(clamp), operand(5));
    } else {
      StoreStop(wait.kind, zero, zero);
      Store(DEVSAN_FIELD(source), operand(1));
      Store(DEVSAN_FIELD(clamp), operand(2));
    }
    Store(DEVSAN_FIELD(site), operand(wait.call->arg_size() - 1));
  }

  // Returns the block at which the thread goes on.
  llvm::BasicBlock* Split(const Wait& wait, llvm::ConstantInt* number) {
    llvm::CallInst* call = wait.call;
    llvm::BasicBlock* before = call->getParent();
    llvm::BasicBlock* after = before->splitBasicBlock(call);
    before->getTerminator()->setSuccessor(0, latch_);
    builder_.SetInsertPoint(before->getTerminator());
    StoreOperands(wait);
    Store(DEVSAN_FIELD(resume), number);
    if (!call->use_empty()) {
      builder_.SetInsertPoint(call);
      call->replaceAllUsesWith(builder_.CreateLoad(call->getType(), Address(DEVSAN_FIELD(result))));
    }
    call->eraseFromParent();
    return after;
  }

  llvm::Function& entry_;
  llvm::IRBuilder<> builder_;
  llvm::BasicBlock* head_;
  llvm::BasicBlock* start_;
  llvm::BasicBlock* latch_;
  llvm::PHINode* thread_;
  std::vector<llvm::BasicBlock*> ends_;
};

}  // namespace

StacklessKernel MakeStackless(llvm::Function& entry) {
  const std::optional<std::vector<Wait>> waits = FindWaits(entry);
  if (!waits || !AllocasFitInFrame(entry)) return {};
  ThreadLoop loop(entry);
  if (!waits->empty()) return {abi::CpuForm::kLanes, loop.SplitAt(*waits)};
  HoistBlockInvariants(entry, loop.thread());
  return {abi::CpuForm::kBlock};
}

}  // namespace devsan
