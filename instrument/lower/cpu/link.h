// Links one x86-64 ELF object into a flat image.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Error.h>

#include <cstdint>
#include <optional>

#include "runtime/abi/program.h"

namespace devsan {

struct LinkedObject {
  abi::KernelImage image;  // Its code and relocations.
  llvm::StringMap<uint64_t> function_offsets;
  llvm::StringMap<uint64_t> frame_sizes;
  std::optional<uint64_t> blank_offset;
};

// The object is position-independent, of the small code model, and has a .stack_sizes section.
// If it refers to `blank`, that is defined as eight zero bytes for the caller to fill in. Other
// undefined symbols are imported.
llvm::Expected<LinkedObject> LinkObject(llvm::StringRef object, llvm::StringRef blank);

}  // namespace devsan
