#include "runtime/options/visible_devices.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <string_view>

#include "support/text.h"

namespace devsan {
namespace {

// An item is an index, or a start that only one device's UUID has.
std::optional<uint32_t> FindDevice(std::string_view item, uint32_t count) {
  if (!item.starts_with("GPU-")) {
    uint32_t index = count;
    std::from_chars(item.begin(), item.end(), index);
    return index < count ? std::optional(index) : std::nullopt;
  }
  std::optional<uint32_t> found;
  for (uint32_t index = 0; index < count; ++index) {
    if (!VirtualUuidText(index).starts_with(item)) continue;
    if (found) return std::nullopt;
    found = index;
  }
  return found;
}

}  // namespace

std::array<char, 16> VirtualUuid(uint32_t index) { return {static_cast<char>(index + 1)}; }

std::string VirtualUuidText(uint32_t index) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "GPU";
  size_t place = 0;
  for (const unsigned char byte : VirtualUuid(index)) {
    if (place == 0 || (place >= 4 && place <= 10 && place % 2 == 0)) text += '-';
    Append(text, kDigits[byte / 16], kDigits[byte % 16]);
    ++place;
  }
  return text;
}

std::vector<uint32_t> VisibleDevices(const char* list, uint32_t count) {
  std::vector<uint32_t> indices;
  if (list == nullptr) {
    indices.resize(count);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
  }
  // As in CUDA, the list ends at an item that names no device, and a repeat makes it void.
  for (const std::string_view item : Split(list, ',')) {
    const std::optional<uint32_t> index = FindDevice(Trim(item), count);
    if (!index) break;
    if (std::ranges::count(indices, *index) != 0) return {};
    indices.push_back(*index);
  }
  return indices;
}

}  // namespace devsan
