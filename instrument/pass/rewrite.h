// Replaces one function's markers by calls into the device library.
#pragma once

#include "instrument/pass/device_library.h"
#include "instrument/pass/fast_version.h"
#include "instrument/pass/plan.h"

namespace devsan {

void RewriteFunction(llvm::Function& function, KernelPlan& plan, DeviceLibrary& library,
                     FastPaths& fast_paths);

}  // namespace devsan
