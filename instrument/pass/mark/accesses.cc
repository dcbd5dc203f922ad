#include "instrument/pass/mark/accesses.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstVisitor.h>
#include <llvm/Support/Regex.h>

#include <algorithm>

#include "instrument/pass/mark/copies.h"
#include "instrument/pass/mark/locals.h"

namespace devsan::mark {
namespace {

using llvm::AtomicOrdering;
using llvm::AtomicRMWInst;

std::string ScopeSuffix(const llvm::LLVMContext& context, llvm::SyncScope::ID scope) {
  return llvm::StringSwitch<const char*>(context.getSyncScopeName(scope).value_or(""))
      .Cases({"singlethread", "block"}, ".cta")
      .Case("cluster", ".cluster")
      .Case("device", ".gpu")
      .Default(".sys");
}

// The start of an atomic instruction, such as "ld.acquire.gpu".
std::string Ordered(const llvm::Instruction& access, const std::string& opcode,
                    AtomicOrdering ordering, llvm::SyncScope::ID scope_id) {
  const std::string scope = ScopeSuffix(access.getContext(), scope_id);
  const bool acquires = llvm::isAcquireOrStronger(ordering) && opcode != "st";
  const bool releases = llvm::isReleaseOrStronger(ordering) && opcode != "ld";
  // PTX before sm_70 has no word for relaxed, and atom needs none.
  if (opcode == "atom" && !acquires && !releases) return scope == ".gpu" ? opcode : opcode + scope;
  const std::string fence =
      ordering == AtomicOrdering::SequentiallyConsistent ? "fence.sc" + scope + "; " : "";
  if (acquires) return fence + opcode + (releases ? ".acq_rel" : ".acquire") + scope;
  return fence + opcode + (releases ? ".release" : ".relaxed") + scope;
}

template <typename Access>
std::string Opcode(const Access& access, const std::string& opcode) {
  if (access.isAtomic()) {
    return Ordered(access, opcode, access.getOrdering(), access.getSyncScopeID());
  }
  return access.isVolatile() ? opcode + ".volatile" : opcode;
}

// Such as ".add.u32"; empty if PTX has no such instruction.
std::string UpdateSuffix(const AtomicRMWInst& update) {
  const llvm::Type* type = update.getType();
  const uint64_t bits = update.getDataLayout().getTypeSizeInBits(update.getType());
  if (update.getOperation() == AtomicRMWInst::FAdd && type->isHalfTy()) return ".add.noftz.f16";
  if (type->isVectorTy() || (bits != 32 && bits != 64)) return "";
  const std::string width = std::to_string(bits);
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg:
      return ".exch.b" + width;
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
      return ".add.u" + width;
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub:
      return ".add.f" + width;
    case AtomicRMWInst::And:
      return ".and.b" + width;
    case AtomicRMWInst::Or:
      return ".or.b" + width;
    case AtomicRMWInst::Xor:
      return ".xor.b" + width;
    case AtomicRMWInst::Max:
      return ".max.s" + width;
    case AtomicRMWInst::Min:
      return ".min.s" + width;
    case AtomicRMWInst::UMax:
      return ".max.u" + width;
    case AtomicRMWInst::UMin:
      return ".min.u" + width;
    case AtomicRMWInst::UIncWrap:
      return bits == 32 ? ".inc.u32" : "";
    case AtomicRMWInst::UDecWrap:
      return bits == 32 ? ".dec.u32" : "";
    default:
      return "";
  }
}

// A read that cannot be wrong, of a value that is known: a literal, or a local's initial value.
llvm::Constant* TryFold(llvm::LoadInst& load) {
  if (!load.isSimple()) return nullptr;
  const llvm::DataLayout& layout = load.getDataLayout();
  llvm::APInt offset(layout.getIndexTypeSizeInBits(load.getPointerOperandType()), 0);
  auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(
      load.getPointerOperand()->stripAndAccumulateConstantOffsets(layout, offset, true));
  if (variable == nullptr || !variable->isConstant() || !variable->hasDefinitiveInitializer() ||
      offset.isNegative() || !llvm::isAligned(load.getAlign(), offset.getZExtValue()) ||
      offset.getZExtValue() + layout.getTypeStoreSize(load.getType()) >
          layout.getTypeAllocSize(variable->getValueType())) {
    return nullptr;
  }
  return llvm::ConstantFoldLoadFromConst(variable->getInitializer(), load.getType(), offset,
                                         layout);
}

bool ReadsLibdeviceTable(const llvm::LoadInst& load) {
  const llvm::Value* object = llvm::getUnderlyingObject(load.getPointerOperand());
  return llvm::isa<llvm::GlobalVariable>(object) && object->getName().starts_with("__cudart_");
}

class AccessMarker : public llvm::InstVisitor<AccessMarker> {
 public:
  AccessMarker(llvm::Function& function, ScopeWriter& writer)
      : writer_(writer), layout_(function.getDataLayout()), builder_(function.getContext()) {}

