// Making, freeing and copying CUDA arrays.
#include "runtime/api/arrays.h"

#include <algorithm>
#include <utility>

#include "runtime/api/operations.h"
#include "runtime/api/session.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {
namespace {

constexpr size_t kMaxSide = 1 << 17;
constexpr Pace kSync = Pace::kSynchronous;
constexpr Pace kAsync = Pace::kAsynchronous;
constexpr auto kInvalidChannels = static_cast<Code>(cudaErrorInvalidChannelDescriptor);

Handles<Array>& Arrays() {
  static auto& arrays = *new Handles<Array>;
  return arrays;
}

Status SetExtent(abi::TextureDescriptor& layout, const cudaExtent& extent, unsigned flags) {
  constexpr size_t kCubeFaces = 6;
  const bool has_layers = (flags & (cudaArrayLayered | cudaArrayCubemap)) != 0;
  if (extent.width == 0 || std::max({extent.width, extent.height, extent.depth}) > kMaxSide ||
      (has_layers ? extent.depth == 0 : extent.height == 0 && extent.depth != 0)) {
    return InvalidValue("an array cannot have this extent");
  }
  if ((flags & cudaArrayCubemap) != 0 &&
      (extent.width != extent.height || extent.depth % kCubeFaces != 0 ||
       ((flags & cudaArrayLayered) == 0 && extent.depth != kCubeFaces))) {
    return InvalidValue("a cube needs six square faces");
  }
  const uint32_t depth = std::max<uint32_t>(extent.depth, 1);
  layout.size[0] = extent.width;
  layout.size[1] = std::max<uint32_t>(extent.height, 1);
  layout.size[2] = has_layers ? 1 : depth;
  layout.layers = has_layers ? depth : 1;
  layout.pitch = extent.width * layout.texel_size;
  return {};
}

uint64_t Depth(const abi::TextureDescriptor& layout) {
  return uint64_t{layout.size[2]} * layout.layers;
}

Status NewArray(Call& call, cudaArray_t* handle, const cudaChannelFormatDesc* format,
                const cudaExtent& extent, unsigned flags) {
  DEVSAN_TRY(NeedPointer(handle));
  DEVSAN_TRY(NeedPointer(format));
  DEVSAN_TRY(NeedFlags(flags, cudaArrayLayered | cudaArrayCubemap | cudaArraySurfaceLoadStore |
                                  cudaArrayTextureGather));
  auto array = std::make_shared<Array>(Array{*format, extent, flags, {}});
  abi::TextureDescriptor& layout = array->layout;
  DEVSAN_TRY(SetFormat(layout, *format));
  DEVSAN_TRY(SetExtent(layout, extent, flags));
  DEVSAN_TRY(Allocate(call.runtime(), call.site(), call.device(), ObjectKind::kDeviceAllocation,
                      layout.pitch * layout.size[1] * Depth(layout), 0, layout.data));
  *handle = static_cast<cudaArray_t>(Arrays().Add(std::move(array)));
  return {};
}

// One end of a copy. `x` is in bytes.
struct End {
  cudaArray_const_t array = nullptr;
  size_t x = 0;
  size_t y = 0;
  const void* memory = nullptr;
  size_t pitch = 0;
  bool is_array = true;
};

End Plain(const void* memory, size_t pitch = 0) { return {nullptr, 0, 0, memory, pitch, false}; }

// Without a height, `width` bytes run on from row to row.
Status Locate(const End& end, size_t width, std::optional<size_t> height, Region& region) {
  region = {AddressOf(end.memory), width, height.value_or(1), end.pitch};
  if (!end.is_array) return {};
  std::shared_ptr<Array> array;
  DEVSAN_TRY(FindArray(end.array, array));
  const abi::TextureDescriptor& layout = array->layout;
  if (end.x > layout.pitch || end.y > layout.size[1] || (height && width > layout.pitch - end.x)) {
    return InvalidValue("the copy reaches outside the array");
  }
  region.begin = layout.data + end.y * layout.pitch + end.x;
  region.pitch = layout.pitch;
  return {};
}

cudaError_t CopyBetween(const End& to, const End& from, size_t width, std::optional<size_t> height,
                        cudaMemcpyKind kind, cudaStream_t stream, Pace pace,
                        const char* function = __builtin_FUNCTION()) {
  const auto copy = [&](Call& call) {
    Region target;
    Region source;
    DEVSAN_TRY(Locate(to, width, height, target));
    DEVSAN_TRY(Locate(from, width, height, source));
    Operations operations;
    DEVSAN_TRY(AddCopy(operations, target, source, kind));
    return call.Submit(stream, std::move(operations), pace);
  };
  return Serve(copy, function);
}

// `extent` is in texels, and so is `corner` until this returns.
Status Resolve(cudaArray_t handle, cudaPitchedPtr& memory, cudaPos& corner,
               const cudaExtent& extent, size_t& texel_size) {
  if (handle == nullptr) return {};
  std::shared_ptr<Array> array;
  DEVSAN_TRY(FindArray(handle, array));
  const abi::TextureDescriptor& layout = array->layout;
  const auto fits = [](size_t start, size_t count, size_t size) {
    return start <= size && count <= size - start;
  };
  if (memory.ptr != nullptr) return InvalidValue("one end has both an array and a pointer");
  if (texel_size != 0 && texel_size != layout.texel_size) {
    return InvalidValue("the arrays' elements differ in size");
  }
  if (!fits(corner.x, extent.width, layout.size[0]) ||
      !fits(corner.y, extent.height, layout.size[1]) ||
      !fits(corner.z, extent.depth, Depth(layout))) {
    return InvalidValue("the copy reaches outside the array");
  }
  texel_size = layout.texel_size;
  memory = {PointerTo(layout.data), layout.pitch, layout.pitch, layout.size[1]};
  corner.x *= texel_size;
  return {};
}

}  // namespace

