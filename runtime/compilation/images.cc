#include "runtime/compilation/images.h"

#include <xxhash.h>

#include <cstdio>
#include <utility>

namespace devsan {

std::string Digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::string text(kDigestSize, 0);
  std::snprintf(text.data(), text.size() + 1, "%016lx%016lx", hash.high64, hash.low64);
  return text;
}

Images::Images(std::vector<std::string_view> images) : bytes(std::move(images)) {
  for (const std::string_view image : bytes) digest += Digest(image);
}

}  // namespace devsan
