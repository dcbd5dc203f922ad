// The translator's part that deals with memory, calls and other threads.
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Support/Regex.h>

#include "instrument/hip/normalize.h"
#include "instrument/hip/translator.h"
#include "instrument/pass/building.h"
#include "instrument/pass/mark/copies.h"

namespace devsan::hip {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr char kLeaveItOut[] = "leave that part of the kernel out of this run";
constexpr char kUseAGpu[] = "run this kernel on an AMD GPU with --device hip";

// Nothing for a wavefront's, or a single thread's.
std::optional<abi::Scope> ScopeOf(const llvm::LLVMContext& context, llvm::SyncScope::ID id) {
  const llvm::StringRef name = context.getSyncScopeName(id).value_or("");
  if (name.starts_with("wavefront") || name.starts_with("singlethread")) return std::nullopt;
  if (name.starts_with("workgroup")) return abi::Scope::kBlock;
  if (name.starts_with("cluster")) return abi::Scope::kCluster;
  return name.starts_with("agent") ? abi::Scope::kDevice : abi::Scope::kSystem;
}

bool HoldsPointer(const llvm::Type* type) {
  return type->isPointerTy() || llvm::any_of(type->subtypes(), HoldsPointer);
}

}  // namespace

Value* Translator::Allocate(llvm::AllocaInst& local) {
  const std::optional<llvm::TypeSize> size = local.getAllocationSize(layout_);
  if (!size) return Fail("an array's size is not constant", kLeaveItOut, local.getType()).front();
  llvm::BasicBlock& entry = ir_.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::IRBuilder<> start(&entry, entry.begin());
  llvm::AllocaInst* memory = start.CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), *size));
  memory->setAlignment(local.getAlign());
  return CreateMarker(start, Marker::kLocal, {memory});
}

Value* Translator::Access(Marker marker, Value* pointer, uint64_t offset, abi::AccessInfo info,
                          llvm::Type* type, llvm::ArrayRef<Value*> values) {
  Value* object = objects_.at(pointer);
  Parts operands = {ir_.CreateAdd(One(pointer), ir_.getInt64(offset)), ir_.getInt32(info.Pack()),
                    One(object), ir_.getInt64(0)};
  llvm::append_range(operands, values);
  llvm::CallInst* access = CreateMarker(ir_, marker, operands, type);
  if (const auto* local = llvm::dyn_cast<llvm::AllocaInst>(object->stripPointerCasts())) {
    llvm::LLVMContext& context = ir_.getContext();
    const llvm::StringRef name = local->getName().split('.').first;
    access->setMetadata(kLocalNameMetadata,
                        llvm::MDNode::get(context, llvm::MDString::get(context, name)));
  }
  return access;
}

Value* Translator::ReadParameter(uint64_t offset, uint64_t size) {
  Value* bits = ir_.getIntN(size * 8, 0);
  for (const auto [start, length] :
       mark::CutAccess(size, llvm::commonAlignment(llvm::Align(8), offset))) {
    Value* piece = CreateMarker(ir_, Marker::kParameter, {ir_.getInt32(offset + start)},
                                ir_.getIntNTy(length * 8));
    bits = ir_.CreateOr(bits, ir_.CreateShl(ir_.CreateZExt(piece, bits->getType()), start * 8));
  }
  return bits;
}

abi::AccessInfo Translator::Order(abi::AccessKind kind, llvm::AtomicOrdering ordering,
                                  llvm::SyncScope::ID scope, bool is_volatile) {
  abi::AccessInfo info = {.kind = kind};
  if (is_volatile) info.strength = abi::Strength::kVolatile;
  if (ordering == llvm::AtomicOrdering::NotAtomic) return info;
  if (ordering == llvm::AtomicOrdering::SequentiallyConsistent) Fence(scope);
  info.strength = abi::Strength::kAtomic;
  info.scope = ScopeOf(ir_.getContext(), scope).value_or(abi::Scope::kBlock);
  info.order =
      static_cast<abi::Order>((info.Reads() && llvm::isAcquireOrStronger(ordering) ? 1 : 0) |
                              (info.Writes() && llvm::isReleaseOrStronger(ordering) ? 2 : 0));
  return info;
}