int ArrayLimit(cudaDeviceAttr attribute) {
  const auto is_in = [&](cudaDeviceAttr first, cudaDeviceAttr last) {
    return attribute >= first && attribute <= last;
  };
  if (attribute == cudaDevAttrMaxTexture1DLinearWidth) return 1 << 27;  // Of 16-byte texels.
  if (attribute == cudaDevAttrMaxTexture2DLinearPitch) return kMaxSide * 16;
  const bool is_side =
      is_in(cudaDevAttrMaxTexture1DWidth, cudaDevAttrMaxTexture2DLayeredLayers) ||
      is_in(cudaDevAttrMaxTexture1DLayeredWidth, cudaDevAttrMaxTexture1DLayeredLayers) ||
      is_in(cudaDevAttrMaxTexture2DGatherWidth, cudaDevAttrMaxTexture3DDepthAlt) ||
      is_in(cudaDevAttrMaxTextureCubemapWidth, cudaDevAttrMaxTexture2DLinearHeight);
  return is_side ? kMaxSide : 0;
}

Status FindArray(cudaArray_const_t handle, std::shared_ptr<Array>& array) {
  array = Arrays().Find(handle);
  if (!array) return {Code::kInvalidHandle, "the array was never created"};
  return {};
}

Status SetFormat(abi::TextureDescriptor& layout, const cudaChannelFormatDesc& format) {
  if (format.f > cudaChannelFormatKindNone) {
    Refuse("this channel format is not supported; use signed, unsigned or float channels");
  }
  const int bits = format.x;
  const bool is_float = format.f == cudaChannelFormatKindFloat;
  const bool has_four = format.y == bits && format.z == bits && format.w == bits;
  const bool has_fewer = (format.y == 0 || format.y == bits) && format.z == 0 && format.w == 0;
  if (format.f == cudaChannelFormatKindNone || (!has_four && !has_fewer) ||
      (bits != 16 && bits != 32 && (bits != 8 || is_float))) {
    return {kInvalidChannels, "a texel needs 1, 2 or 4 equal channels of 8, 16 or 32 bits"};
  }
  layout.channel_size = bits / 8;
  layout.texel_size = (format.x + format.y + format.z + format.w) / 8;
  layout.kind = format.f == cudaChannelFormatKindSigned ? abi::ChannelKind::kSigned
                                                        : abi::ChannelKind::kUnsigned;
  if (is_float) layout.kind = abi::ChannelKind::kFloat;
  return {};
}

