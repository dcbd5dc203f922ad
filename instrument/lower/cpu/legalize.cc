#include "instrument/lower/cpu/legalize.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/IntegerDivision.h>

#include <vector>

namespace devsan {
namespace {

template <typename Kind, typename Predicate>
std::vector<Kind*> Collect(llvm::Module& module, Predicate wanted) {
  std::vector<Kind*> found;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* candidate = llvm::dyn_cast<Kind>(&instruction);
      if (candidate != nullptr && wanted(*candidate)) found.push_back(candidate);
    }
  }
  return found;
}

// `a` and `b` are integers that hold one or more elements.
llvm::Value* AddElements(llvm::IRBuilder<>& builder, llvm::Type* element, llvm::Value* a,
                         llvm::Value* b) {
  llvm::Type* bits = builder.getInt16Ty();
  llvm::InlineAsm* add = llvm::InlineAsm::get(
      llvm::FunctionType::get(bits, {bits, bits}, false),
      element->isHalfTy() ? "add.rn.f16 $0, $1, $2;" : "add.rn.bf16 $0, $1, $2;", "=h,h,h", false);
  llvm::Value* sums = llvm::Constant::getNullValue(a->getType());
  for (unsigned shift = 0; shift < a->getType()->getIntegerBitWidth(); shift += 16) {
    llvm::Value* x = builder.CreateTrunc(builder.CreateLShr(a, shift), bits);
    llvm::Value* y = builder.CreateTrunc(builder.CreateLShr(b, shift), bits);
    llvm::Value* sum = builder.CreateZExt(builder.CreateCall(add, {x, y}), a->getType());
    sums = builder.CreateOr(sums, builder.CreateShl(sum, shift));
  }
  return sums;
}

void ExpandToLoop(llvm::AtomicRMWInst& atomic) {
  llvm::BasicBlock* before = atomic.getParent();
  llvm::BasicBlock* loop = before->splitBasicBlock(&atomic);
  llvm::BasicBlock* after = loop->splitBasicBlock(&atomic);
  loop->getTerminator()->eraseFromParent();

  llvm::IRBuilder<> builder(loop);
  llvm::Type* bits = builder.getIntNTy(atomic.getType()->getPrimitiveSizeInBits());
  llvm::PHINode* expected = builder.CreatePHI(bits, 2);
  llvm::Value* sum = AddElements(builder, atomic.getType()->getScalarType(), expected,
                                 builder.CreateBitCast(atomic.getValOperand(), bits));
  llvm::Value* exchange = builder.CreateAtomicCmpXchg(
      atomic.getPointerOperand(), expected, sum, atomic.getAlign(), atomic.getOrdering(),
      llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(atomic.getOrdering()));
  // The first guess only serves to read the value.
  expected->addIncoming(llvm::Constant::getNullValue(bits), before);
  expected->addIncoming(builder.CreateExtractValue(exchange, 0), loop);
  atomic.replaceAllUsesWith(builder.CreateBitCast(expected, atomic.getType()));
  builder.CreateCondBr(builder.CreateExtractValue(exchange, 1), after, loop);
  atomic.eraseFromParent();
}

}  // namespace

void ExpandNarrowFloatAtomics(llvm::Module& module) {
  const auto is_narrow = [](const llvm::AtomicRMWInst& atomic) {
    return atomic.getOperation() == llvm::AtomicRMWInst::FAdd &&
           atomic.getType()->getScalarType()->is16bitFPTy();
  };
  for (llvm::AtomicRMWInst* atomic : Collect<llvm::AtomicRMWInst>(module, is_narrow)) {
    ExpandToLoop(*atomic);
  }
}

void ExpandWideDivisions(llvm::Module& module) {
  const auto is_wide = [](const llvm::BinaryOperator& operation) {
    return operation.isIntDivRem() && operation.getType()->getScalarSizeInBits() > 64;
  };
  for (llvm::BinaryOperator* operation : Collect<llvm::BinaryOperator>(module, is_wide)) {
    if (operation->getOpcode() == llvm::Instruction::SRem ||
        operation->getOpcode() == llvm::Instruction::URem) {
      llvm::expandRemainder(operation);
    } else {
      llvm::expandDivision(operation);
    }
  }
}

}  // namespace devsan
