#include "runtime/api/common/device_properties.h"

#include <cuda.h>
#include <driver_types.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "runtime/api/common/real_driver.h"
#include "runtime/calls/arrays.h"
#include "runtime/calls/devices.h"
#include "runtime/calls/virtual_devices.h"
#include "runtime/options/visible_devices.h"

namespace devsan::api {
namespace {

enum FieldType : uint8_t { kInt, kSize, kIntOf12 };  // CUDA 13 dropped the last kind.

struct Field {
  cudaDeviceAttr attribute;
  FieldType type = kInt;
};

// The fields of cudaDeviceProp that follow totalGlobalMem, in order, for both versions.
constexpr Field kFields[] = {
    {cudaDevAttrMaxSharedMemoryPerBlock, kSize},
    {cudaDevAttrMaxRegistersPerBlock},
    {cudaDevAttrWarpSize},
    {cudaDevAttrMaxPitch, kSize},
    {cudaDevAttrMaxThreadsPerBlock},
    {cudaDevAttrMaxBlockDimX},
    {cudaDevAttrMaxBlockDimY},
    {cudaDevAttrMaxBlockDimZ},
    {cudaDevAttrMaxGridDimX},
    {cudaDevAttrMaxGridDimY},
    {cudaDevAttrMaxGridDimZ},
    {cudaDevAttrClockRate, kIntOf12},
    {cudaDevAttrTotalConstantMemory, kSize},
    {cudaDevAttrComputeCapabilityMajor},
    {cudaDevAttrComputeCapabilityMinor},
    {cudaDevAttrTextureAlignment, kSize},
    {cudaDevAttrTexturePitchAlignment, kSize},
    {cudaDevAttrGpuOverlap, kIntOf12},
    {cudaDevAttrMultiProcessorCount},
    {cudaDevAttrKernelExecTimeout, kIntOf12},
    {cudaDevAttrIntegrated},
    {cudaDevAttrCanMapHostMemory},
    {cudaDevAttrComputeMode, kIntOf12},
    {cudaDevAttrMaxTexture1DWidth},
    {cudaDevAttrMaxTexture1DMipmappedWidth},
    {cudaDevAttrMaxTexture1DLinearWidth, kIntOf12},
    {cudaDevAttrMaxTexture2DWidth},
    {cudaDevAttrMaxTexture2DHeight},
    {cudaDevAttrMaxTexture2DMipmappedWidth},
    {cudaDevAttrMaxTexture2DMipmappedHeight},
    {cudaDevAttrMaxTexture2DLinearWidth},
    {cudaDevAttrMaxTexture2DLinearHeight},
    {cudaDevAttrMaxTexture2DLinearPitch},
    {cudaDevAttrMaxTexture2DGatherWidth},
    {cudaDevAttrMaxTexture2DGatherHeight},
    {cudaDevAttrMaxTexture3DWidth},
    {cudaDevAttrMaxTexture3DHeight},
    {cudaDevAttrMaxTexture3DDepth},
    {cudaDevAttrMaxTexture3DWidthAlt},
    {cudaDevAttrMaxTexture3DHeightAlt},
    {cudaDevAttrMaxTexture3DDepthAlt},
    {cudaDevAttrMaxTextureCubemapWidth},
    {cudaDevAttrMaxTexture1DLayeredWidth},
    {cudaDevAttrMaxTexture1DLayeredLayers},
    {cudaDevAttrMaxTexture2DLayeredWidth},
    {cudaDevAttrMaxTexture2DLayeredHeight},
    {cudaDevAttrMaxTexture2DLayeredLayers},
    {cudaDevAttrMaxTextureCubemapLayeredWidth},
    {cudaDevAttrMaxTextureCubemapLayeredLayers},
    {cudaDevAttrMaxSurface1DWidth},
    {cudaDevAttrMaxSurface2DWidth},
    {cudaDevAttrMaxSurface2DHeight},
    {cudaDevAttrMaxSurface3DWidth},
    {cudaDevAttrMaxSurface3DHeight},
    {cudaDevAttrMaxSurface3DDepth},
    {cudaDevAttrMaxSurface1DLayeredWidth},
    {cudaDevAttrMaxSurface1DLayeredLayers},
    {cudaDevAttrMaxSurface2DLayeredWidth},
    {cudaDevAttrMaxSurface2DLayeredHeight},
    {cudaDevAttrMaxSurface2DLayeredLayers},
    {cudaDevAttrMaxSurfaceCubemapWidth},
    {cudaDevAttrMaxSurfaceCubemapLayeredWidth},
    {cudaDevAttrMaxSurfaceCubemapLayeredLayers},
    {cudaDevAttrSurfaceAlignment, kSize},
    {cudaDevAttrConcurrentKernels},
    {cudaDevAttrEccEnabled},
    {cudaDevAttrPciBusId},
    {cudaDevAttrPciDeviceId},
    {cudaDevAttrPciDomainId},
    {cudaDevAttrTccDriver},
    {cudaDevAttrAsyncEngineCount},
    {cudaDevAttrUnifiedAddressing},
    {cudaDevAttrMemoryClockRate, kIntOf12},
    {cudaDevAttrGlobalMemoryBusWidth},
    {cudaDevAttrL2CacheSize},
    {cudaDevAttrMaxPersistingL2CacheSize},
    {cudaDevAttrMaxThreadsPerMultiProcessor},
    {cudaDevAttrStreamPrioritiesSupported},
    {cudaDevAttrGlobalL1CacheSupported},
    {cudaDevAttrLocalL1CacheSupported},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, kSize},
    {cudaDevAttrMaxRegistersPerMultiprocessor},
    {cudaDevAttrManagedMemory},
    {cudaDevAttrIsMultiGpuBoard},
    {cudaDevAttrMultiGpuBoardGroupID},
    {cudaDevAttrHostNativeAtomicSupported},
    {cudaDevAttrSingleToDoublePrecisionPerfRatio, kIntOf12},
    {cudaDevAttrPageableMemoryAccess},
    {cudaDevAttrConcurrentManagedAccess},
    {cudaDevAttrComputePreemptionSupported},
    {cudaDevAttrCanUseHostPointerForRegisteredMem},
    {cudaDevAttrCooperativeLaunch},
    {cudaDevAttrReserved96, kIntOf12},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, kSize},
    {cudaDevAttrPageableMemoryAccessUsesHostPageTables},
    {cudaDevAttrDirectManagedMemAccessFromHost},
    {cudaDevAttrMaxBlocksPerMultiprocessor},
    {cudaDevAttrMaxAccessPolicyWindowSize},
    {cudaDevAttrReservedSharedMemoryPerBlock, kSize},
    {cudaDevAttrHostRegisterSupported},
    {cudaDevAttrSparseCudaArraySupported},
    {cudaDevAttrHostRegisterReadOnlySupported},
    {cudaDevAttrTimelineSemaphoreInteropSupported},
    {cudaDevAttrMemoryPoolsSupported},
    {cudaDevAttrGPUDirectRDMASupported},
    {cudaDevAttrGPUDirectRDMAFlushWritesOptions},
    {cudaDevAttrGPUDirectRDMAWritesOrdering},
    {cudaDevAttrMemoryPoolSupportedHandleTypes},
    {cudaDevAttrDeferredMappingCudaArraySupported},
    {cudaDevAttrIpcEventSupport},
    {cudaDevAttrClusterLaunch},
};

