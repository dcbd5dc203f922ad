// The memory behind a texture or surface object, as checked accesses in marked IR.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/IRBuilder.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/abi/texture.h"

namespace devsan::texture {

using Values = llvm::SmallVector<llvm::Value*, 4>;

inline constexpr uint32_t kChannels = 4;
inline constexpr uint32_t kCubeFaces = 6;

struct Geometry {
  // A cube is sampled in a direction.
  uint32_t CoordinateCount(bool are_floats) const { return cube && are_floats ? 3 : dimensions; }

  uint32_t dimensions = 1;
  bool layered = false;
  bool cube = false;
};

struct Position {
  Values coordinates;            // All i32, or all float.
  llvm::Value* layer = nullptr;  // i32
};

// It builds at the end of an unfinished block, and leaves allocas to be promoted.
class Image {
 public:
  struct Place {
    llvm::Value* address;
    llvm::Value* is_inside;
  };

  // Reads the abi::TextureDescriptor at `object`.
  Image(llvm::IRBuilderBase& ir, llvm::Value* object, Geometry geometry);

  llvm::IRBuilderBase& ir() const { return ir_; }
  const Geometry& geometry() const { return geometry_; }

  // The descriptor's members, by their offsets.
  llvm::Value* Get(size_t offset, uint32_t bits);
  template <typename Enum>
  llvm::Value* Is(size_t offset, Enum value) {
    return ir_.CreateICmpEQ(Get(offset, 8), ir_.getInt8(static_cast<uint8_t>(value)));
  }
  // These are i32.
  llvm::Value* Size(uint32_t axis);
  llvm::Value* Layers();
  llvm::Value* TexelSize();
  llvm::Value* ChannelSize();

  // To the range from 0 to below `count`.
  llvm::Value* Clamp(llvm::Value* index, llvm::Value* count);

  // In these, the first coordinate is in bytes.
  llvm::Value* AddressOf(const Position& position);
  // For a surface's access of `size` bytes. A position outside is clamped, or with `traps` is sent
  // past the end, where it is reported as an overrun.
  Place Confine(Position position, llvm::Value* size, llvm::Value* traps);

  // A channel is an i32. With `as_floats`, halves and normalised integers become a float's bits.
  // Unless `happens`, memory is not touched and a read gives zeros.
  Values ReadTexel(llvm::Value* address, llvm::Value* happens, bool as_floats);
  void WriteTexel(llvm::Value* address, llvm::Value* happens, const Values& channels);

 private:
  void ForTexelSize(llvm::Value* happens, llvm::function_ref<void(uint32_t bits)> access);
  llvm::Value* Channel(llvm::Value* texel, uint32_t index, bool as_float);
  llvm::Value* AsFloat(llvm::Value* narrow, llvm::Value* integer, llvm::Value* is_signed);

  llvm::IRBuilderBase& ir_;
  Geometry geometry_;
  std::array<llvm::Value*, 2> halves_{};  // Of the descriptor.
};

}  // namespace devsan::texture
