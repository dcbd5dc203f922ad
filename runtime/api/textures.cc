// Texture and surface objects; runtime/abi/texture.h says what they are.
#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "runtime/api/arrays.h"
#include "runtime/api/session.h"
#include "runtime/core/memory_calls.h"

namespace devsan::api {
namespace {

using abi::EdgeMode;
using abi::TextureDescriptor;

constexpr const char* kTextureName = "a texture object";
constexpr const char* kSurfaceName = "a surface object";

Status SetRows(TextureDescriptor& layout, const void* data, size_t width, size_t height,
               size_t pitch) {
  constexpr size_t kMaxRowSize = INT32_MAX;
  DEVSAN_TRY(NeedPointer(data));
  if (width == 0 || height == 0 || height > kMaxRowSize ||
      width > std::min(pitch, kMaxRowSize) / layout.texel_size) {
    return InvalidValue("a texture cannot have this size");
  }
  layout.data = AddressOf(data);
  layout.pitch = pitch;
  layout.size[0] = width;
  layout.size[1] = height;
  layout.size[2] = layout.layers = 1;
  return {};
}

Status SetResource(TextureDescriptor& layout, const cudaResourceDesc& resource) {
  if (resource.resType == cudaResourceTypeLinear) {
    const auto& linear = resource.res.linear;
    DEVSAN_TRY(SetFormat(layout, linear.desc));
    return SetRows(layout, linear.devPtr, linear.sizeInBytes / layout.texel_size, 1,
                   linear.sizeInBytes);
  }
  if (resource.resType == cudaResourceTypePitch2D) {
    const auto& rows = resource.res.pitch2D;
    DEVSAN_TRY(SetFormat(layout, rows.desc));
    return SetRows(layout, rows.devPtr, rows.width, rows.height, rows.pitchInBytes);
  }
  std::shared_ptr<Array> array;
  DEVSAN_TRY(FindArray(resource.res.array.array, array));
  layout = array->layout;
  return {};
}

EdgeMode EdgeOf(cudaTextureAddressMode mode, bool normalized_coordinates) {
  if (mode == cudaAddressModeBorder) return EdgeMode::kBorder;
  if (mode == cudaAddressModeClamp || !normalized_coordinates) return EdgeMode::kClamp;
  return mode == cudaAddressModeWrap ? EdgeMode::kWrap : EdgeMode::kMirror;
}

Status SetSampling(TextureDescriptor& layout, const cudaTextureDesc& sampling, bool is_linear) {
  if (sampling.sRGB != 0) Refuse("sRGB textures are not supported; clear the description's sRGB");
  const bool is_float = layout.kind == abi::ChannelKind::kFloat;
  layout.normalizes_values = sampling.readMode == cudaReadModeNormalizedFloat && !is_float;
  if (layout.normalizes_values && layout.channel_size == sizeof(uint32_t)) {
    return {static_cast<Code>(cudaErrorInvalidNormSetting), "32-bit integers cannot be normalised"};
  }
  // Linear memory is only indexed, and gives zero beyond its end.
  std::ranges::fill(layout.edges, EdgeMode::kBorder);
  if (is_linear) return {};

  layout.normalized_coordinates = sampling.normalizedCoords != 0;
  layout.interpolates = sampling.filterMode == cudaFilterModeLinear;
  if (layout.interpolates && !is_float && !layout.normalizes_values) {
    return {static_cast<Code>(cudaErrorInvalidFilterSetting), "only floats can be interpolated"};
  }
  std::ranges::transform(sampling.addressMode, layout.edges, [&](cudaTextureAddressMode mode) {
    return EdgeOf(mode, layout.normalized_coordinates);
  });
  std::ranges::transform(sampling.borderColor, layout.border,
                         [](float channel) { return std::bit_cast<uint32_t>(channel); });
  return {};
}

// It is in place when this returns, and the call orders no work.
Status NewObject(Call& call, const char* name, const TextureDescriptor& layout,
                 unsigned long long* object) {
  DEVSAN_TRY(NeedPointer(object));
  Runtime& runtime = call.runtime();
  Device& device = call.device();
  Allocation facts;
  facts.kind = ObjectKind::kConstantVariable;
  facts.origin = Allocation::Origin::kModule;
  facts.name = name;
  facts.size = sizeof(layout);
  facts.allocated_at = call.site().stack;

  Runtime::Lock lock = runtime.Enter();
  std::shared_ptr<Allocation> made;
  DEVSAN_TRY(NewAllocation(runtime, lock, device, std::move(facts), MemoryKind::kDevice, made));
  const std::string bytes(reinterpret_cast<const char*>(&layout), sizeof(layout));
  DEVSAN_TRY(runtime.Try(device.access().Initialize(made->memory, bytes), device));
  DEVSAN_TRY(runtime.Try(device.access().Flush(), device));
  return Give(object, made->begin);
}

Status DestroyObject(Call& call, const char* name, uint64_t object) {
  Runtime& runtime = call.runtime();
  Runtime::Lock lock = runtime.Enter();
  if (object == 0 || runtime.IsUnloading()) return {};
  // Launches that are pending may still read it. The program gains no order from this wait.
  runtime.AwaitAll(lock);
  const std::shared_ptr<Allocation> allocation = runtime.allocations.Find(object, false);
  if (!allocation || allocation->begin != object || allocation->name != name) {
    return InvalidValue("the object was destroyed, or never created");
  }
  FreeNow(runtime, call.site(), allocation);
  return {};
}

}  // namespace

extern "C" {

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling,
                                    const cudaResourceViewDesc* view) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(resource));
    DEVSAN_TRY(NeedPointer(sampling));
    if (view != nullptr) Refuse("resource views are not supported; create the texture without one");
    TextureDescriptor layout{};
    DEVSAN_TRY(SetResource(layout, *resource));
    DEVSAN_TRY(SetSampling(layout, *sampling, resource->resType == cudaResourceTypeLinear));
    return NewObject(call, kTextureName, layout, texture);
  });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface,
                                    const cudaResourceDesc* resource) {
  return Serve([&](Call& call) {
    DEVSAN_TRY(NeedPointer(resource));
    if (resource->resType != cudaResourceTypeArray) return InvalidValue("a surface needs an array");
    TextureDescriptor layout{};
    DEVSAN_TRY(SetResource(layout, *resource));
    return NewObject(call, kSurfaceName, layout, surface);
  });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return Serve([&](Call& call) { return DestroyObject(call, kTextureName, texture); });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return Serve([&](Call& call) { return DestroyObject(call, kSurfaceName, surface); });
}

}  // extern "C"
}  // namespace devsan::api
