// The translator's part for ROCm's image functions, through which HIP's headers reach textures and
// surfaces. instrument/texture has their meaning.
#include <llvm/ADT/StringSwitch.h>

#include "instrument/hip/normalize.h"
#include "instrument/hip/translator.h"
#include "instrument/texture/image.h"
#include "instrument/texture/sampler.h"

namespace devsan::hip {
namespace {

using llvm::Value;
using texture::Geometry;
using texture::Image;
using texture::Position;
using texture::Values;

constexpr uint32_t kBoundaryModeTrap = 1;

std::optional<Geometry> GeometryOf(llvm::StringRef suffix) {
  return llvm::StringSwitch<std::optional<Geometry>>(suffix)
      .Cases({"1D", "1Db"}, Geometry{1})
      .Case("1Da", Geometry{1, true})
      .Case("2D", Geometry{2})
      .Case("2Da", Geometry{2, true})
      .Case("3D", Geometry{3})
      .Case("CM", Geometry{2, false, true})
      .Case("CMa", Geometry{2, true, true})
      .Default(std::nullopt);
}

// The layer follows the coordinates, in their type.
Position PositionOf(const Image& image, llvm::ArrayRef<Value*> vector) {
  llvm::IRBuilderBase& ir = image.ir();
  const bool are_floats = vector.front()->getType()->isFloatTy();
  const uint32_t count = image.geometry().CoordinateCount(are_floats);
  Position position{Values(vector.take_front(count)), ir.getInt32(0)};
  if (!image.geometry().layered) return position;
  position.layer = vector[count];
  if (are_floats) {
    position.layer =
        ir.CreateIntrinsic(ir.getInt32Ty(), llvm::Intrinsic::fptosi_sat, {position.layer});
  }
  return position;
}

// hsa_ext_image_channel_type_t, of a surface.
Value* ChannelTypeOf(Image& image) {
  constexpr uint32_t kSigned8 = 8;
  constexpr uint32_t kUnsigned8 = 11;
  constexpr uint32_t kBelowHalf = 13;
  llvm::IRBuilderBase& ir = image.ir();
  const auto is = [&](abi::ChannelKind kind) {
    return image.Is(offsetof(abi::TextureDescriptor, kind), kind);
  };
  Value* narrowest = ir.CreateSelect(is(abi::ChannelKind::kSigned), ir.getInt32(kSigned8),
                                     ir.getInt32(kUnsigned8));
  narrowest = ir.CreateSelect(is(abi::ChannelKind::kFloat), ir.getInt32(kBelowHalf), narrowest);
  return ir.CreateAdd(narrowest, ir.CreateLShr(image.ChannelSize(), 1));
}

// hsa_ext_image_channel_order_t
Value* ChannelOrderOf(Image& image) {
  constexpr uint32_t kR = 1;
  constexpr uint32_t kRg = 3;
  constexpr uint32_t kRgba = 8;
  llvm::IRBuilderBase& ir = image.ir();
  const auto has = [&](uint32_t channels) {
    Value* size = ir.CreateMul(image.ChannelSize(), ir.getInt32(channels));
    return ir.CreateICmpEQ(image.TexelSize(), size);
  };
  Value* several = ir.CreateSelect(has(2), ir.getInt32(kRg), ir.getInt32(kRgba));
  return ir.CreateSelect(has(1), ir.getInt32(kR), several);
}

// Outside the surface a read gives zeros and a write is dropped, unless the program asked for a
// trap. It gives what was read.
Values AccessSurface(Image& image, Position position, Value* boundary_mode,
                     const Values& to_write) {
  llvm::IRBuilderBase& ir = image.ir();
  position.coordinates[0] = ir.CreateMul(position.coordinates[0], image.TexelSize());
  Value* traps = ir.CreateICmpEQ(boundary_mode, ir.getInt32(kBoundaryModeTrap));
  const auto [address, is_inside] = image.Confine(position, image.TexelSize(), traps);
  Value* happens = ir.CreateOr(is_inside, traps);
  if (to_write.empty()) return image.ReadTexel(address, happens, /*as_floats=*/true);
  image.WriteTexel(address, happens, to_write);
  return {};
}

}  // namespace

// `name` is OPERATION[_lod or _grad]_GEOMETRY. Channels travel as the bits of four floats. The
// first argument is our descriptor, which says how to sample too, so a sampler is passed over.
std::optional<Translator::Parts> Translator::TryCallImage(llvm::StringRef name,
                                                          llvm::CallInst& call) {
  auto [operation, suffix] = name.rsplit('_');
  const std::optional<Geometry> geometry = GeometryOf(suffix);
  if (!geometry) return std::nullopt;
  const auto argument = [&](unsigned index) { return Of(call.getArgOperand(index)); };
  const auto cast = [&](Values values, llvm::Type* type) {
    for (Value*& value : values) value = ir_.CreateBitCast(value, type);
    return values;
  };
  Image image(ir_, argument(0).front(), *geometry);
  if (operation == "channel_data_type") return Parts{ChannelTypeOf(image)};
  if (operation == "channel_order") return Parts{ChannelOrderOf(image)};

  // Every texture has one level, so the level of detail and gradients change nothing.
  const bool has_level = operation.consume_back("_lod");
  operation.consume_back("_grad");
  if (operation == "sample" || (operation == "load" && suffix == "1Db")) {
    const Position position = PositionOf(image, argument(operation == "sample" ? 2 : 1));
    return cast(texture::Sample(image, position, /*gives_floats=*/true), ir_.getFloatTy());
  }
  if (operation.consume_front("gather4") && suffix == "2D") {
    const size_t channel = llvm::StringRef("rgba").find(operation);
    if (channel >= texture::kChannels) return std::nullopt;
    const Position position = PositionOf(image, argument(2));
    return cast(texture::Gather(image, position, /*gives_floats=*/true, channel), ir_.getFloatTy());
  }
  if (operation != "load" && operation != "store") return std::nullopt;

  Position position = PositionOf(image, argument(1));
  unsigned next = 2;
  Value* face = geometry->cube ? argument(next++).front() : nullptr;
  // The headers pass a surface's layer as its level.
  if (Value* level = has_level ? argument(next++).front() : nullptr; level && !geometry->layered) {
    position.layer = level;
  }
  if (face != nullptr) {
    position.layer =
        ir_.CreateAdd(ir_.CreateMul(position.layer, ir_.getInt32(texture::kCubeFaces)), face);
  }
  const std::optional<llvm::OperandBundleUse> mode = call.getOperandBundle(kBoundaryMode);
  const Values to_write = operation == "store" ? cast(argument(next), ir_.getInt32Ty()) : Values();
  return cast(
      AccessSurface(image, position, mode ? One(mode->Inputs.front()) : ir_.getInt32(0), to_write),
      ir_.getFloatTy());
}

}  // namespace devsan::hip
