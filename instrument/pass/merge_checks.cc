#include "instrument/pass/merge_checks.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <map>
#include <tuple>

namespace devsan {
namespace {

namespace pattern = llvm::PatternMatch;

// From the first access to the last.
using Run = std::vector<llvm::CallInst*>;

bool IsPure(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return !instruction.mayReadOrWriteMemory() && !instruction.mayHaveSideEffects() &&
         !instruction.isTerminator() && (call == nullptr || !call->isConvergent());
}

bool CanBeGuarded(const PlannedAccess& access) {
  return access.object.root != nullptr &&
         (access.flags & (device::kPartOfWord | device::kInWaitLoop)) == 0;
}

// In a run, every address can be computed before the first access.
void FindRuns(llvm::BasicBlock& block, const KernelPlan& plan, std::vector<Run>& runs) {
  Run run;
  llvm::SmallPtrSet<const llvm::Value*, 32> depends_on_run;
  const auto end_run = [&] {
    if (run.size() > 1) runs.push_back(run);
    run.clear();
    depends_on_run.clear();
  };
  const auto depends = [&](const llvm::Value* value) { return depends_on_run.contains(value); };
  for (llvm::Instruction& instruction : block) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (IsAccess(&instruction) && CanBeGuarded(plan.accesses.find(call)->second)) {
      if (depends(call->getArgOperand(kAddress)) || depends(call->getArgOperand(kObject)))
        end_run();
      run.push_back(call);
      depends_on_run.insert(call);
    } else if (!IsPure(instruction)) {
      end_run();
    } else if (llvm::any_of(instruction.operands(), depends)) {
      depends_on_run.insert(&instruction);
    }
  }
  end_run();
}

// Shared addresses have 32 bits, but do not wrap within a range that lies in an object.
std::pair<llvm::Value*, int64_t> SplitOffConstant(llvm::Value* address, bool shared) {
  int64_t offset = 0;
  while (true) {
    llvm::Value* inner = nullptr;
    const llvm::APInt* constant = nullptr;
    if (pattern::match(address,
                       pattern::m_AddLike(pattern::m_Value(inner), pattern::m_APInt(constant))) &&
        constant->isSignedIntN(24)) {
      offset += constant->getSExtValue();
    } else if (!shared || !pattern::match(address, pattern::m_ZExt(pattern::m_Value(inner))) ||
               !inner->getType()->isIntegerTy(32)) {
      return {address, offset};
    }
    address = inner;
  }
}

struct Range {
  llvm::CallInst* lowest = nullptr;
  int64_t begin = 0;
  int64_t end = 0;
};

// Accesses share a range if they have one size and lie a multiple of it apart, so that the lowest
// one's alignment speaks for all.
std::vector<Range> RangesOf(const Run& run, const KernelPlan& plan) {
  std::vector<Range> ranges;
  std::map<std::tuple<PlannedObject, llvm::Value*, int64_t, int64_t>, size_t> indices;
  for (llvm::CallInst* call : run) {
    const PlannedAccess& access = plan.accesses.find(call)->second;
    const int64_t size = access.size;
    const auto [base, offset] =
        SplitOffConstant(access.address, InfoOf(*call).space == abi::Space::kShared);
    const auto [index, is_new] =
        indices.try_emplace({access.object, base, size, offset & (size - 1)}, ranges.size());
    if (is_new) ranges.push_back({call, offset, offset});
    Range& range = ranges[index->second];
    if (offset < range.begin) range = {call, offset, range.end};
    range.end = std::max(range.end, offset + size);
  }
  return ranges;
}

void HoistOutOf(const llvm::BasicBlock& block, llvm::Value* value, llvm::Instruction& before) {
  auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (instruction == nullptr || instruction->getParent() != &block) return;
  for (llvm::Value* operand : instruction->operands()) HoistOutOf(block, operand, before);
  instruction->moveBefore(before.getIterator());
}

void Guard(const Run& run, const std::vector<Range>& ranges) {
  llvm::BasicBlock* head = run.front()->getParent();
  llvm::BasicBlock* checked = head->splitBasicBlock(run.front());
  llvm::BasicBlock* tail = checked->splitBasicBlock(run.back()->getNextNode());

  llvm::Instruction* jump = head->getTerminator();
  llvm::IRBuilder<> builder(jump);
  llvm::Value* safe = builder.getTrue();
  for (const Range& range : ranges) {
    llvm::SmallVector<llvm::Value*> operands(range.lowest->arg_begin(),
                                             range.lowest->arg_begin() + kValue);
    for (llvm::Value* operand : operands) HoistOutOf(*checked, operand, *jump);
    operands.push_back(builder.getInt64(range.end - range.begin));
    operands.push_back(builder.getInt64(AccessedType(*range.lowest)->getBitWidth() / 8));
    safe = builder.CreateAnd(CreateMarker(builder, Marker::kGuard, operands), safe);
  }

  llvm::ValueToValueMapTy copies;
  llvm::BasicBlock* unchecked = llvm::CloneBasicBlock(checked, copies, "", head->getParent());
  unchecked->moveAfter(head);
  llvm::remapInstructionsInBlocks({unchecked}, copies);
  for (const llvm::CallInst* access : run) {
    llvm::cast<llvm::Instruction>(copies[access])
        ->setMetadata(kInBoundsMetadata, llvm::MDNode::get(head->getContext(), {}));
  }
  builder.CreateCondBr(safe, unchecked, checked,
                       llvm::MDBuilder(head->getContext()).createLikelyBranchWeights());
  jump->eraseFromParent();

  for (llvm::Instruction& original : *checked) {
    if (!original.isUsedOutsideOfBlock(checked)) continue;
    auto* merged = llvm::PHINode::Create(original.getType(), 2, "", tail->begin());
    original.replaceUsesOutsideBlock(merged, checked);
    merged->addIncoming(&original, checked);
    merged->addIncoming(copies[&original], unchecked);
  }
}

}  // namespace

void MergeBoundsChecks(llvm::Module& module, const KernelPlan& plan) {
  std::vector<Run> runs;
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) FindRuns(block, plan, runs);
  }
  // First, while the plan's values are still those of the code.
  std::vector<std::vector<Range>> ranges;
  ranges.reserve(runs.size());
  for (const Run& run : runs) ranges.push_back(RangesOf(run, plan));
  for (const auto& [run, its_ranges] : llvm::zip(runs, ranges)) Guard(run, its_ranges);
}

}  // namespace devsan
