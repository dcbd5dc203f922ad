// The kernels that a framework compiles from its own source. They are checked like any other, but
// a race in them that is only worth a warning is nothing that the program could change.
#pragma once

#include <string>

#include "findings/finding.h"

namespace devsan::calls {

// Their names start with `prefix`.
void AddFrameworkKernels(const std::string& prefix);

bool IsFrameworksOwnWarning(const Finding& finding);

}  // namespace devsan::calls
