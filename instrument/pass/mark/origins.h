// Follows a pointer back to the object that it came from.
#pragma once

#include <llvm/ADT/DenseMap.h>

namespace llvm {
class Value;
}  // namespace llvm

namespace devsan::mark {

// It remembers values, so it must not outlive any.
class Origins {
 public:
  // A generic pointer into the object, or a null constant if that is not known. Where the object
  // depends on the path taken, it adds phis and selects beside those of the pointer.
  llvm::Value* ObjectOf(llvm::Value* pointer);

 private:
  llvm::DenseMap<llvm::Value*, llvm::Value*> objects_;
};

}  // namespace devsan::mark
