#include "instrument/lower/cpu/lower.h"

#include <llvm-c/Target.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Endian.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/IntegerDivision.h>

#include <memory>
#include <string>
#include <vector>

#include "instrument/ir/atomics.h"
#include "instrument/ir/find.h"
#include "instrument/ir/inline_ptx.h"
#include "instrument/ir/pipeline.h"
#include "instrument/lower/cpu/inline_ptx.h"
#include "instrument/lower/cpu/link.h"
#include "instrument/lower/cpu/stack.h"
#include "instrument/lower/stackless/stackless.h"

namespace devsan {
namespace {

constexpr char kEntryName[] = "devsan_entry";

// The program's own code was optimised before it became PTX, and the device library when it was
// built. What is left is to fit the checks to their sites and to hoist them out of loops.
constexpr char kPipeline[] =
    "always-inline,globaldce,"
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>),"
    "ipsccp,cgscc(function-attrs),"
    "function(jump-threading,simplifycfg,early-cse<memssa>,loop-mssa(licm<allowspeculation>),"
    "instcombine<no-verify-fixpoint>,adce,simplifycfg),"
    "globaldce";

std::unique_ptr<llvm::TargetMachine> CreateHostMachine(const llvm::Triple& triple,
                                                       llvm::CodeGenOptLevel level) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  // CodeGenPrepare is otherwise quadratic in functions of up to 10000 blocks.
  static_cast<llvm::cl::opt<unsigned>*>(llvm::cl::getRegisteredOptions().lookup("cgpp-huge-func"))
      ->setValue(0);
  llvm::SubtargetFeatures features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.AddFeature(feature.first(), feature.second);
  }
  llvm::TargetOptions options;
  options.EmitStackSizeSection = true;
  options.TrapUnreachable = true;
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, llvm::sys::getHostCPUName(), features.getString(), options,
                                llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

// `a` and `b` are integers that hold one or more elements.
llvm::Value* AddElements(llvm::IRBuilderBase& builder, llvm::Type* element, llvm::Value* a,
                         llvm::Value* b) {
  llvm::Type* bits = builder.getInt16Ty();
  const char* add = element->isHalfTy() ? "add.rn.f16 $0, $1, $2;" : "add.rn.bf16 $0, $1, $2;";
  llvm::Value* sums = llvm::Constant::getNullValue(a->getType());
  for (unsigned shift = 0; shift < a->getType()->getIntegerBitWidth(); shift += 16) {
    llvm::Value* x = builder.CreateTrunc(builder.CreateLShr(a, shift), bits);
    llvm::Value* y = builder.CreateTrunc(builder.CreateLShr(b, shift), bits);
    llvm::Value* sum = CallInlinePtx(builder, add, {bits}, {x, y}, InlineEffect::kNone).front();
    sums = builder.CreateOr(sums, builder.CreateShl(builder.CreateZExt(sum, a->getType()), shift));
  }
  return sums;
}

// x86-64 would need the compiler's support library for this and the next, and images cannot import
// that. Atomic sums of half and bfloat values become loops around an inline PTX `add`.
void ExpandNarrowFloatAtomics(llvm::Module& module) {
  const auto is_narrow = [](const llvm::AtomicRMWInst& atomic) {
    return atomic.getOperation() == llvm::AtomicRMWInst::FAdd &&
           atomic.getType()->getScalarType()->is16bitFPTy();
  };
  for (llvm::AtomicRMWInst* atomic : FindAll<llvm::AtomicRMWInst>(module, is_narrow)) {
    llvm::Type* type = atomic->getType();
    llvm::Type* bits = llvm::Type::getIntNTy(module.getContext(), type->getPrimitiveSizeInBits());
    // The first guess only serves to read the value.
    ExpandToSwapLoop(*atomic, llvm::Constant::getNullValue(bits), [&](auto& ir, llvm::Value* old) {
      return AddElements(ir, type->getScalarType(), old,
                         ir.CreateBitCast(atomic->getValOperand(), bits));
    });
  }
}

// Division of more than 64 bits becomes a loop.
void ExpandWideDivisions(llvm::Module& module) {
  const auto is_wide = [](const llvm::BinaryOperator& operation) {
    return operation.isIntDivRem() && operation.getType()->getScalarSizeInBits() > 64;
  };
  for (llvm::BinaryOperator* operation : FindAll<llvm::BinaryOperator>(module, is_wide)) {
    if (operation->getOpcode() == llvm::Instruction::SRem ||
        operation->getOpcode() == llvm::Instruction::URem) {
      llvm::expandRemainder(operation);
    } else {
      llvm::expandDivision(operation);
    }
  }
}

