// Finds the meaning of one line of inline PTX in the table of instructions.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>

#include "instrument/lower/cpu/instruction_table.h"
#include "instrument/lower/cpu/semantics/form.h"

namespace devsan {

struct PtxOperand {
  uint64_t value = 0;  // The n of $n, or the index that `special` is read with.
  const RegisterRow* special = nullptr;
  semantics::Selector part;
};

struct DecodedInstruction {
  const InstructionRow* row = nullptr;
  semantics::Form form;
  // With vectors and pairs of predicates flattened.
  llvm::SmallVector<PtxOperand, 1> results;
  llvm::SmallVector<PtxOperand, 3> sources;
};

// `text` is as markers.h describes. Returns nothing if the table has no such instruction.
std::optional<DecodedInstruction> Decode(llvm::StringRef text, bool has_results);

}  // namespace devsan
