// Merges the bounds checks of straight-line code.
//
// A run of accesses gets one guard for each range that it touches, and a copy with no checks. The
// original runs only if a guard fails, and then finds the exact fault. Besides the checks saved, a
// GPU can issue the copy's loads together, and guards that a loop does not change are hoisted.
#pragma once

#include "instrument/pass/plan.h"

namespace devsan {

// On an access that a guard covers.
inline constexpr char kInBoundsMetadata[] = "devsan.in_bounds";

// Leaves `plan` out of date.
void MergeBoundsChecks(llvm::Module& module, const KernelPlan& plan);

}  // namespace devsan