// Gives each field's attribute, offset and size to `visit`, and returns where the last ends.
constexpr size_t LayOut(bool cuda_12, const auto& visit) {
  size_t offset = offsetof(cudaDeviceProp, sharedMemPerBlock);
  for (const Field& field : kFields) {
    if (field.type == kIntOf12 && !cuda_12) continue;
    const size_t size = field.type == kSize ? sizeof(size_t) : sizeof(int);
    offset = RoundUp(offset, size);
    visit(field.attribute, offset, size);
    offset += size;
  }
  return offset;
}
static_assert(LayOut(false, [](auto...) {}) == offsetof(cudaDeviceProp, unifiedFunctionPointers));

// The largest size of a texture or surface that `attribute` asks for, or zero.
int ArrayLimit(int attribute) {
  const auto is_in = [&](int first, int last) { return attribute >= first && attribute <= last; };
  if (attribute == cudaDevAttrMaxTexture1DLinearWidth) return 1 << 27;  // Of 16-byte texels.
  if (attribute == cudaDevAttrMaxTexture2DLinearPitch) return kMaxRowPitch;
  const bool is_side =
      is_in(cudaDevAttrMaxTexture1DWidth, cudaDevAttrMaxTexture2DLayeredLayers) ||
      is_in(cudaDevAttrMaxTexture1DLayeredWidth, cudaDevAttrMaxTexture1DLayeredLayers) ||
      is_in(cudaDevAttrMaxTexture2DGatherWidth, cudaDevAttrMaxTexture3DDepthAlt) ||
      is_in(cudaDevAttrMaxTextureCubemapWidth, cudaDevAttrMaxTexture2DLinearHeight);
  return is_side ? kMaxArraySide : 0;
}

Status FillProperties(Call& call, void* result, int ordinal, bool cuda_12) {
  auto* properties = static_cast<cudaDeviceProp*>(result);
  Device* device = nullptr;
  DEVSAN_TRY(NeedPointer(properties));
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  std::memset(properties, 0, cuda_12 ? kPropertiesSizeIn12 : sizeof *properties);
  device->backend().Name().copy(properties->name, sizeof properties->name - 1);
  DEVSAN_TRY(GetUuid(call, reinterpret_cast<std::array<char, 16>*>(&properties->uuid), ordinal));
  properties->totalGlobalMem = device->backend().TotalMemory();
  LayOut(cuda_12, [&](cudaDeviceAttr attribute, size_t offset, size_t size) {
    const int64_t value = AttributeOf(*device, attribute);
    std::memcpy(reinterpret_cast<char*>(properties) + offset, &value, size);
  });
  return {};
}

}  // namespace

