// CUDA arrays. Each is an ordinary allocation whose rows have no padding.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/abi/texture.h"
#include "runtime/api/call.h"

namespace devsan::api {

struct Array {
  cudaChannelFormatDesc format;
  cudaExtent extent;  // As the program gave it.
  unsigned flags;
  abi::TextureDescriptor layout;  // It says nothing about sampling.
};

Status FindArray(cudaArray_const_t handle, std::shared_ptr<Array>& array);

// The largest size of a texture or surface that `attribute` asks for, or zero.
int ArrayLimit(cudaDeviceAttr attribute);

// Fills in the texel's size and channels.
Status SetFormat(abi::TextureDescriptor& layout, const cudaChannelFormatDesc& format);

// Rewrites the ends of `copy` that are arrays as plain memory, with widths in bytes.
Status ResolveArrays(cudaMemcpy3DParms& copy);

}  // namespace devsan::api
