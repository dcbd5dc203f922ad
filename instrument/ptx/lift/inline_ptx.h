// Single lines of inline PTX, in the form that instrument/pass/markers.h describes.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IRBuilder.h>

#include <cstdint>

namespace devsan::ptx {

enum class InlineEffect : uint8_t {
  kNone,
  kVolatile,   // It must run each time, but touches no memory of the program's.
  kWholeWarp,  // The lanes of a warp run it together.
};

// `text` names the results and then the sources, from $0.
llvm::SmallVector<llvm::Value*> CallInlinePtx(llvm::IRBuilderBase& builder, llvm::StringRef text,
                                              llvm::ArrayRef<llvm::Type*> results,
                                              llvm::ArrayRef<llvm::Value*> sources,
                                              InlineEffect effect);

// Gives a matrix product's results, made unwritten if one of its three inputs wholly is.
llvm::SmallVector<llvm::Value*> DependOnInputs(llvm::IRBuilderBase& builder,
                                               llvm::ArrayRef<llvm::Value*> results,
                                               llvm::ArrayRef<llvm::Value*> a,
                                               llvm::ArrayRef<llvm::Value*> b,
                                               llvm::ArrayRef<llvm::Value*> c);

// Null if there is none of this name.
llvm::Value* ReadSpecialRegister(llvm::IRBuilderBase& builder, llvm::StringRef name);

}  // namespace devsan::ptx
