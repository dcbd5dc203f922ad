#include "instrument/ptx/lift/inline_ptx.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InlineAsm.h>

#include <algorithm>
#include <array>
#include <string>

#include "instrument/ptx/lift/instructions.h"
#include "runtime/abi/virtual_device.h"

namespace devsan::ptx {
namespace {

using llvm::Value;

struct SpecialRegister {
  llvm::StringLiteral name;  // Without a number or a component.
  uint32_t bits = 32;
  InlineEffect effect = InlineEffect::kNone;
};

constexpr auto kSpecialRegisters = std::to_array<SpecialRegister>({
    {"%tid"},
    {"%ntid"},
    {"%ctaid"},
    {"%nctaid"},
    {"%laneid"},
    {"%warpid"},
    {"%nwarpid"},
    {"%smid"},
    {"%nsmid"},
    {"%gridid", 64},
    {"%lanemask_eq"},
    {"%lanemask_le"},
    {"%lanemask_lt"},
    {"%lanemask_ge"},
    {"%lanemask_gt"},
    {"%dynamic_smem_size"},
    {"%total_smem_size"},
    {"%aggr_smem_size"},
    {"%current_graph_exec", 64},
    {"%envreg"},
    {"%clock64", 64, InlineEffect::kVolatile},
    {"%clock", 32, InlineEffect::kVolatile},
    {"%clock_hi", 32, InlineEffect::kVolatile},
    {"%globaltimer", 64, InlineEffect::kVolatile},
    {"%globaltimer_lo", 32, InlineEffect::kVolatile},
    {"%globaltimer_hi", 32, InlineEffect::kVolatile},
    {"%pm", 32, InlineEffect::kVolatile},
});

std::optional<uint32_t> ReservedSharedOffset(llvm::StringRef name) {
  if (!name.consume_front("%reserved_smem_offset_")) return std::nullopt;
  return llvm::StringSwitch<std::optional<uint32_t>>(name)
      .Cases({"begin", "0"}, 0)
      .Case("1", 64)
      .Cases({"end", "cap"}, abi::kReservedSharedSize)
      .Default(std::nullopt);
}

char ConstraintFor(const llvm::Type* type) {
  if (type->isFloatingPointTy()) return type->isFloatTy() ? 'f' : 'd';
  switch (type->getIntegerBitWidth()) {
    case 1:
      return 'b';
    case 16:
      return 'h';
    case 32:
      return 'r';
    default:
      return 'l';
  }
}

// Rewrites an instruction's operands as $0, $1 and so on.
class InlineWriter {
 public:
  explicit InlineWriter(Emitter& emitter) : emitter_(emitter) {
    llvm::SmallVector<Type> types;
    for (const llvm::StringRef modifier : llvm::split(emitter.instruction().mnemonic, '.')) {
      if (const std::optional<Type> type = Type::Named(modifier)) types.push_back(*type);
    }
    if (!types.empty()) source_type_ = types.back();
    // A conversion may use wider registers than its types, which inline PTX cannot say.
    converts_ = emitter.opcode() == "cvt" && types.size() == 2 && !emitter.Has("pack");
    if (converts_) result_type_ = types.front();
  }

  void Emit(bool has_result, InlineEffect effect) {
    std::string text = emitter_.instruction().mnemonic.str();
    for (size_t i = 0; i < emitter_.OperandCount(); ++i) {
      text += (i == 0 ? " " : ", ") + Rewrite(emitter_.At(i), has_result && i == 0);
    }
    emitter_.IgnoreRest();
    if (!emitter_.problem().empty()) return;
    const llvm::SmallVector<Value*> values =
        CallInlinePtx(emitter_.ir(), text + ";", result_types_, sources_, effect);
    for (const auto& [destination, value] : llvm::zip(destinations_, values)) {
      emitter_.Write(destination, value, converts_ && result_type_.IsSigned());
    }
  }

 private:
  std::string Rewrite(Operand operand, bool is_result) {
    if (operand.kind == Operand::Kind::kVector || operand.kind == Operand::Kind::kPair) {
      llvm::SmallVector<std::string> parts;
      for (const Operand& element : operand.elements) parts.push_back(Rewrite(element, is_result));
      return operand.kind == Operand::Kind::kPair ? llvm::join(parts, "|")
                                                  : "{" + llvm::join(parts, ", ") + "}";
    }
    if (operand.kind == Operand::Kind::kAddress) {
      emitter_.Fail("it accesses memory in a way that is not supported");
    }
    llvm::StringRef selector;  // Of a video instruction: %r1.b0
    if (emitter_.opcode().starts_with("v")) {
      selector = operand.name.substr(operand.name.find('.'));
      operand.name = operand.name.drop_back(selector.size());
    }
    const std::string name = "$" + std::to_string(destinations_.size() + sources_.size());
    const Type type = TypeOf(operand, is_result);
    if (is_result) {
      result_types_.push_back(IrType(emitter_.ir().getContext(), type));
      destinations_.push_back(operand);
    } else {
      sources_.push_back(emitter_.Read(operand, type));
    }
    return name + selector.str();
  }