  void Mark(llvm::Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    visit(instruction);
  }

  // An address outside its object must stay an address, and not become poison.
  static void visitGetElementPtrInst(llvm::GetElementPtrInst& element) {
    element.setNoWrapFlags(llvm::GEPNoWrapFlags::none());
  }

  void visitLoadInst(llvm::LoadInst& load) {
    if (ReadsParameter(load) || ReadsLibdeviceTable(load)) return;
    llvm::Value* value = TryFold(load);
    writer_.Replace(load, value != nullptr ? value : Load(load, load.getType(), 0));
  }

  void visitStoreInst(llvm::StoreInst& store) {
    Store(store, store.getValueOperand(), 0);
    writer_.Replace(store, nullptr);
  }

  // The back end makes the others into loops of compare-and-swap, which the lifter marks.
  void visitAtomicRMWInst(AtomicRMWInst& update) {
    const std::string suffix = UpdateSuffix(update);
    if (suffix.empty()) return writer_.Locate(update);
    llvm::Value* value = update.getValOperand();
    if (update.getOperation() == AtomicRMWInst::Sub) value = builder_.CreateNeg(value);
    if (update.getOperation() == AtomicRMWInst::FSub) value = builder_.CreateFNeg(value);
    value = ToBits(value);
    llvm::Value* old =
        writer_.Write(builder_, {.ptx = Opcode(update, "atom") + suffix + " $0, [$1], $2;",
                                 .result = value->getType(),
                                 .operands = {Address(update.getOperand(0)), value},
                                 .pointer = update.getPointerOperand()});
    writer_.Replace(update, FromBits(old, update.getType()));
  }

  void visitAtomicCmpXchgInst(llvm::AtomicCmpXchgInst& swap) {
    llvm::Type* type = swap.getCompareOperand()->getType();
    const uint64_t bits = layout_.getTypeSizeInBits(type);
    if (bits < 16 || bits > 64) return writer_.Locate(swap);
    llvm::Value* expected = ToBits(swap.getCompareOperand());
    llvm::Value* old = writer_.Write(
        builder_,
        {.ptx = Ordered(swap, "atom", swap.getMergedOrdering(), swap.getSyncScopeID()) + ".cas.b" +
                std::to_string(bits) + " $0, [$1], $2, $3;",
         .result = expected->getType(),
         .operands = {Address(swap.getPointerOperand()), expected, ToBits(swap.getNewValOperand())},
         .pointer = swap.getPointerOperand()});
    llvm::Value* result =
        builder_.CreateInsertValue(llvm::PoisonValue::get(swap.getType()), FromBits(old, type), 0);
    writer_.Replace(swap,
                    builder_.CreateInsertValue(result, builder_.CreateICmpEQ(old, expected), 1));
  }

  void visitFenceInst(llvm::FenceInst& fence) {
    if (fence.getSyncScopeID() == llvm::SyncScope::SingleThread) return;
    const bool total = fence.getOrdering() == AtomicOrdering::SequentiallyConsistent;
    writer_.Write(builder_, {.ptx = (total ? "fence.sc" : "fence.acq_rel") +
                                    ScopeSuffix(fence.getContext(), fence.getSyncScopeID()) + ";"});
    writer_.Replace(fence, nullptr);
  }

 private:
  llvm::Value* Address(llvm::Value* pointer, uint64_t offset = 0) {
    pointer = builder_.CreateAddrSpaceCast(pointer, builder_.getPtrTy());
    return offset == 0 ? pointer : builder_.CreatePtrAdd(pointer, builder_.getInt64(offset));
  }

