// Arrays, textures, surfaces, and copies of two and three dimensions.
#include <algorithm>

#include "runtime/api/driver/driver_api.h"

namespace devsan::driver_api {
namespace {

cudaArray_t ArrayOf(CUarray array) { return reinterpret_cast<cudaArray_t>(array); }

cudaChannelFormatDesc FormatOf(CUarray_format format, unsigned channels) {
  const auto of = [&](int bits, cudaChannelFormatKind kind) {
    return cudaChannelFormatDesc{channels > 0 ? bits : 0, channels > 1 ? bits : 0,
                                 channels > 2 ? bits : 0, channels > 3 ? bits : 0, kind};
  };
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_UNSIGNED_INT32:
      return of(8 << (format - CU_AD_FORMAT_UNSIGNED_INT8), cudaChannelFormatKindUnsigned);
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT32:
      return of(8 << (format - CU_AD_FORMAT_SIGNED_INT8), cudaChannelFormatKindSigned);
    case CU_AD_FORMAT_HALF:
      return of(16, cudaChannelFormatKindFloat);
    case CU_AD_FORMAT_FLOAT:
      return of(32, cudaChannelFormatKindFloat);
    default:
      devsan_refuse_v1("only arrays of plain integers and floats are supported");
  }
}

// Also gives the format of its texels.
cudaResourceDesc ResourceOf(const CUDA_RESOURCE_DESC& from, cudaChannelFormatDesc& format) {
  cudaResourceDesc resource{.resType = static_cast<cudaResourceType>(from.resType)};
  if (from.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& linear = from.res.linear;
    format = FormatOf(linear.format, linear.numChannels);
    resource.res.linear = {PointerTo(linear.devPtr), format, linear.sizeInBytes};
  } else if (from.resType == CU_RESOURCE_TYPE_PITCH2D) {
    const auto& rows = from.res.pitch2D;
    format = FormatOf(rows.format, rows.numChannels);
    resource.res.pitch2D = {PointerTo(rows.devPtr), format, rows.width, rows.height,
                            rows.pitchInBytes};
  } else {
    resource.res.array.array = ArrayOf(from.res.array.hArray);
    cudaGetChannelDesc(&format, resource.res.array.array);
  }
  return resource;
}

// The driver counts an array's columns in bytes, and the runtime in texels.
struct End {
  End(CUmemorytype type, const void* host, CUdeviceptr device, CUarray handle, cudaPos position,
      size_t pitch, size_t height)
      : corner(position), on_device(type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_ARRAY) {
    cudaChannelFormatDesc format{};
    if (type != CU_MEMORYTYPE_ARRAY) {
      const auto address =
          type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
      memory = {PointerTo(address), pitch, pitch, height};
    } else if (array = ArrayOf(handle); cudaGetChannelDesc(&format, array) == cudaSuccess) {
      texel_size = (format.x + format.y + format.z + format.w) / 8;
      corner.x /= texel_size;
    }
  }