int AttributeOf(const Device& device, int attribute) {
  switch (attribute) {
    case cudaDevAttrPageableMemoryAccess:  // We lack these, whatever the device can do.
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables:
      return 0;
    case cudaDevAttrIpcEventSupport:
    case cudaDevAttrMemoryPoolSupportedHandleTypes:
      static_assert(cudaMemHandleTypePosixFileDescriptor == 1);
      return device.capabilities().maps_files ? 1 : 0;
    case cudaDevAttrClusterLaunch:
      return device.capabilities().joins_clusters && device.architecture() >= 90 ? 1 : 0;
    default:
      // Textures and surfaces are our own on every device.
      if (const int limit = ArrayLimit(attribute); limit != 0) return limit;
      return device.backend().Attribute(attribute).value_or(0);
  }
}

Status GetAttribute(Call& call, int* value, int attribute, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  if (attribute <= 0 || attribute >= cudaDevAttrMax) return InvalidValue("no such attribute");
  return Give(value, AttributeOf(*device, attribute));
}

Status GetComputeCapability(Call& call, int* major, int* minor, int ordinal) {
  DEVSAN_TRY(GetAttribute(call, major, cudaDevAttrComputeCapabilityMajor, ordinal));
  return GetAttribute(call, minor, cudaDevAttrComputeCapabilityMinor, ordinal);
}

Status GetPciBusId(Call& call, char* text, int size, int ordinal) {
  Device* device = nullptr;
  DEVSAN_TRY(call.FindDevice(ordinal, device));
  if (text == nullptr || size <= 0) return InvalidValue("there is no room for the result");
  std::snprintf(text, size, "%04X:%02X:%02X.0", AttributeOf(*device, cudaDevAttrPciDomainId),
                AttributeOf(*device, cudaDevAttrPciBusId),
                AttributeOf(*device, cudaDevAttrPciDeviceId));
  return {};
}

std::optional<PciAddress> ParsePciBusId(const char* text) {
  std::vector<int> numbers;
  for (char* end = nullptr; end == nullptr || *end == ':'; text = end + 1) {
    numbers.push_back(static_cast<int>(std::strtol(text, &end, 16)));
    if (end == text) return std::nullopt;
  }
  if (numbers.size() == 2) numbers.insert(numbers.begin(), 0);
  if (numbers.size() != 3) return std::nullopt;
  return PciAddress{numbers[0], numbers[1], numbers[2]};
}

Status FindByPciBusId(Call& call, int* ordinal, const char* text) {
  DEVSAN_TRY(NeedPointer(text));
  const std::optional<PciAddress> address = ParsePciBusId(text);
  if (!address) return InvalidValue("the text is no PCI bus id");
  for (const std::unique_ptr<Device>& device : call.runtime().devices) {
    if (address == PciAddress{AttributeOf(*device, cudaDevAttrPciDomainId),
                              AttributeOf(*device, cudaDevAttrPciBusId),
                              AttributeOf(*device, cudaDevAttrPciDeviceId)}) {
      return Give(ordinal, device->index());
    }
  }
  return {Code::kInvalidDevice, "no device has that PCI bus id"};
}

Status GetUuid(Call& call, std::array<char, 16>* uuid, int ordinal) {
  DEVSAN_TRY(call.ActOn(ordinal));
  DEVSAN_TRY(Give(uuid, VirtualUuid(IndexOfOrdinal(ordinal))));
  // Programs match a GPU's with what NVML says.
  if (void* real = FindInRealDriver("cuDeviceGetUuid_v2")) {
    reinterpret_cast<decltype(&cuDeviceGetUuid)>(real)(reinterpret_cast<CUuuid*>(uuid), ordinal);
  }
  return {};
}

Status GetPeerAttribute(Call& call, int* value, int attribute, int device, int peer) {
  int are_peers = 0;
  DEVSAN_TRY(CanAccessPeer(call, &are_peers, device, peer));
  if (device == peer) return {Code::kInvalidDevice, "a device is not its own peer"};
  if (attribute < cudaDevP2PAttrPerformanceRank ||
      attribute > cudaDevP2PAttrOnlyPartialNativeAtomicSupported) {
    return InvalidValue("no such attribute");
  }
  return Give(value, are_peers != 0 && (attribute == cudaDevP2PAttrAccessSupported ||
                                        attribute == cudaDevP2PAttrNativeAtomicSupported));
}

Status GetProperties(Call& call, void* properties, int ordinal) {
  return FillProperties(call, properties, ordinal, false);
}

Status GetPropertiesIn12(Call& call, void* properties, int ordinal) {
  return FillProperties(call, properties, ordinal, true);
}

}  // namespace devsan::api
