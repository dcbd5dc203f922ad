#include "instrument/pass/mark/inliner.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace devsan::mark {
namespace {

// Inlining can grow exponentially. Beyond this, a function keeps its calls, which are still
// checked.
constexpr size_t kMaxInlinedInstructions = 400'000;

llvm::SmallVector<llvm::CallBase*> CallsIn(llvm::Function& function) {
  llvm::SmallVector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
  }
  return calls;
}

}  // namespace

bool IsLibdevice(const llvm::Function& function) {
  return function.getSubprogram() == nullptr &&
         (function.getName().starts_with("__nv_") || function.getName().starts_with("__internal_"));
}

Inliner::Inliner(llvm::Module& module) {
  llvm::CallGraph graph(module);
  for (auto component = llvm::scc_begin(&graph); !component.isAtEnd(); ++component) {
    if (!component.hasCycle()) continue;
    for (const llvm::CallGraphNode* node : *component) recursive_.insert(node->getFunction());
  }
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || IsLibdevice(function)) continue;
    if (!function.isDiscardableIfUnused() || function.hasAddressTaken()) {
      survivors_.insert(&function);
    }
  }
}

llvm::Function* Inliner::NextSurvivor() {
  return next_survivor_ < survivors_.size() ? survivors_[next_survivor_++] : nullptr;
}

void Inliner::AddCalleesAsSurvivors(llvm::Function& function) {
  for (const llvm::CallBase* call : CallsIn(function)) {
    llvm::Function* callee = call->getCalledFunction();
    if (callee != nullptr && !callee->isDeclaration() && !IsLibdevice(*callee)) {
      survivors_.insert(callee);
    }
  }
}

bool Inliner::ShouldInline(const llvm::Function* callee) const {
  if (callee == nullptr || callee->isDeclaration() || callee->isInterposable() ||
      callee->isVarArg() || callee->hasKernelCallingConv() || recursive_.contains(callee)) {
    return false;
  }
  // sincosf and its like write through the program's pointers.
  return !IsLibdevice(*callee) || llvm::any_of(callee->args(), [](const llvm::Argument& argument) {
    return argument.getType()->isPointerTy();
  });
}

bool Inliner::InlineCalls(llvm::Function& function) {
  bool changed = false;
  size_t& inlined = inlined_instructions_[&function];
  // Last call first: inlining moves the rest of the call's block.
  llvm::SmallVector<llvm::CallBase*> calls = CallsIn(function);
  while (!calls.empty() && inlined < kMaxInlinedInstructions) {
    llvm::CallBase* call = calls.pop_back_val();
    const llvm::Function* callee = call->getCalledFunction();
    if (callee == &function || !ShouldInline(callee)) continue;
    llvm::InlineFunctionInfo info;
    if (!llvm::InlineFunction(*call, info, /*MergeAttributes=*/false, /*CalleeAAR=*/nullptr,
                              /*InsertLifetime=*/false)
             .isSuccess()) {
      continue;
    }
    changed = true;
    inlined += callee->getInstructionCount();
    calls.append(info.InlinedCallSites);
  }
  return changed;
}

}  // namespace devsan::mark