Status ResolveArrays(cudaMemcpy3DParms& copy) {
  size_t texel_size = 0;
  DEVSAN_TRY(Resolve(copy.dstArray, copy.dstPtr, copy.dstPos, copy.extent, texel_size));
  DEVSAN_TRY(Resolve(copy.srcArray, copy.srcPtr, copy.srcPos, copy.extent, texel_size));
  if (texel_size != 0) copy.extent.width *= texel_size;
  return {};
}

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
                            size_t height, unsigned flags) {
  return Serve(
      [&](Call& call) { return NewArray(call, array, format, {width, height, 0}, flags); });
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* format,
                              cudaExtent extent, unsigned flags) {
  return Serve([&](Call& call) { return NewArray(call, array, format, extent, flags); });
}

cudaError_t cudaFreeArray(cudaArray_t handle) {
  return Serve([&](Call& call) {
    if (handle == nullptr) return Status();
    std::shared_ptr<Array> array;
    DEVSAN_TRY(FindArray(handle, array));
    // The handle stays known, so that a later use or free is reported as one of freed memory.
    return Free(call.runtime(), call.site(), call.device(), array->layout.data, false);
  });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
                             cudaArray_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Array> array;
    DEVSAN_TRY(FindArray(handle, array));
    if (format != nullptr) *format = array->format;
    if (extent != nullptr) *extent = array->extent;
    if (flags != nullptr) *flags = array->flags;
    return Status();
  });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* format, cudaArray_const_t handle) {
  return Serve([&](Call&) {
    std::shared_ptr<Array> array;
    DEVSAN_TRY(FindArray(handle, array));
    return Give(format, array->format);
  });
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size,
                              cudaMemcpyKind kind) {
  return CopyBetween({to, x, y}, Plain(from), size, {}, kind, nullptr, kSync);
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                   size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return CopyBetween({to, x, y}, Plain(from), size, {}, kind, stream, kAsync);
}

cudaError_t cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                cudaMemcpyKind kind) {
  return CopyBetween(Plain(to), {from, x, y}, size, {}, kind, nullptr, kSync);
}

cudaError_t cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y,
                                     size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  return CopyBetween(Plain(to), {from, x, y}, size, {}, kind, stream, kAsync);
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                   size_t from_x, size_t from_y, size_t size, cudaMemcpyKind kind) {
  return CopyBetween({to, to_x, to_y}, {from, from_x, from_y}, size, {}, kind, nullptr, kSync);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return CopyBetween({to, x, y}, Plain(from, pitch), width, height, kind, nullptr, kSync);
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from,
                                     size_t pitch, size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t stream) {
  return CopyBetween({to, x, y}, Plain(from, pitch), width, height, kind, stream, kAsync);
}

cudaError_t cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                  size_t y, size_t width, size_t height, cudaMemcpyKind kind) {
  return CopyBetween(Plain(to, pitch), {from, x, y}, width, height, kind, nullptr, kSync);
}

cudaError_t cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x,
                                       size_t y, size_t width, size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  return CopyBetween(Plain(to, pitch), {from, x, y}, width, height, kind, stream, kAsync);
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y,
                                     cudaArray_const_t from, size_t from_x, size_t from_y,
                                     size_t width, size_t height, cudaMemcpyKind kind) {
  return CopyBetween({to, to_x, to_y}, {from, from_x, from_y}, width, height, kind, nullptr, kSync);
}

}  // extern "C"
}  // namespace devsan::api