  cudaArray_t array = nullptr;
  cudaPos corner;
  cudaPitchedPtr memory{};
  bool on_device;
  size_t texel_size = 1;
};

cudaMemcpy3DParms CopyOf(const End& to, const End& from, cudaExtent extent) {
  extent.width /= std::max(to.texel_size, from.texel_size);
  const cudaMemcpyKind to_device =
      from.on_device ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice;
  const cudaMemcpyKind to_host = from.on_device ? cudaMemcpyDeviceToHost : cudaMemcpyDefault;
  return {from.array, from.corner, from.memory, to.array,
          to.corner,  to.memory,   extent,      to.on_device ? to_device : to_host};
}

cudaMemcpy3DParms CopyOf(const CUDA_MEMCPY3D& copy) {
  return CopyOf({copy.dstMemoryType,
                 copy.dstHost,
                 copy.dstDevice,
                 copy.dstArray,
                 {copy.dstXInBytes, copy.dstY, copy.dstZ},
                 copy.dstPitch,
                 copy.dstHeight},
                {copy.srcMemoryType,
                 copy.srcHost,
                 copy.srcDevice,
                 copy.srcArray,
                 {copy.srcXInBytes, copy.srcY, copy.srcZ},
                 copy.srcPitch,
                 copy.srcHeight},
                {copy.WidthInBytes, copy.Height, copy.Depth});
}

cudaMemcpy3DParms CopyOf(const CUDA_MEMCPY2D& copy) {
  return CopyOf({copy.dstMemoryType,
                 copy.dstHost,
                 copy.dstDevice,
                 copy.dstArray,
                 {copy.dstXInBytes, copy.dstY, 0},
                 copy.dstPitch,
                 copy.dstY + copy.Height},
                {copy.srcMemoryType,
                 copy.srcHost,
                 copy.srcDevice,
                 copy.srcArray,
                 {copy.srcXInBytes, copy.srcY, 0},
                 copy.srcPitch,
                 copy.srcY + copy.Height},
                {copy.WidthInBytes, copy.Height, 1});
}

CUresult CopyNow(const auto* copy) {
  if (copy == nullptr) return ResultOf(cudaMemcpy3D(nullptr));
  const cudaMemcpy3DParms parameters = CopyOf(*copy);
  return ResultOf(cudaMemcpy3D(&parameters));
}

CUresult CopyOn(const auto* copy, CUstream stream) {
  if (copy == nullptr) return ResultOf(cudaMemcpy3DAsync(nullptr, stream));
  const cudaMemcpy3DParms parameters = CopyOf(*copy);
  return ResultOf(cudaMemcpy3DAsync(&parameters, stream));
}

}  // namespace

extern "C" {

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  if (shape == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const cudaChannelFormatDesc format = FormatOf(shape->Format, shape->NumChannels);
  return ResultOf(cudaMalloc3DArray(reinterpret_cast<cudaArray_t*>(array), &format,
                                    {shape->Width, shape->Height, shape->Depth}, shape->Flags));
}

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  if (shape == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const CUDA_ARRAY3D_DESCRIPTOR whole{shape->Width,  shape->Height,      0,
                                      shape->Format, shape->NumChannels, 0};
  return cuArray3DCreate(array, &whole);
}

CUresult cuArrayDestroy(CUarray array) { return ResultOf(cudaFreeArray(ArrayOf(array))); }

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* copy) { return CopyNow(copy); }
CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* copy) { return CopyNow(copy); }
CUresult cuMemcpy3D(const CUDA_MEMCPY3D* copy) { return CopyNow(copy); }
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return CopyOn(copy, stream);
}
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return CopyOn(copy, stream);
}

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* from,
                           const CUDA_TEXTURE_DESC* how, const CUDA_RESOURCE_VIEW_DESC* view) {
  if (from == nullptr || how == nullptr) return CUDA_ERROR_INVALID_VALUE;
  cudaChannelFormatDesc format{};
  const cudaResourceDesc resource = ResourceOf(*from, format);
  const bool normalizes = (how->flags & CU_TRSF_READ_AS_INTEGER) == 0 && format.x < 32;
  cudaTextureDesc sampling{
      .filterMode = static_cast<cudaTextureFilterMode>(how->filterMode),
      .readMode = normalizes ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
      .sRGB = static_cast<int>(how->flags & CU_TRSF_SRGB),
      .normalizedCoords = static_cast<int>(how->flags & CU_TRSF_NORMALIZED_COORDINATES)};
  std::ranges::transform(how->addressMode, sampling.addressMode, [](CUaddress_mode mode) {
    return static_cast<cudaTextureAddressMode>(mode);
  });
  std::ranges::copy(how->borderColor, sampling.borderColor);
  return ResultOf(cudaCreateTextureObject(texture, &resource, &sampling,
                                          reinterpret_cast<const cudaResourceViewDesc*>(view)));
}

CUresult cuTexObjectDestroy(CUtexObject texture) {
  return ResultOf(cudaDestroyTextureObject(texture));
}

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* from) {
  if (from == nullptr) return CUDA_ERROR_INVALID_VALUE;
  cudaChannelFormatDesc format{};
  const cudaResourceDesc resource = ResourceOf(*from, format);
  return ResultOf(cudaCreateSurfaceObject(surface, &resource));
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) {
  return ResultOf(cudaDestroySurfaceObject(surface));
}

}  // extern "C"
}  // namespace devsan::driver_api
