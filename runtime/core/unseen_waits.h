// Host waits that code which we cannot see has made.
#pragma once

#include "runtime/core/runtime.h"

namespace devsan {

// What it waited for is not known, so every stream that is idle now counts as waited for.
void NoteUnseenWait(Runtime& runtime);

}  // namespace devsan
