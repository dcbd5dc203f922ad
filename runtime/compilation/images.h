// A module's device code, with a short name for it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devsan {

inline constexpr size_t kDigestSize = 32;

std::string Digest(std::string_view bytes);

// A library's fat binary can take a gigabyte, so it is read once for all its kernels.
struct Images {
  Images() = default;
  explicit Images(std::vector<std::string_view> images);

  std::vector<std::string_view> bytes;
  std::string digest;
};

}  // namespace devsan
