// Keeps the code that reports from costing the rest of a kernel its registers.
#pragma once

#include <llvm/IR/Module.h>

namespace devsan {

// Marks the unlikely paths (see abi/cold_paths.h), and makes the calls of cold functions indirect.
// ptxas gives a direct callee registers of its own, on top of all that the caller holds. An
// indirect one follows the ABI, and saves those that it borrows. Run it after the optimiser.
void IsolateColdPaths(llvm::Module& module);

}  // namespace devsan
