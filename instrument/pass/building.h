// Small pieces of IR that every front end builds.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

#include <cstdint>

namespace devsan::building {

// Right after the current one.
inline llvm::BasicBlock* NewBlock(llvm::IRBuilderBase& ir) {
  llvm::BasicBlock* current = ir.GetInsertBlock();
  return llvm::BasicBlock::Create(ir.getContext(), "", current->getParent(),
                                  current->getNextNode());
}

// Keeps the low bits.
inline llvm::Value* Reinterpret(llvm::IRBuilderBase& ir, llvm::Value* value, llvm::Type* type,
                                bool is_signed = false) {
  if (value->getType() == type) return value;
  value = ir.CreateBitCast(value, ir.getIntNTy(value->getType()->getScalarSizeInBits()));
  value = ir.CreateIntCast(value, ir.getIntNTy(type->getScalarSizeInBits()), is_signed);
  return ir.CreateBitCast(value, type);
}

// Fields count from the low bits.
inline llvm::Value* Field(llvm::IRBuilderBase& ir, llvm::Value* value, uint32_t index,
                          uint32_t bits) {
  value = Reinterpret(ir, value, ir.getIntNTy(value->getType()->getScalarSizeInBits()));
  if (index != 0) value = ir.CreateLShr(value, uint64_t{index} * bits);
  return ir.CreateTrunc(value, ir.getIntNTy(bits));
}

inline llvm::Value* Pack(llvm::IRBuilderBase& ir, llvm::ArrayRef<llvm::Value*> fields) {
  const uint32_t bits = fields.front()->getType()->getScalarSizeInBits();
  llvm::Type* type = ir.getIntNTy(bits * fields.size());
  llvm::Value* packed = Reinterpret(ir, fields.front(), type);
  for (uint64_t i = 1; i < fields.size(); ++i) {
    packed = ir.CreateOr(
        packed, ir.CreateShl(Reinterpret(ir, fields[i], type), i * bits, "", /*HasNUW=*/true));
  }
  return packed;
}

// This and Loop need `ir` at the end of an unfinished block.
inline void If(llvm::IRBuilderBase& ir, llvm::Value* condition, llvm::function_ref<void()> then) {
  llvm::BasicBlock* after = NewBlock(ir);
  llvm::BasicBlock* inside = NewBlock(ir);
  ir.CreateCondBr(condition, inside, after);
  ir.SetInsertPoint(inside);
  then();
  ir.CreateBr(after);
  ir.SetInsertPoint(after);
}

// Calls `body` with an i64 that goes from 0 in steps of `step` while it is below `end`.
inline void Loop(llvm::IRBuilderBase& ir, llvm::Value* end, uint64_t step,
                 llvm::function_ref<void(llvm::Value*)> body) {
  end = ir.CreateZExt(end, ir.getInt64Ty());
  llvm::BasicBlock* before = ir.GetInsertBlock();
  llvm::BasicBlock* after = NewBlock(ir);
  llvm::BasicBlock* inside = NewBlock(ir);
  ir.CreateCondBr(ir.CreateIsNotNull(end), inside, after);
  ir.SetInsertPoint(inside);
  llvm::PHINode* position = ir.CreatePHI(ir.getInt64Ty(), 2);
  position->addIncoming(ir.getInt64(0), before);
  body(position);
  llvm::Value* next = ir.CreateAdd(position, ir.getInt64(step));
  position->addIncoming(next, ir.GetInsertBlock());
  ir.CreateCondBr(ir.CreateICmpULT(next, end), inside, after);
  ir.SetInsertPoint(after);
}

// An alloca that is set to `value` here. The front end promotes it.
inline llvm::Value* NewVariable(llvm::IRBuilderBase& ir, llvm::Value* value) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::Value* variable = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(value->getType());
  ir.CreateStore(value, variable);
  return variable;
}

}  // namespace devsan::building
