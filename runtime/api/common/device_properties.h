// What a device says about itself, by CUDA's numbers for attributes, which the other APIs translate
// to.
#pragma once

#include <array>
#include <optional>

#include "runtime/api/common/entry_point.h"

namespace devsan::api {

inline constexpr size_t kPropertiesSizeIn12 = 1032;

int AttributeOf(const Device& device, int attribute);
Status GetAttribute(Call& call, int* value, int attribute, int ordinal);
Status GetComputeCapability(Call& call, int* major, int* minor, int ordinal);
Status GetPciBusId(Call& call, char* text, int size, int ordinal);
// The domain, the bus and the device, from [domain:]bus:device[.function].
using PciAddress = std::array<int, 3>;
std::optional<PciAddress> ParsePciBusId(const char* text);
Status FindByPciBusId(Call& call, int* ordinal, const char* text);
Status GetUuid(Call& call, std::array<char, 16>* uuid, int ordinal);
Status GetPeerAttribute(Call& call, int* value, int attribute, int device, int peer);
// cudaDeviceProp, as CUDA 13 and 12 have it.
Status GetProperties(Call& call, void* properties, int ordinal);
Status GetPropertiesIn12(Call& call, void* properties, int ordinal);

}  // namespace devsan::api
