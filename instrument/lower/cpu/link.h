// Links x86-64 ELF objects into a flat image.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Error.h>

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/abi/program.h"

namespace devsan {

struct LinkedObject {
  abi::KernelImage image;  // Its code and relocations.
  llvm::StringMap<uint64_t> function_offsets;
  llvm::StringMap<uint64_t> frame_sizes;
  std::optional<uint64_t> blank_offset;
};

// Each object is position-independent, of the small code model, and has a .stack_sizes section. It
// may use the global symbols of those before it. If it refers to `blank`, that is defined as eight
// zero bytes for the caller to fill in. Other undefined symbols are imported.
llvm::Expected<LinkedObject> LinkObjects(llvm::ArrayRef<std::string> objects,
                                         llvm::StringRef blank);

}  // namespace devsan