void Translator::Fence(llvm::SyncScope::ID scope) {
  if (const std::optional<abi::Scope> known = ScopeOf(ir_.getContext(), scope)) {
    CreateMarker(ir_, Marker::kFence, {ir_.getInt32(static_cast<uint32_t>(*known))});
  }
}

Translator::Parts Translator::Load(llvm::LoadInst& load, llvm::Type* type, uint64_t offset) {
  if (type->isAggregateType()) {
    Parts parts;
    for (const auto [member, start] : mark::MembersOf(type, layout_)) {
      parts.append(Load(load, member, offset + start));
    }
    return parts;
  }
  const uint64_t size = layout_.getTypeStoreSize(type);
  Value* pointer = load.getPointerOperand();
  llvm::APInt distance(layout_.getIndexTypeSizeInBits(pointer->getType()), offset);
  const auto* argument = llvm::dyn_cast<llvm::Argument>(
      pointer->stripAndAccumulateConstantOffsets(layout_, distance, true));
  if (argument != nullptr && argument->getParent() == &kernel_ && argument->hasByRefAttr()) {
    const abi::Parameter parameter = marked_.signature.parameters[argument->getArgNo()];
    if (const uint64_t start = distance.getZExtValue();
        start < parameter.size && size <= parameter.size - start) {
      return Unpack(ReadParameter(parameter.offset + start, size), type);
    }
  }

  const abi::AccessInfo info =
      Order(abi::AccessKind::kLoad, load.getOrdering(), load.getSyncScopeID(), load.isVolatile());
  Value* bits = ir_.getIntN(size * 8, 0);
  for (const auto [start, length] :
       mark::CutAccess(size, llvm::commonAlignment(load.getAlign(), offset))) {
    Value* piece = Access(Marker::kLoad, pointer, offset + start, info, ir_.getIntNTy(length * 8));
    bits = ir_.CreateOr(bits, ir_.CreateShl(ir_.CreateZExt(piece, bits->getType()), start * 8));
  }
  return Unpack(bits, type);
}

// Takes the parts that it stores off the front of `parts`.
void Translator::Store(llvm::StoreInst& store, llvm::ArrayRef<Value*>& parts, llvm::Type* type,
                       uint64_t offset) {
  if (type->isAggregateType()) {
    for (const auto [member, start] : mark::MembersOf(type, layout_)) {
      Store(store, parts, member, offset + start);
    }
    return;
  }
  const uint64_t size = layout_.getTypeStoreSize(type);
  const size_t count = PartTypes(type).size();
  Value* bits = ir_.CreateZExt(Pack(Parts(parts.take_front(count)), type), ir_.getIntNTy(size * 8));
  parts = parts.drop_front(count);
  const abi::AccessInfo info = Order(abi::AccessKind::kStore, store.getOrdering(),
                                     store.getSyncScopeID(), store.isVolatile());
  for (const auto [start, length] :
       mark::CutAccess(size, llvm::commonAlignment(store.getAlign(), offset))) {
    Access(Marker::kStore, store.getPointerOperand(), offset + start, info, nullptr,
           {ir_.CreateTrunc(ir_.CreateLShr(bits, start * 8), ir_.getIntNTy(length * 8))});
  }
}

Translator::Parts Translator::Update(llvm::Instruction& atomic) {
  llvm::Type* type = atomic.getOperand(1)->getType();
  Value* operand = Pack(Of(atomic.getOperand(1)), type);
  llvm::Type* bits = operand->getType();
  if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&atomic)) {
    abi::AccessInfo info =
        Order(abi::AccessKind::kUpdate, swap->getMergedOrdering(), swap->getSyncScopeID(), false);
    info.op = abi::AtomicOp::kCompareExchange;
    Value* old = Access(Marker::kAtomic, swap->getPointerOperand(), 0, info, bits,
                        {Pack(Of(swap->getNewValOperand()), type), operand});
    return {Unpack(old, type).front(), ir_.CreateICmpEQ(old, operand)};
  }
  auto& update = llvm::cast<llvm::AtomicRMWInst>(atomic);
  abi::AccessInfo info =
      Order(abi::AccessKind::kUpdate, update.getOrdering(), update.getSyncScopeID(), false);
  info.op = AtomicOpOf(update).value_or(abi::AtomicOp::kNone);
  if (update.getOperation() == llvm::AtomicRMWInst::Sub) operand = ir_.CreateNeg(operand);
  return Unpack(Access(Marker::kAtomic, update.getPointerOperand(), 0, info, bits,
                       {operand, llvm::Constant::getNullValue(bits)}),
                type);
}

