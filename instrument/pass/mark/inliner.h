// Inlines every call that it can, so that each site has its whole call path and each pointer can be
// followed to its object.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace devsan::mark {

// NVIDIA's maths library. It needs no checks of its own.
bool IsLibdevice(const llvm::Function& function);

class Inliner {
 public:
  explicit Inliner(llvm::Module& module);

  // A survivor is a function that is still needed after inlining. Null after the last one.
  llvm::Function* NextSurvivor();
  void AddCalleesAsSurvivors(llvm::Function& function);

  // Returns whether it inlined any.
  bool InlineCalls(llvm::Function& function);

 private:
  bool ShouldInline(const llvm::Function* callee) const;

  llvm::DenseSet<const llvm::Function*> recursive_;
  llvm::DenseMap<const llvm::Function*, size_t> inlined_instructions_;
  llvm::SetVector<llvm::Function*> survivors_;
  size_t next_survivor_ = 0;
};

}  // namespace devsan::mark
