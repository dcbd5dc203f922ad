#include "instrument/lower/stackless/frame.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include <vector>

#include "instrument/lower/stackless/invariants.h"
#include "runtime/abi/cpu_thread.h"

namespace devsan {
namespace {

class Frame {
 public:
  Frame(llvm::Function& entry, llvm::PHINode& thread, llvm::Value& base)
      : entry_(entry), thread_(thread), base_(base), dominators_(entry) {}

  // Repairs the uses that `value` does not dominate. It is fetched only where it is used,
  // so a thread that has nothing to do before its next wait touches little of its frame.
  void Preserve(llvm::Instruction& value) {
    llvm::SmallVector<llvm::Use*> broken;
    for (llvm::Use& use : value.uses()) {
      if (!dominators_.dominates(&value, use)) broken.push_back(&use);
    }
    if (broken.empty()) return;

    const llvm::Align alignment = std::min(entry_.getDataLayout().getABITypeAlign(value.getType()),
                                           llvm::Align(sizeof(uint64_t)));
    const bool recomputed = IsCheapToRecompute(&value);
    uint64_t offset = 0;
    if (!recomputed) {
      offset = Reserve(entry_.getDataLayout().getTypeStoreSize(value.getType()), alignment);
      llvm::IRBuilder<> builder(value.getParent(), *value.getInsertionPointAfterDef());
      builder.CreateAlignedStore(&value, At(builder, offset), alignment);
    }
    // A phi must get one value from each block, however many edges that has.
    llvm::SmallDenseMap<llvm::Instruction*, llvm::Value*> fetched_before;
    for (llvm::Use* use : broken) {
      auto* user = llvm::cast<llvm::Instruction>(use->getUser());
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(user)) {
        user = phi->getIncomingBlock(*use)->getTerminator();
      }
      llvm::Value*& fetched = fetched_before[user];
      if (fetched == nullptr) {
        llvm::IRBuilder<> builder(user);
        fetched = recomputed
                      ? Recompute(builder, &value)
                      : builder.CreateAlignedLoad(value.getType(), At(builder, offset), alignment);
      }
      use->set(fetched);
    }
  }

  void Adopt(llvm::AllocaInst& local) {
    const uint64_t offset =
        Reserve(*local.getAllocationSize(entry_.getDataLayout()), local.getAlign());
    llvm::IRBuilder<> builder(thread_.getParent()->getTerminator());
    local.replaceAllUsesWith(At(builder, offset));
    local.eraseFromParent();
  }

  uint64_t size() const { return llvm::alignTo(size_, alignment_); }

 private:
  bool IsAlwaysAvailable(const llvm::Value* value) const {
    return value == &thread_ || llvm::isa<llvm::AllocaInst>(value) ||
           !llvm::isa<llvm::Instruction>(value);
  }

  bool IsCheapToRecompute(const llvm::Value* value) const {
    if (IsAlwaysAvailable(value)) return true;
    const auto& instruction = *llvm::cast<llvm::Instruction>(value);
    const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(value);
    const bool cheap = LoadsConstant(instruction, thread_) ||
                       llvm::isa<llvm::PtrToIntInst>(value) ||
                       (address != nullptr && address->hasAllConstantIndices());
    return cheap && IsCheapToRecompute(instruction.getOperand(0));
  }

  llvm::Value* Recompute(llvm::IRBuilder<>& builder, llvm::Value* value) const {
    if (IsAlwaysAvailable(value)) return value;
    llvm::Instruction* copy = llvm::cast<llvm::Instruction>(value)->clone();
    copy->setOperand(0, Recompute(builder, copy->getOperand(0)));
    return builder.Insert(copy);
  }

  uint64_t Reserve(uint64_t size, llvm::Align alignment) {
    const uint64_t offset = llvm::alignTo(size_, alignment);
    size_ = offset + size;
    alignment_ = std::max(alignment_, alignment);
    return offset;
  }

  llvm::Value* At(llvm::IRBuilder<>& builder, uint64_t offset) const {
    return builder.CreatePtrAdd(&base_, builder.getInt64(offset));
  }

  llvm::Function& entry_;
  llvm::PHINode& thread_;
  llvm::Value& base_;
  llvm::DominatorTree dominators_;
  uint64_t size_ = 0;
  llvm::Align alignment_;
};

}  // namespace

bool AllocasFitInFrame(const llvm::Function& entry) {
  return llvm::all_of(llvm::instructions(entry), [](const llvm::Instruction& instruction) {
    const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    return local == nullptr ||
           (local->isStaticAlloca() && local->getAlign() <= abi::kFrameAlignment);
  });
}

uint64_t MoveStateToFrame(llvm::Function& entry, llvm::PHINode& thread, llvm::Value& frame) {
  std::vector<llvm::Instruction*> values;
  std::vector<llvm::AllocaInst*> locals;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(entry))) {
    if (instruction.isLifetimeStartOrEnd()) {
      instruction.eraseFromParent();
    } else if (auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      locals.push_back(local);
    } else {
      values.push_back(&instruction);
    }
  }
  // Values come first, and so lie close together whatever the local arrays' sizes.
  Frame layout(entry, thread, frame);
  for (llvm::Instruction* value : values) layout.Preserve(*value);
  for (llvm::AllocaInst* local : locals) layout.Adopt(*local);
  return layout.size();
}

}  // namespace devsan
