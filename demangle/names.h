// The names of kernels and functions, as people read them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace devsan {

enum class DemangleMode : uint8_t {
  kSimple,  // ops::scale
  kFull,    // void ops::scale<int, 3>(int*)
  kNo,      // _ZN3ops5scaleIiLi3EEEvPT_
};

// The demangler recurses, so a longer name stays as it is.
inline constexpr size_t kMaxMangledSize = 16384;

// A vendor's suffix goes first, in every mode. An empty name gives "unknown", and one that does not
// demangle stays as it is.
std::string Demangle(std::string_view name, DemangleMode mode);

// The same for running text, where a full name is in quotes.
std::string DisplayName(std::string_view name, DemangleMode mode);

}  // namespace devsan