Translator::Parts Translator::Call(llvm::CallInst& call) {
  if (call.isInlineAsm()) return CallAssembly(call);
  auto* callee =
      llvm::dyn_cast<llvm::Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
  if (callee == nullptr) return CallIndirectly(call);
  if (callee->isIntrinsic()) return CallIntrinsic(call);
  if (callee->isDeclaration()) return CallBuiltin(callee->getName(), call);
  if (callee->isVarArg() || callee->getFunctionType() != call.getFunctionType()) {
    return Fail(llvm::demangle(callee->getName()) + " is variadic, or not called as it is defined,",
                kLeaveItOut, call.getType());
  }
  return CallDefined(*callee, call);
}

Translator::Parts Translator::CallDefined(llvm::Function& callee, llvm::CallInst& call) {
  Parts arguments;
  for (Value* argument : call.args()) arguments.append(Of(argument));
  return TakeApart(ir_.CreateCall(Declare(callee), arguments));
}

Translator::Parts Translator::CallIndirectly(llvm::CallInst& call) {
  llvm::BasicBlock* otherwise = building::NewBlock(ir_);
  llvm::BasicBlock* after = building::NewBlock(ir_);
  llvm::SwitchInst* choice = ir_.CreateSwitch(One(call.getCalledOperand()), otherwise);
  Parts results;
  for (llvm::Type* type : PartTypes(call.getType())) {
    results.push_back(llvm::PHINode::Create(type, 0, "", after));
  }
  const auto join = [&](const Parts& parts) {
    for (const auto [result, part] : llvm::zip(results, parts)) {
      llvm::cast<llvm::PHINode>(result)->addIncoming(part, ir_.GetInsertBlock());
    }
    ir_.CreateBr(after);
  };
  for (const auto& [function, address] : symbols_.addresses) {
    if (function->getFunctionType() != call.getFunctionType() || function->isDeclaration())
      continue;
    ir_.SetInsertPoint(building::NewBlock(ir_));
    choice->addCase(ir_.getInt64(address), ir_.GetInsertBlock());
    join(CallDefined(*function, call));
  }
  ir_.SetInsertPoint(otherwise);
  Trap(ir_.getInt64(0));
  join(Zeros(call.getType()));
  ir_.SetInsertPoint(after);
  return results;
}

// KeepLanesInStep gives it its rank.
Value* Translator::Wave(abi::WarpOp op, Value* value, Value* source) {
  return CreateMarker(ir_, Marker::kWarp,
                      {ir_.getInt32(static_cast<uint32_t>(op)), ir_.getInt32(0),
                       ir_.CreateZExt(value, ir_.getInt64Ty()), source, ir_.getInt32(0)});
}

Value* Translator::Barrier(abi::BarrierOp op, Value* predicate) {
  llvm::CallInst* barrier = CreateMarker(ir_, Marker::kBarrier,
                                         {ir_.getInt32(static_cast<uint32_t>(op)), ir_.getInt32(0),
                                          ir_.getInt32(0), predicate, ir_.getTrue()});
  // No optimiser has copied any yet, so each has a number of its own.
  llvm::Metadata* number =
      llvm::ConstantAsMetadata::get(ir_.getInt32(barrier->getCalledFunction()->getNumUses()));
  barrier->setMetadata(kBarrierNumberMetadata, llvm::MDNode::get(ir_.getContext(), number));
  return barrier;
}

// It gives zero if the call fails.
Value* Translator::CallHeap(abi::DeviceCall call, Value* argument) {
  Parts operands = {ir_.getInt32(static_cast<uint32_t>(call)), argument};
  operands.resize(1 + abi::kDeviceCallArguments, ir_.getInt64(0));
  Value* result = CreateMarker(ir_, Marker::kDeviceCall, operands);
  Value* succeeded = ir_.CreateICmpULT(result, ir_.getInt64(abi::kCallFailed));
  return ir_.CreateSelect(succeeded, result, ir_.getInt64(0));
}

