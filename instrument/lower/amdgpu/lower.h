// Turns an expanded kernel into a code object for an AMD GPU. Its kernel has two parameters: the
// block of abi/launch.h, and the address of the grid's workspace.
//
// A code object must be linked, and ld.lld generates code too. So LLVM's back end for AMD, which is
// larger than both of the others, stays out of devsan-codegen.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>

#include "runtime/abi/program.h"

namespace devsan {

struct AmdgpuOptions {
  std::string name;
  uint64_t argument_bytes = 0;
  uint32_t max_threads = 0;  // Zero for as many as a block can have.
  uint32_t gfx = 0;
};

llvm::Expected<abi::KernelImage> LowerForAmdgpu(llvm::Module& module, llvm::Function& entry,
                                                const AmdgpuOptions& options);

}  // namespace devsan
