// Reports host code that touches device memory.
#pragma once

#include "runtime/core/runtime.h"

namespace devsan::api {

// The fault then takes the course that it would have taken without us.
void CatchHostFaults(Runtime& runtime);

}  // namespace devsan::api