void Translator::Trap(Value* message) { CreateMarker(ir_, Marker::kAssert, {message}); }

// The operations of builtins.cc, and what nothing in the module defines.
Translator::Parts Translator::CallBuiltin(llvm::StringRef name, llvm::CallInst& call) {
  llvm::Type* type = call.getType();
  const auto argument = [&](unsigned index) { return One(call.getArgOperand(index)); };
  if (name.consume_front("register.")) {
    const bool is_clock = type->isIntegerTy(64);
    llvm::CallInst* read = ir_.CreateCall(llvm::InlineAsm::get(
        call.getFunctionType(), (is_clock ? "mov.u64 $0, %" : "mov.u32 $0, %") + name.str() + ";",
        is_clock ? "=l" : "=r", /*hasSideEffects=*/is_clock));
    read->setDoesNotThrow();
    read->addFnAttr(llvm::Attribute::WillReturn);
    if (!is_clock) read->setDoesNotAccessMemory();
    return {read};
  }
  if (name == "wave.size") return {ir_.getInt32(marked_.warp_size)};
  if (name == "wave.ballot") return {Wave(abi::WarpOp::kWaveBallot, argument(0), ir_.getInt32(0))};
  if (name == "wave.shuffle") {
    return {ir_.CreateTrunc(Wave(abi::WarpOp::kWaveShuffle, argument(0), argument(1)), type)};
  }
  if (name == "block.count") return {Barrier(abi::BarrierOp::kCount, argument(0))};
  if (name == "block.printf") {
    return {ir_.CreateSExt(CreateMarker(ir_, Marker::kPrintf, {argument(0), argument(1)}), type)};
  }
  if (name == "__assert_fail" || name == "__assertfail") {
    Trap(call.arg_empty() ? ir_.getInt64(0) : argument(0));
    return Zeros(type);
  }
  if (name == "__ockl_dm_alloc") return {CallHeap(abi::DeviceCall::kMalloc, argument(0))};
  if (name == "__ockl_dm_dealloc") {
    CallHeap(abi::DeviceCall::kFree, argument(0));
    return {};
  }
  if (name.starts_with(kImagePrefix)) {
    if (auto parts = TryCallImage(name.drop_front(kImagePrefix.size()), call)) return *parts;
  }
  if (target_.kind == abi::Target::Kind::kAmdgpu && name.starts_with("__ockl_printf_")) {
    return PassOn(call);
  }
  if (name.starts_with("__ockl_") || name.starts_with("__ocml_") || name.starts_with("__hip_")) {
    return Fail("devsan does not support " + name + ", which is called", kLeaveItOut, type);
  }
  return Fail("nothing defines " + llvm::demangle(name) + ", which is called",
              "compile and link with -fgpu-rdc", type);
}

