// Finds the end of device code that the program gives by its address alone. Damage is left for the
// code generator to name.
#pragma once

#include <string_view>
#include <vector>

namespace devsan::api {

// For what a compiler registers. A separately compiled program has several.
std::vector<std::string_view> RegisteredImagesAt(const char* wrapper);

// For a fat binary, PTX, or machine code. For machine code from NVRTC, it gives the PTX.
std::string_view LoadableImageAt(const char* code);

}  // namespace devsan::api