  llvm::Value* ToBits(llvm::Value* value) {
    llvm::Type* type = value->getType();
    if (type->isPtrOrPtrVectorTy()) {
      value = builder_.CreatePtrToInt(value, layout_.getIntPtrType(type));
    }
    value = builder_.CreateBitCast(value, builder_.getIntNTy(layout_.getTypeSizeInBits(type)));
    return builder_.CreateZExt(value, builder_.getIntNTy(layout_.getTypeStoreSizeInBits(type)));
  }

  llvm::Value* FromBits(llvm::Value* bits, llvm::Type* type) {
    bits = builder_.CreateTrunc(bits, builder_.getIntNTy(layout_.getTypeSizeInBits(type)));
    if (!type->isPtrOrPtrVectorTy()) return builder_.CreateBitCast(bits, type);
    return builder_.CreateIntToPtr(builder_.CreateBitCast(bits, layout_.getIntPtrType(type)), type);
  }

  // PTX has no 8-bit registers.
  llvm::IntegerType* RegisterType(uint64_t size) {
    return builder_.getIntNTy(std::max<uint64_t>(size, 2) * 8);
  }

  llvm::Value* LoadPiece(llvm::LoadInst& load, uint64_t offset, uint64_t size) {
    Operation operation = {.ptx = Opcode(load, "ld"),
                           .operands = {Address(load.getPointerOperand(), offset)},
                           .pointer = load.getPointerOperand()};
    if (size < kWidestAccess) {
      operation.ptx += ".u" + std::to_string(size * 8) + " $0, [$1];";
      operation.result = RegisterType(size);
      return builder_.CreateTrunc(writer_.Write(builder_, operation), builder_.getIntNTy(size * 8));
    }
    llvm::Type* word = builder_.getInt32Ty();
    operation.ptx += ".v4.u32 {$0, $1, $2, $3}, [$4];";
    operation.result = llvm::StructType::get(word, word, word, word);
    llvm::Value* words = writer_.Write(builder_, operation);
    llvm::Value* bits = nullptr;
    for (unsigned i = 0; i < 4; ++i) {
      bits = Join(bits, builder_.CreateExtractValue(words, i), i * 4, size);
    }
    return bits;
  }

  void StorePiece(llvm::StoreInst& store, uint64_t offset, uint64_t size, llvm::Value* bits) {
    Operation operation = {.ptx = Opcode(store, "st"),
                           .operands = {Address(store.getPointerOperand(), offset)},
                           .pointer = store.getPointerOperand()};
    if (size < kWidestAccess) {
      operation.ptx += ".u" + std::to_string(size * 8) + " [$0], $1;";
      operation.operands.push_back(builder_.CreateZExt(bits, RegisterType(size)));
    } else {
      operation.ptx += ".v4.u32 [$0], {$1, $2, $3, $4};";
      for (uint64_t i = 0; i < 4; ++i) operation.operands.push_back(Slice(bits, {i * 4, 4}));
    }
    writer_.Write(builder_, operation);
  }

  llvm::Value* Join(llvm::Value* low, llvm::Value* piece, uint64_t offset, uint64_t total_size) {
    piece = builder_.CreateZExt(piece, builder_.getIntNTy(total_size * 8));
    return offset == 0 ? piece : builder_.CreateOr(low, builder_.CreateShl(piece, offset * 8));
  }

  llvm::Value* Slice(llvm::Value* bits, Piece piece) {
    if (piece.offset != 0) bits = builder_.CreateLShr(bits, piece.offset * 8);
    return builder_.CreateTrunc(bits, builder_.getIntNTy(piece.size * 8));
  }

  llvm::Value* Load(llvm::LoadInst& load, llvm::Type* type, uint64_t offset) {
    if (type->isAggregateType()) {
      llvm::Value* value = llvm::PoisonValue::get(type);
      for (const auto& [index, member] : llvm::enumerate(MembersOf(type, layout_))) {
        value = builder_.CreateInsertValue(value, Load(load, member.first, offset + member.second),
                                           index);
      }
      return value;
    }
    const uint64_t size = layout_.getTypeStoreSize(type);
    llvm::Value* bits = nullptr;
    for (const Piece piece : CutAccess(size, llvm::commonAlignment(load.getAlign(), offset))) {
      bits = Join(bits, LoadPiece(load, offset + piece.offset, piece.size), piece.offset, size);
    }
    return FromBits(bits, type);
  }

