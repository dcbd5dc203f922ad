// Texture fetches, as the appendix "Texture Fetching" of the CUDA programming guide defines them.
#pragma once

#include <cstdint>

#include "instrument/texture/image.h"

namespace devsan::texture {

// Each gives four i32, as Image::ReadTexel does. Integer coordinates name a texel.
Values Sample(Image& image, const Position& position, bool gives_floats);

// One channel of the texels that an interpolation in two dimensions would take, counter-clockwise
// from the lower left.
Values Gather(Image& image, const Position& position, bool gives_floats, uint32_t channel);

}  // namespace devsan::texture
