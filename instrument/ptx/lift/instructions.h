// The instructions that the lifter knows, in families. Each follows NVIDIA's PTX ISA manual.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include "instrument/ptx/lift/emitter.h"

namespace devsan::ptx {

struct Form {
  llvm::StringLiteral opcode;
  void (*lift)(Emitter&);
  Purity purity = Purity::kPure;
};
using Forms = llvm::ArrayRef<Form>;

Forms ArithmeticForms();
Forms BitForms();
Forms ComparisonForms();
Forms InlineForms();
Forms MemoryForms();
Forms ControlForms();
Forms SynchronizationForms();
Forms AsynchronousForms();
Forms MatrixForms();
Forms TextureForms();

// Keeps a pure instruction as it is written, whatever modifiers have been taken.
void LiftAsInlinePtx(Emitter& emitter);
// For an opcode in no family.
void LiftUnknown(Emitter& emitter);

// Drops the hints about caches, which change no result. Returns whether one adds a last operand.
bool IgnoreCacheHints(Emitter& emitter);
std::optional<abi::Scope> TakeScope(Emitter& emitter);
std::optional<abi::Order> TakeOrder(Emitter& emitter);
// Leaves the type to be taken.
abi::AtomicOp TakeAtomicOp(Emitter& emitter);

}  // namespace devsan::ptx