Translator::Parts Translator::CallIntrinsic(llvm::CallInst& call) {
  llvm::Type* type = call.getType();
  const auto argument = [&](unsigned index) { return One(call.getArgOperand(index)); };
  const auto is_in = [&](abi::Space space) {
    return CreateMarker(ir_, Marker::kIsInSpace,
                        {argument(0), ir_.getInt32(static_cast<uint32_t>(space))});
  };
  const intrinsic::ID id = call.getIntrinsicID();
  switch (id) {
    case intrinsic::assume:
    case intrinsic::experimental_noalias_scope_decl:
    case intrinsic::invariant_start:
    case intrinsic::invariant_end:
    case intrinsic::is_constant:
    case intrinsic::lifetime_start:
    case intrinsic::lifetime_end:
    case intrinsic::prefetch:
      return Zeros(type);
    case intrinsic::expect:
    case intrinsic::expect_with_probability:
    case intrinsic::launder_invariant_group:
      return {argument(0)};
    case intrinsic::ptrmask:
      return {ir_.CreateAnd(argument(0), ir_.CreateSExt(argument(1), ir_.getInt64Ty()))};
    case intrinsic::ctlz:
    case intrinsic::cttz:
    case intrinsic::abs:
      return llvm::map_to_vector<4>(Of(call.getArgOperand(0)), [&](Value* part) {
        return ir_.CreateBinaryIntrinsic(id, part, /*is poison for one value:*/ ir_.getFalse());
      });
    case intrinsic::trap:
    case intrinsic::debugtrap:
      Trap(ir_.getInt64(0));
      return {};
    case intrinsic::amdgcn_endpgm:
      CreateMarker(ir_, Marker::kExit, {});
      return {};
    case intrinsic::amdgcn_is_shared:
      return {is_in(abi::Space::kShared)};
    case intrinsic::amdgcn_is_private:
      return {is_in(abi::Space::kLocal)};
    case intrinsic::amdgcn_s_barrier:
      Barrier(abi::BarrierOp::kSync, ir_.getFalse());
      return {};
    case intrinsic::amdgcn_wave_barrier:
      Wave(abi::WarpOp::kWaveSync, ir_.getFalse(), ir_.getInt32(0));
      return {};
    case intrinsic::amdgcn_icmp:
    case intrinsic::amdgcn_fcmp: {
      const auto predicate = static_cast<llvm::CmpInst::Predicate>(
          llvm::cast<llvm::ConstantInt>(call.getArgOperand(2))->getZExtValue());
      Value* holds = ir_.CreateCmp(predicate, argument(0), argument(1));
      return {ir_.CreateTrunc(Wave(abi::WarpOp::kWaveBallot, holds, ir_.getInt32(0)), type)};
    }
    default:
      break;
  }

  const llvm::StringRef name = call.getCalledOperand()->getName();
  if (id == intrinsic::not_intrinsic || HoldsPointer(call.getFunctionType()) ||
      name.starts_with("llvm.amdgcn.s.barrier")) {
    return Fail("devsan does not support " + name + ", which is used", kLeaveItOut, type);
  }
  if (target_.kind == abi::Target::Kind::kCpu &&
      (intrinsic::isTargetIntrinsic(id) || intrinsic::isConstrainedFPIntrinsic(id))) {
    return Fail("the virtual device does not support " + name + ", which is used", kUseAGpu, type);
  }
  return PassOn(call);
}

Translator::Parts Translator::CallAssembly(llvm::CallInst& call) {
  const llvm::StringRef text = llvm::cast<llvm::InlineAsm>(call.getCalledOperand())->getAsmString();
  llvm::Type* type = call.getType();
  if (text.trim().empty()) {
    // It only hides its operands from the optimiser. Those that it gives back come last.
    Parts operands;
    for (Value* operand : call.args()) operands.append(Of(operand));
    const llvm::SmallVector<llvm::Type*, 4> types = PartTypes(type);
    const Parts results(llvm::ArrayRef(operands).take_back(types.size()));
    if (llvm::equal(types, llvm::map_range(results, [](Value* one) { return one->getType(); }))) {
      return results;
    }
  }
  const std::string named = "the inline GCN assembly '" + text.trim().split('\n').first.str() + "'";
  if (target_.kind == abi::Target::Kind::kCpu) {
    return Fail("the virtual device cannot run " + named, kUseAGpu, type);
  }
  static const llvm::Regex kTouchesMemory("load|store|atomic|ds_|barrier|endpgm");
  if (HoldsPointer(call.getFunctionType()) || kTouchesMemory.match(text)) {
    return Fail("devsan cannot check the memory that is reached by " + named,
                "write it with builtins or in C++", type);
  }
  return PassOn(call);
}

Translator::Parts Translator::PassOn(llvm::CallInst& call) {
  Parts arguments;
  for (Value* argument : call.args()) {
    llvm::Type* type = argument->getType();
    arguments.push_back(type->isMetadataTy()  ? argument
                        : type->isPointerTy() ? ir_.CreateIntToPtr(One(argument), type)
                                              : Assemble(Of(argument), type));
  }
  Value* callee = call.getCalledOperand();
  if (!call.isInlineAsm()) {
    callee =
        marked_.module->getOrInsertFunction(callee->getName(), call.getFunctionType()).getCallee();
  }
  llvm::CallInst* ours = ir_.CreateCall(call.getFunctionType(), callee, arguments);
  if (call.isConvergent() && call.isInlineAsm()) ours->setConvergent();
  return TakeApart(ours);
}

}  // namespace devsan::hip
