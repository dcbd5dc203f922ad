#include "instrument/ptx/lift/kernel.h"

#include <llvm/ADT/DenseMap.h>

#include <string>

#include "demangle/names.h"
#include "instrument/ir/find.h"
#include "instrument/ptx/lift/emitter.h"
#include "instrument/ptx/lift/frame.h"
#include "instrument/ptx/lift/instructions.h"
#include "instrument/ptx/lift/locations.h"
#include "instrument/ptx/lift/pending_copies.h"
#include "instrument/ptx/lift/refine.h"
#include "instrument/ptx/lift/triton.h"
#include "instrument/ptx/read/lexer.h"
#include "instrument/ptx/read/parser.h"

namespace devsan::ptx {
namespace {

const Form& FormOf(const Instruction& instruction) {
  static const llvm::StringMap<Form> kForms = [] {
    llvm::StringMap<Form> forms;
    for (const Forms family :
         {kArithmeticForms, kBitForms, kComparisonForms, kInlineForms, kMemoryForms, kControlForms,
          kSynchronizationForms, kAsynchronousForms, kMatrixForms, kTextureForms}) {
      for (const Form& form : family) forms.try_emplace(form.opcode, form);
    }
    return forms;
  }();
  static constexpr Form kUnknown = {"", LiftUnknown, Purity::kHasEffects};
  const auto found = kForms.find(instruction.Opcode());
  return found != kForms.end() ? found->second : kUnknown;
}

// Walks one body, in the order of the text.
class FunctionLifter {
 public:
  FunctionLifter(Frame& frame, Locations& locations, llvm::StringRef kernel)
      : frame_(frame), body_(frame.body()), locations_(locations), kernel_(kernel) {}

  llvm::Error Lift() {
    for (uint32_t i = 0; i < body_.instructions.size(); ++i) {
      frame_.StartInstruction(i);
      const Instruction& instruction = body_.instructions[i];
      const Mark* mark = MarkOf(instruction);
      frame_.builder().SetCurrentDebugLocation(mark != nullptr
                                                   ? locations_.OfSite(mark->site, instruction)
                                                   : locations_.Of(instruction));
      Emitter emitter(frame_, instruction, mark);
      if (StartsMarkedScope(i)) {
        ReadMark(emitter);
        DeclareLocalIfAlone(i);
      } else if (i != 0 && StartsMarkedScope(i - 1) && SetsMarkRegister(instruction)) {
        ReadArray(emitter);
      } else {
        const Form& form = FormOf(instruction);
        emitter.Run(form.lift, form.purity);
      }
      if (!emitter.problem().empty()) return Explain(instruction, emitter.problem());
    }
    frame_.StartInstruction(body_.instructions.size());
    frame_.EmitReturn();
    frame_.builder().CreateUnreachable();
    return llvm::Error::success();
  }

 private:
  bool StartsMarkedScope(uint32_t index) const {
    const Instruction& instruction = body_.instructions[index];
    const bool first = index == 0 || body_.instructions[index - 1].scope < instruction.scope;
    return first && frame_.file().sites && SetsMarkRegister(instruction);
  }

  static bool SetsMarkRegister(const Instruction& instruction) {
    return !instruction.operands.empty() &&
           instruction.operands.front().name == llvm::StringRef(kMarkRegister);
  }

  void ReadArray(Emitter& emitter) {
    const auto mark = marks_.find(emitter.instruction().scope);
    if (mark == marks_.end()) return emitter.Fail("its scope has no mark");
    llvm::Value*& object = mark->second.object.address;
    object = CreateMarker(emitter.ir(), Marker::kArray,
                          {object, emitter.Read(1, kB64), emitter.Read(2, kB64),
                           emitter.ir().getInt1(emitter.Constant(3) != 0)});
  }

  void ReadMark(Emitter& emitter) {
    const SiteTable& table = *frame_.file().sites;
    const uint64_t index = emitter.Constant(3);
    if (index >= table.sites.size()) return emitter.Fail("its site is not in the table of sites");
    const SiteTable::Site& site = table.sites[index];
    marks_[emitter.instruction().scope] = {
        .object = {emitter.Read(1, kB64), emitter.Constant(2), table.strings[site.local_name]},
        .site = static_cast<uint32_t>(index)};
  }

  void DeclareLocalIfAlone(uint32_t index) {
    const Mark* mark = MarkOf(body_.instructions[index]);
    const bool is_last = index + 1 == body_.instructions.size();
    if (mark == nullptr || (!is_last && MarkOf(body_.instructions[index + 1]) == mark)) return;
    CreateMarker(frame_.builder(), Marker::kFreshLocal,
                 {mark->object.address, frame_.builder().getInt64(mark->object.size)});
  }

  const Mark* MarkOf(const Instruction& instruction) const {
    for (std::optional scope = instruction.scope; scope; scope = body_.scopes[*scope].parent) {
      const auto found = marks_.find(*scope);
      if (found != marks_.end()) return &found->second;
    }
    return nullptr;
  }

  llvm::Error Explain(const Instruction& instruction, llvm::StringRef problem) const {
    std::string place = SourceLineOf(frame_.builder().getCurrentDebugLocation());
    if (place.empty()) {
      place = "line " + std::to_string(LineOf(frame_.file().text, instruction.mnemonic.begin())) +
              " of its PTX (build with -lineinfo to see the source line)";
    }
    return llvm::createStringError("cannot check '" + instruction.mnemonic + "' in kernel " +
                                   Demangle(kernel_, DemangleMode::kFull) + " at " + place + ": " +
                                   problem);
  }

  Frame& frame_;
  const Body& body_;
  Locations& locations_;
  llvm::StringRef kernel_;
  llvm::DenseMap<uint32_t, Mark> marks_;  // By scope.
};

}  // namespace

llvm::Expected<MarkedKernel> LiftKernel(const LinkedModule& module, uint32_t index,
                                        llvm::LLVMContext& context) {
  const Function& syntax = *module.functions()[index].syntax;
  MarkedKernel kernel{.module = std::make_unique<llvm::Module>(syntax.name, context),
                      .signature = SignatureOf(syntax),
                      .variables = module.variables()};
  DebugInfo debug_info(*kernel.module);
  Cluster cluster(kernel.signature.parameter_size);
  Callees callees(module, *kernel.module, cluster);
  kernel.entry = callees.Get(index);

  while (const std::optional<uint32_t> next = callees.TakeUnlifted()) {
    const LinkedFunction& source = module.functions()[*next];
    llvm::Expected<Body> body = ParseBody(source.file->unit, *source.syntax);
    if (!body) return body.takeError();

    llvm::Function& function = *callees.Get(*next);
    Locations locations(debug_info, source, *body, function);
    Frame frame(callees, source, *body, function, locations.Start());
    if (llvm::Error error = FunctionLifter(frame, locations, syntax.name).Lift()) return error;

    PromoteRegisters(function);
    if (&function == kernel.entry) FoldParameterReads(function, kernel.signature.parameter_size);
    if (!source.file->sites) GuardSpeculatedLoads(function);
  }
  DelayPendingCopies(*kernel.entry);
  if (IsFromTriton(module.functions()[index])) {
    for (llvm::Function* function : DefinedFunctions(*kernel.module)) {
      MarkBlockWideAccesses(*function, syntax.max_threads);
    }
  }
  cluster.Finish(kernel);
  debug_info.Finish();
  return kernel;
}

}  // namespace devsan::ptx
