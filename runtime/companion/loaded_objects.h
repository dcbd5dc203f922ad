// The executable and the shared libraries of this process.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/companion/protocol.h"

namespace devsan::companion {

// Changes whenever an object is loaded or unloaded. Never zero.
uint64_t LoadedObjectsVersion();
LoadedObjects ListLoadedObjects();
// The file that holds this code, with links left as they are.
std::string RuntimePath();

}  // namespace devsan::companion
