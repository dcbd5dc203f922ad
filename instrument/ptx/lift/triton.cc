#include "instrument/ptx/lift/triton.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <optional>
#include <utility>
#include <vector>

#include "instrument/ir/find.h"
#include "instrument/ir/inline_ptx.h"
#include "instrument/ir/markers.h"
#include "instrument/ir/operand_rules.h"
#include "runtime/abi/block_wide.h"

namespace devsan::ptx {
namespace {

using llvm::Instruction;
using llvm::KnownBits;
using llvm::Value;

// Stands for the threads whose index has any of these bits.
using Threads = uint32_t;

constexpr uint32_t kIndexBits = 10;
constexpr Threads kAllButFirst = (1 << kIndexBits) - 1;
constexpr Threads kLaneBits = abi::kWarpSize - 1;

// What is known of a function's integers in the threads whose index has one given bit.
class BitsInThreads {
 public:
  explicit BitsInThreads(uint32_t bit) : bit_(bit) {}

  KnownBits Of(const Value* value, uint32_t depth = 0) {
    constexpr uint32_t kMaxDepth = 32;
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      return KnownBits::makeConstant(constant->getValue());
    }
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const auto* instruction = llvm::dyn_cast<Instruction>(value);
    KnownBits bits(value->getType()->getIntegerBitWidth());
    if (instruction != nullptr && depth < kMaxDepth) bits = Compute(*instruction, depth);
    return known_[value] = bits;
  }

 private:
  KnownBits Compute(const Instruction& instruction, uint32_t depth) {
    KnownBits bits(instruction.getType()->getIntegerBitWidth());
    if (AssemblyText(instruction).contains("%tid.x")) {
      bits.One.setBit(bit_);
      bits.Zero.setBitsFrom(kIndexBits);
    }
    const auto is_integer = [](const Value* value) { return value->getType()->isIntegerTy(); };
    if (!llvm::all_of(instruction.operands(), is_integer)) return bits;
    const auto at = [&](unsigned index) { return Of(instruction.getOperand(index), depth + 1); };
    switch (instruction.getOpcode()) {
      case Instruction::And:
        return at(0) & at(1);
      case Instruction::Or:
        return at(0) | at(1);
      case Instruction::Xor:
        return at(0) ^ at(1);
      case Instruction::Add:
        return KnownBits::add(at(0), at(1));
      case Instruction::Shl:
        return KnownBits::shl(at(0), at(1));
      case Instruction::LShr:
        return KnownBits::lshr(at(0), at(1));
      case Instruction::ZExt:
      case Instruction::Trunc:
        return at(0).zextOrTrunc(bits.getBitWidth());
      case Instruction::Select:
        if (at(0).isConstant()) return at(at(0).isZero() ? 2 : 1);
        return at(1).intersectWith(at(2));
      case Instruction::ICmp:
        if (const std::optional<bool> holds = llvm::ICmpInst::compare(
                at(0), at(1), llvm::cast<llvm::ICmpInst>(instruction).getPredicate())) {
          return KnownBits::makeConstant(llvm::APInt(1, *holds ? 1 : 0));
        }
        return bits;
      default:
        return bits;
    }
  }

  uint32_t bit_;
  llvm::DenseMap<const Value*, KnownBits> known_;
};

bool MixesLanes(const Instruction& instruction) {
  return MarkerOf(&instruction) == Marker::kWarp || NeedsWholeWarp(instruction);
}

bool HasEffect(const Instruction& instruction) {
  return instruction.mayReadOrWriteMemory() || DefinedCallee(instruction) != nullptr;
}

// The values that a branch decides, if it decides nothing else. Maths functions have such branches.
std::optional<std::vector<const Instruction*>> ValuesChosenBy(const llvm::BasicBlock& block,
                                                              const llvm::PostDominatorTree& tree) {
  const llvm::BasicBlock* join = tree.getNode(&block)->getIDom()->getBlock();
  if (join == nullptr) return std::nullopt;
  std::vector<const Instruction*> values;
  llvm::SetVector<const llvm::BasicBlock*> between(succ_begin(&block), succ_end(&block));
  for (size_t index = 0; index < between.size(); ++index) {
    if (between[index] == join) continue;
    for (const Instruction& instruction : *between[index]) {
      if (HasEffect(instruction) || MixesLanes(instruction)) return std::nullopt;
      values.push_back(&instruction);
    }
    between.insert_range(successors(between[index]));
  }
  for (const llvm::PHINode& phi : join->phis()) values.push_back(&phi);
  return values;
}

// Finds, for each value, threads in which it has no effect.
class Discards {
 public:
  explicit Discards(llvm::Function& function) {
    for (uint32_t bit = 0; bit < kIndexBits; ++bit) bits_.emplace_back(bit);
    const auto choosers = FindChoosers(function);
    llvm::SetVector<const Instruction*> work;
    for (const Instruction& instruction : llvm::instructions(function)) work.insert(&instruction);
    const auto narrow = [&](const Instruction* source, Threads by_user) {
      const Threads threads = Of(*source) & by_user;
      if (threads != Of(*source)) work.insert(source);
      discards_[source] = threads;
    };
    while (!work.empty()) {
      const Instruction* user = work.pop_back_val();
      for (const llvm::Use& use : user->operands()) {
        if (const auto* source = llvm::dyn_cast<Instruction>(use)) narrow(source, OfUse(use));
      }
      for (const Instruction* branch : choosers.lookup(user)) narrow(branch, Of(*user));
    }
  }

