#include "runtime/companion/protocol.h"

#include <charconv>
#include <cstdlib>
#include <cstring>

namespace devsan::companion {

std::optional<uint32_t> MpiRank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    const char* value = std::getenv(name);
    uint32_t rank = 0;
    if (value != nullptr &&
        std::from_chars(value, value + std::strlen(value), rank).ec == std::errc()) {
      return rank;
    }
  }
  return std::nullopt;
}

}  // namespace devsan::companion