  Type TypeOf(const Operand& operand, bool is_result) {
    Type type = is_result ? result_type_ : source_type_;
    const std::optional<Slot> slot = emitter_.Find(operand);
    if (slot && slot->kind == Slot::Kind::kRegister && !converts_) {
      type = {slot->type->isFloatingPointTy() ? Type::Kind::kFloat : Type::Kind::kBits,
              slot->type->getScalarSizeInBits()};
    } else if (operand.IsSink() && emitter_.opcode() == "setp") {
      type = kPredicate;
    } else if (emitter_.opcode() == "mma") {
      type.bits = std::max(type.bits, 32U);
    }
    if (type.bits > 64) emitter_.Fail("an operand is too wide");
    if (type.bits != 1) type.bits = std::max(type.bits, 16U);
    return type;
  }

  Emitter& emitter_;
  Type source_type_ = kB32;
  Type result_type_ = kB32;
  bool converts_ = false;
  llvm::SmallVector<Operand> destinations_;
  llvm::SmallVector<llvm::Type*> result_types_;
  llvm::SmallVector<Value*> sources_;
};

void LiftForWholeWarp(Emitter& emitter) {
  InlineWriter(emitter).Emit(true, InlineEffect::kWholeWarp);
}

void LiftWithoutResult(Emitter& emitter) {
  InlineWriter(emitter).Emit(false, InlineEffect::kVolatile);
}

constexpr auto kForms = std::to_array<Form>({
    {"bfind", LiftAsInlinePtx},
    {"bmsk", LiftAsInlinePtx},
    {"cos", LiftAsInlinePtx},
    {"dp2a", LiftAsInlinePtx},
    {"dp4a", LiftAsInlinePtx},
    {"ex2", LiftAsInlinePtx},
    {"fns", LiftAsInlinePtx},
    {"lg2", LiftAsInlinePtx},
    {"rcp", LiftAsInlinePtx},
    {"rsqrt", LiftAsInlinePtx},
    {"sad", LiftAsInlinePtx},
    {"sin", LiftAsInlinePtx},
    {"szext", LiftAsInlinePtx},
    {"tanh", LiftAsInlinePtx},
    {"testp", LiftAsInlinePtx},
    {"mma", LiftForWholeWarp, Purity::kHasEffects},
    {"movmatrix", LiftForWholeWarp, Purity::kHasEffects},
    {"griddepcontrol", LiftWithoutResult, Purity::kHasEffects},
    {"nanosleep", LiftWithoutResult, Purity::kHasEffects},
});

bool IsVideoInstruction(llvm::StringRef opcode) {
  return llvm::is_contained(
      {"vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset", "vavrg"},
      opcode.rtrim("24"));
}

}  // namespace

llvm::SmallVector<Value*> CallInlinePtx(llvm::IRBuilderBase& builder, llvm::StringRef text,
                                        llvm::ArrayRef<llvm::Type*> results,
                                        llvm::ArrayRef<Value*> sources, InlineEffect effect) {
  llvm::SmallVector<std::string> constraints;
  llvm::SmallVector<llvm::Type*> source_types;
  for (const llvm::Type* type : results) constraints.push_back({'=', ConstraintFor(type)});
  for (const Value* source : sources) {
    source_types.push_back(source->getType());
    constraints.emplace_back(1, ConstraintFor(source->getType()));
  }
  llvm::Type* result = builder.getVoidTy();
  if (results.size() == 1) result = results.front();
  if (results.size() > 1) result = llvm::StructType::get(builder.getContext(), results);

  llvm::CallInst* call = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, source_types, false), text,
                           llvm::join(constraints, ","), effect != InlineEffect::kNone),
      sources);
  call->setDoesNotThrow();
  if (effect == InlineEffect::kWholeWarp) call->setConvergent();
  if (effect == InlineEffect::kNone) {
    call->setDoesNotAccessMemory();
    call->addFnAttr(llvm::Attribute::WillReturn);
  }
  if (results.size() == 1) return {call};
  llvm::SmallVector<Value*> values;
  for (unsigned i = 0; i < results.size(); ++i)
    values.push_back(builder.CreateExtractValue(call, i));
  return values;
}

Value* ReadSpecialRegister(llvm::IRBuilderBase& builder, llvm::StringRef name) {
  if (const std::optional<uint32_t> offset = ReservedSharedOffset(name)) {
    return builder.CreateAdd(CreateMarker(builder, Marker::kReservedShared, {}),
                             builder.getInt64(*offset));
  }
  const llvm::StringRef base = name.split('.').first;
  for (const SpecialRegister& candidate : kSpecialRegisters) {
    if (candidate.name != base && candidate.name != base.rtrim("0123456789")) continue;
    const std::string type = candidate.bits == 1 ? "pred" : "u" + std::to_string(candidate.bits);
    return CallInlinePtx(builder, "mov." + type + " $0, " + name.str() + ";",
                         {builder.getIntNTy(candidate.bits)}, {}, candidate.effect)
        .front();
  }
  return nullptr;
}

Forms InlineForms() { return kForms; }

void LiftAsInlinePtx(Emitter& emitter) { InlineWriter(emitter).Emit(true, InlineEffect::kNone); }

// A GPU may know an instruction that the lifter does not, so assume the most that it could do.
void LiftUnknown(Emitter& emitter) {
  if (IsVideoInstruction(emitter.opcode())) return LiftAsInlinePtx(emitter);
  bool has_result = false;
  if (emitter.OperandCount() != 0) {
    const Operand& first = emitter.At(0);
    has_result = first.kind != Operand::Kind::kLiteral && first.kind != Operand::Kind::kAddress;
  }
  InlineWriter(emitter).Emit(has_result, InlineEffect::kWholeWarp);
}

}  // namespace devsan::ptx