  Threads Of(const Instruction& value) const { return discards_.lookup_or(&value, kAllButFirst); }

  // Those that never get there.
  Threads Bypassing(const llvm::BasicBlock* block) {
    constexpr uint32_t kMaxSteps = 16;
    Threads threads = 0;
    for (uint32_t step = 0; step < kMaxSteps && block->getSinglePredecessor() != nullptr; ++step) {
      const llvm::BasicBlock* after = std::exchange(block, block->getSinglePredecessor());
      const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
      if (branch == nullptr || !branch->isConditional()) continue;
      threads |= Where(branch->getCondition(), branch->getSuccessor(0) != after);
    }
    return threads;
  }

 private:
  // For each value, the branches that only choose among values and have a say in it.
  llvm::DenseMap<const Instruction*, std::vector<const Instruction*>> FindChoosers(
      llvm::Function& function) {
    llvm::DenseMap<const Instruction*, std::vector<const Instruction*>> choosers;
    const llvm::PostDominatorTree tree(function);
    for (const llvm::BasicBlock& block : function) {
      if (succ_size(&block) < 2) continue;
      const auto values = ValuesChosenBy(block, tree);
      if (!values) continue;
      choosing_.insert(block.getTerminator());
      for (const Instruction* value : *values) choosers[value].push_back(block.getTerminator());
    }
    return choosers;
  }

  Threads Where(const Value* condition, bool truth) {
    Threads threads = 0;
    for (auto [bit, known] : llvm::enumerate(bits_)) {
      const KnownBits value = known.Of(condition);
      if (value.isConstant() && value.isZero() != truth) threads |= 1U << bit;
    }
    return threads;
  }

  Threads OfUse(const llvm::Use& use) {
    const auto& user = *llvm::cast<Instruction>(use.getUser());
    if (MixesLanes(user)) {
      return Of(user) & ~LanesMixedBy(llvm::cast<llvm::CallInst>(user));
    }
    if (HasEffect(user) || (user.isTerminator() && !choosing_.contains(&user)))
      return Bypassing(user.getParent());
    // A store's own mask is joined to the one that picks the first holder.
    if (user.getOpcode() == Instruction::And && user.getType()->isIntegerTy(1)) {
      return Of(user) | Where(user.getOperand(1 - use.getOperandNo()), false);
    }
    return Of(user);
  }

  static Threads LanesMixedBy(const llvm::CallInst& operation) {
    if (operation.isInlineAsm() ||
        ConstantOperand(operation, 0) != static_cast<uint64_t>(abi::WarpOp::kShuffleButterfly)) {
      return kLaneBits;
    }
    const auto* distance = llvm::dyn_cast<llvm::ConstantInt>(operation.getArgOperand(3));
    return distance != nullptr ? distance->getZExtValue() & kLaneBits : kLaneBits;
  }

  std::vector<BitsInThreads> bits_;
  llvm::DenseSet<const Instruction*> choosing_;
  llvm::DenseMap<const Instruction*, Threads> discards_;
};

// The others still make the load, since its bounds count.
void ExemptFromRaces(llvm::CallInst& load, Threads threads) {
  llvm::IRBuilder<> builder(&load);
  Value* is_exempt =
      builder.CreateIsNotNull(builder.CreateAnd(ReadSpecialRegister(builder, "%tid.x"), threads));
  Instruction* exempt = nullptr;
  Instruction* checked = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(is_exempt, &load, &exempt, &checked);
  Instruction* copy = load.clone();
  copy->setMetadata(kCannotRaceMetadata, llvm::MDNode::get(load.getContext(), {}));
  copy->insertBefore(exempt->getIterator());
  llvm::PHINode* value = llvm::IRBuilder<>(&load).CreatePHI(load.getType(), 2);
  load.replaceAllUsesWith(value);
  load.moveBefore(checked->getIterator());
  value->addIncoming(copy, copy->getParent());
  value->addIncoming(&load, load.getParent());
}

}  // namespace

bool IsFromTriton(const LinkedFunction& kernel) {
  // Each of its kernels has a fixed block, and takes a pointer to scratch memory last.
  const Function& syntax = *kernel.syntax;
  if (syntax.required.block[0] == 0 || syntax.parameters.empty()) return false;
  const llvm::StringRef text = kernel.file->text;
  return text.take_front(syntax.parameters.back().name.begin() - text.begin())
      .ends_with(".ptr .global .align 1 ");
}

void MarkBlockWideAccesses(llvm::Function& function, uint32_t threads) {
  Discards discards(function);
  std::vector<std::pair<llvm::CallInst*, Threads>> loads;
  for (llvm::CallInst* access : FindAll<llvm::CallInst>(function)) {
    if (!IsAccess(access) || InfoOf(*access).strength != abi::Strength::kPlain) continue;
    const abi::AccessInfo info = abi::AsBlockWide(InfoOf(*access));
    access->setArgOperand(
        kInfo, llvm::ConstantInt::get(access->getArgOperand(kInfo)->getType(), info.Pack()));
    if (info.Writes() || info.space != abi::Space::kGlobal) continue;
    const Threads idle = discards.Of(*access) & ~discards.Bypassing(access->getParent()) &
                         (llvm::PowerOf2Ceil(threads) - 1);
    if (idle != 0) loads.emplace_back(access, idle);
  }
  for (const auto& [load, idle] : loads) ExemptFromRaces(*load, idle);
}

}  // namespace devsan::ptx
