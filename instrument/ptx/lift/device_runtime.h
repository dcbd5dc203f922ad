// The functions that NVIDIA's driver and device runtime give to kernels. NVIDIA's own PTX for them
// is linked into programs, but it works on the driver's private state, so it is never used.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include "instrument/ptx/lift/emitter.h"

namespace devsan::ptx {

bool IsDeviceRuntime(llvm::StringRef function);

// `arguments` are passed as frame.h says. Gives the result as an i64.
llvm::Value* CallDeviceRuntime(Emitter& emitter, const Function& function,
                               llvm::ArrayRef<llvm::Value*> arguments);

}  // namespace devsan::ptx
