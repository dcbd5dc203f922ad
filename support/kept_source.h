// Source that a program gave as a string is kept in a file of devsan's cache, so that line
// information can name it: sources/fill-0123456789abcdef.cu, with a digest of the text.
#pragma once

#include <cstddef>
#include <string_view>

namespace devsan {

inline constexpr char kKeptSourceFolder[] = "sources";
inline constexpr size_t kKeptSourceDigits = 16;

// The name before the digest, or nothing if `path` is no such file.
inline std::string_view KeptSourceName(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos || !path.substr(0, slash).ends_with(kKeptSourceFolder))
    return {};
  const std::string_view file = path.substr(slash + 1);
  const std::string_view stem = file.substr(0, file.rfind('.'));
  const size_t dash = stem.find_last_not_of("0123456789abcdef");
  const bool has_digest = dash != std::string_view::npos && stem[dash] == '-' &&
                          stem.size() - dash - 1 == kKeptSourceDigits;
  return has_digest ? stem.substr(0, dash) : std::string_view();
}

}  // namespace devsan
