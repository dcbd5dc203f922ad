// What a texture or surface object is. The runtime makes it, and lifted kernels read it.
//
// The object's value is the device address of a TextureDescriptor. A fetch becomes ordinary loads,
// so it is checked like any other access and needs nothing from a back end.
#pragma once

#include <stdint.h>

namespace devsan::abi {

enum class ChannelKind : uint8_t { kUnsigned, kSigned, kFloat };
enum class EdgeMode : uint8_t { kWrap, kClamp, kMirror, kBorder };

// Rows follow one another at `pitch`, through the whole depth and then through the layers.
struct alignas(32) TextureDescriptor {
  uint64_t data;
  uint64_t pitch;
  uint32_t size[3];  // In texels; 1 for a dimension that it lacks.
  uint32_t layers;   // Each face of a cube is one.

  uint8_t texel_size;    // 1, 2, 4, 8 or 16 bytes
  uint8_t channel_size;  // 1, 2 or 4 bytes
  ChannelKind kind;
  bool normalizes_values;
  bool normalized_coordinates;
  bool interpolates;
  EdgeMode edges[3];
  uint8_t reserved[7];
  uint32_t border[4];  // As a fetch gives it.
};
static_assert(sizeof(TextureDescriptor) == 64);

}  // namespace devsan::abi