  void Store(llvm::StoreInst& store, llvm::Value* value, uint64_t offset) {
    llvm::Type* type = value->getType();
    if (type->isAggregateType()) {
      for (const auto& [index, member] : llvm::enumerate(MembersOf(type, layout_))) {
        Store(store, builder_.CreateExtractValue(value, index), offset + member.second);
      }
      return;
    }
    llvm::Value* bits = ToBits(value);
    for (const Piece piece : CutAccess(layout_.getTypeStoreSize(type),
                                       llvm::commonAlignment(store.getAlign(), offset))) {
      StorePiece(store, offset + piece.offset, piece.size, Slice(bits, piece));
    }
  }

  ScopeWriter& writer_;
  const llvm::DataLayout& layout_;
  llvm::IRBuilder<> builder_;
};

// The _block and _system forms are calls of llvm.nvvm.atomic.OP.gen.{i,f}.{cta,sys}.
void ReplaceScopedAtomic(llvm::CallInst& call, llvm::StringRef name, bool is_unsigned) {
  llvm::IRBuilder<> builder(&call);
  const llvm::SyncScope::ID scope =
      call.getContext().getOrInsertSyncScopeID(name.contains(".cta") ? "block" : "");
  llvm::Value* pointer = call.getArgOperand(0);
  llvm::Value* value = call.getArgOperand(1);
  const llvm::StringRef operation = name.split('.').first;
  llvm::Value* old = nullptr;
  if (operation == "cas") {
    old = builder.CreateExtractValue(
        builder.CreateAtomicCmpXchg(pointer, value, call.getArgOperand(2), {},
                                    AtomicOrdering::Monotonic, AtomicOrdering::Monotonic, scope),
        0);
  } else {
    old = builder.CreateAtomicRMW(
        llvm::StringSwitch<AtomicRMWInst::BinOp>(operation)
            .Case("add", name.contains(".f.") ? AtomicRMWInst::FAdd : AtomicRMWInst::Add)
            .Case("max", is_unsigned ? AtomicRMWInst::UMax : AtomicRMWInst::Max)
            .Case("min", is_unsigned ? AtomicRMWInst::UMin : AtomicRMWInst::Min)
            .Case("inc", AtomicRMWInst::UIncWrap)
            .Case("dec", AtomicRMWInst::UDecWrap)
            .Case("and", AtomicRMWInst::And)
            .Case("or", AtomicRMWInst::Or)
            .Case("xor", AtomicRMWInst::Xor)
            .Case("exch", AtomicRMWInst::Xchg),
        pointer, value, {}, AtomicOrdering::Monotonic, scope);
  }
  call.replaceAllUsesWith(old);
  call.eraseFromParent();
}

}  // namespace

void RelaxCudaAtomics(llvm::Function& function) {
  // Such as __uAtomicMax_block, of __clang_cuda_device_functions.h.
  static const llvm::Regex kWrapper("^_ZL[0-9]+__(d|f|i|ill|ll|u|ull|us)Atomic[A-Z]");
  llvm::SmallVector<llvm::StringRef> match;
  if (!kWrapper.match(function.getName(), &match)) return;

  const llvm::SyncScope::ID device = function.getContext().getOrInsertSyncScopeID("device");
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (auto* update = llvm::dyn_cast<AtomicRMWInst>(&instruction)) {
      update->setOrdering(AtomicOrdering::Monotonic);
      update->setSyncScopeID(device);
    } else if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
      swap->setSuccessOrdering(AtomicOrdering::Monotonic);
      swap->setFailureOrdering(AtomicOrdering::Monotonic);
      swap->setSyncScopeID(device);
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      llvm::StringRef name = call->getCalledOperand()->getName();
      if (name.consume_front("llvm.nvvm.atomic.")) {
        ReplaceScopedAtomic(*call, name, match[1].starts_with("u"));
      }
    }
  }
}

void MarkAccesses(llvm::Function& function, ScopeWriter& writer) {
  AccessMarker marker(function, writer);
  for (llvm::Instruction& instruction : llvm::instructions(function)) marker.Mark(instruction);
}

}  // namespace devsan::mark
