// Turns an expanded kernel into PTX for an NVIDIA GPU. Its inline PTX passes through.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Support/Error.h>

#include "runtime/abi/program.h"

namespace devsan {

// Newer GPUs compile the PTX of the newest architecture whose instructions we lift.
inline constexpr uint32_t kNewestArchitecture = 90;

struct NvptxOptions {
  std::string name;
  uint64_t argument_bytes = 0;
  uint32_t architecture = 0;
  bool architecture_specific = false;
};

llvm::Expected<abi::KernelImage> LowerForNvptx(llvm::Module& module, llvm::Function& entry,
                                               const NvptxOptions& options);

}  // namespace devsan