// Leaves the choice of instructions to the target machine.
void RetargetFunctions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) continue;
    for (const char* attribute : {"target-cpu", "target-features", "tune-cpu"}) {
      function.removeFnAttr(attribute);
    }
    function.setUWTableKind(llvm::UWTableKind::None);
    function.setDoesNotThrow();
    // Under a private name it would have no symbol, and so no known frame size.
    if (function.hasPrivateLinkage()) function.setLinkage(llvm::Function::InternalLinkage);
    if (!function.hasName()) function.setName("function");
  }
}

// Inlining a barrier or a warp operation pays where there are few. CUB's radix sort has hundreds,
// which would triple its compile time.
void KeepManyWaitsOutOfLine(llvm::Module& module) {
  constexpr unsigned kMaxGrowth = 4000;  // Instructions, for each kind of operation.
  for (const char* name : {"devsan_cpu_barrier", "devsan_cpu_warp"}) {
    llvm::Function* wait = module.getFunction(name);
    if (wait == nullptr) continue;
    for (llvm::User* use : wait->users()) {
      llvm::Function* operation = llvm::cast<llvm::Instruction>(use)->getFunction();
      if (operation->hasOneUse() ||
          operation->getNumUses() * operation->getInstructionCount() <= kMaxGrowth) {
        continue;
      }
      operation->removeFnAttr(llvm::Attribute::AlwaysInline);
      for (llvm::User* user : operation->users()) {
        auto* call = llvm::dyn_cast<llvm::CallInst>(user);
        if (call != nullptr) call->removeFnAttr(llvm::Attribute::AlwaysInline);
      }
    }
  }
}

// A tiled matrix product keeps thousands of values alive across calls. Allocating registers for
// those takes seconds and gains little, since the time goes to the functions that it calls.
constexpr unsigned kMostCarefulInstructions = 5000;

// Gives the object of all other functions, and then the entry's own.
std::vector<std::string> EmitWithHastyEntry(llvm::Function& entry, llvm::TargetMachine& machine) {
  llvm::Module& module = *entry.getParent();
  for (llvm::GlobalValue& global : module.global_values()) {
    if (!global.hasLocalLinkage()) continue;
    if (!global.hasName()) global.setName("constant");
    global.setLinkage(llvm::GlobalValue::ExternalLinkage);
    global.setVisibility(llvm::GlobalValue::HiddenVisibility);
  }
  llvm::ValueToValueMapTy copies;
  const std::unique_ptr<llvm::Module> own = llvm::CloneModule(
      module, copies, [&](const llvm::GlobalValue* global) { return global == &entry; });
  entry.deleteBody();
  const auto hasty = CreateHostMachine(module.getTargetTriple(), llvm::CodeGenOptLevel::None);
  return {EmitCode(module, machine, CodeForm::kObject), EmitCode(*own, *hasty, CodeForm::kObject)};
}

}  // namespace

llvm::Expected<abi::KernelImage> LowerForCpu(llvm::Module& module, llvm::Function& entry,
                                             bool stackless) {
  entry.setName(kEntryName);
  entry.setLinkage(llvm::Function::ExternalLinkage);
  const bool has_products = !FindAll<llvm::Instruction>(module, NeedsWholeWarp).empty();
  ExpandNarrowFloatAtomics(module);
  if (llvm::Error error = ReplaceInlinePtx(module)) return error;
  llvm::StripDebugInfo(module);
  llvm::Expected<bool> recursive = AddStackChecks(module);
  if (!recursive) return recursive.takeError();

  const std::unique_ptr<llvm::TargetMachine> machine =
      CreateHostMachine(module.getTargetTriple(), llvm::CodeGenOptLevel::Less);
  RetargetFunctions(module);
  KeepManyWaitsOutOfLine(module);
  RunPasses(module, kPipeline, machine.get());
  ExpandWideDivisions(module);

  const bool polls = module.getFunction("devsan_cpu_poll") != nullptr;
  const StacklessKernel loop = stackless ? MakeStackless(entry) : StacklessKernel{};

  const CallChains chains(module);
  const bool is_hasty = has_products && entry.getInstructionCount() > kMostCarefulInstructions;
  llvm::Expected<LinkedObject> linked =
      LinkObjects(is_hasty ? EmitWithHastyEntry(entry, *machine)
                           : std::vector{EmitCode(module, *machine, CodeForm::kObject)},
                  kStackStepSymbol);
  if (!linked) return linked.takeError();
  llvm::Expected<uint64_t> deepest = chains.Deepest(linked->frame_sizes);
  if (!deepest) return deepest.takeError();

  abi::KernelImage image = std::move(linked->image);
  image.entry_offset = linked->function_offsets.lookup(kEntryName);
  image.recursive = *recursive;
  image.form = loop.form;
  image.frame_size = loop.frame_size;
  image.polls = polls;
  image.stack_size = *deepest;
  if (const std::optional<uint64_t> step = linked->blank_offset) {
    llvm::support::endian::write64le(&image.code[*step], *deepest);
    image.stack_size += *deepest;  // The first check asks for room for a whole step.
  }
  return image;
}

}  // namespace devsan
