// Textures and surfaces, as checked accesses through an abi::TextureDescriptor. Sampling follows
// the appendix "Texture Fetching" of the CUDA programming guide.

#include "runtime/abi/texture.h"

#include <llvm/IR/Intrinsics.h>

#include <array>
#include <cstddef>

#include "instrument/ptx/lift/inline_ptx.h"
#include "instrument/ptx/lift/instructions.h"

namespace devsan::ptx {
namespace {

using llvm::Value;
using Values = llvm::SmallVector<Value*, 4>;
using Layout = abi::TextureDescriptor;
namespace intrinsic = llvm::Intrinsic;

constexpr Type kF32{Type::Kind::kFloat, 32};
constexpr uint32_t kChannels = 4;
constexpr uint32_t kCubeFaces = 6;
constexpr float kWeightSteps = 256;  // Weights have eight bits of fraction.

struct Geometry {
  uint32_t dimensions = 1;
  bool layered = false;
  bool cube = false;
};

// The operand [object, {coordinates}], and the memory that the object describes.
class Image {
 public:
  Image(Emitter& emitter, size_t operand)
      : e_(emitter),
        ir_(emitter.ir()),
        geometry_(emitter.RequireOneOf<Geometry>({{"1d", {1}},
                                                  {"2d", {2}},
                                                  {"3d", {3}},
                                                  {"a1d", {1, true}},
                                                  {"a2d", {2, true}},
                                                  {"cube", {2, false, true}},
                                                  {"acube", {2, true, true}}})) {
    const std::vector<Operand>& parts = e_.At(operand).elements;
    const std::optional<Slot> object = parts.size() == 2 ? e_.Find(parts[0]) : std::nullopt;
    Value* address = ir_.getInt64(0);
    if (object && object->kind == Slot::Kind::kRegister) {
      address = e_.Read(parts[0], kB64);
      coordinates_ = parts[1].elements;
      if (parts[1].kind != Operand::Kind::kVector) coordinates_ = parts[1];
    } else {
      e_.Fail("only texture and surface objects are supported, not references or samplers");
    }
    for (size_t i = 0; i < halves_.size(); ++i) {
      halves_[i] = e_.Load(ir_.CreateAdd(address, ir_.getInt64(i * kHalfSize)),
                           {.space = abi::Space::kConstant}, kHalfSize * 8);
    }
  }

  const Geometry& geometry() const { return geometry_; }

  Value* Get(size_t offset, uint32_t bits) {
    return e_.Field(halves_[offset / kHalfSize], offset % kHalfSize * 8 / bits, bits);
  }
  template <typename Enum>
  Value* Is(size_t offset, Enum value) {
    return ir_.CreateICmpEQ(Get(offset, 8), ir_.getInt8(static_cast<uint8_t>(value)));
  }
  Value* Size(uint32_t axis) { return Get(offsetof(Layout, size) + axis * sizeof(uint32_t), 32); }
  Value* Layers() { return Get(offsetof(Layout, layers), 32); }

  Value* Layer() { return geometry_.layered ? Element(0, kB32) : ir_.getInt32(0); }
  Value* Coordinate(uint32_t axis, Type type) {
    return Element(axis + (geometry_.layered ? 1 : 0), type);
  }

  // The first of `position` is in bytes.
  Value* AddressOf(Value* layer, const Values& position) {
    const auto wide = [&](Value* value) { return ir_.CreateZExt(value, ir_.getInt64Ty()); };
    Value* row = wide(layer);
    for (const uint32_t axis : {2, 1}) {
      row = ir_.CreateMul(row, wide(Size(axis)));
      if (axis < position.size()) row = ir_.CreateAdd(row, wide(position[axis]));
    }
    Value* offset =
        ir_.CreateAdd(ir_.CreateMul(row, Get(offsetof(Layout, pitch), 64)), wide(position[0]));
    return ir_.CreateAdd(Get(offsetof(Layout, data), 64), offset);
  }

  // To the range from 0 to below `count`.
  Value* Clamp(Value* index, Value* count) {
    index =
        ir_.CreateBinaryIntrinsic(intrinsic::smin, index, ir_.CreateSub(count, ir_.getInt32(1)));
    return ir_.CreateBinaryIntrinsic(intrinsic::smax, index, ir_.getInt32(0));
  }

 private:
  static constexpr uint32_t kHalfSize = sizeof(Layout) / 2;

  Value* Element(size_t index, Type type) {
    if (index < coordinates_.size()) return e_.Read(coordinates_[index], type);
    e_.Fail("a coordinate is missing");
    return e_.Read(Operand{}, type);
  }

  Emitter& e_;
  llvm::IRBuilder<>& ir_;
  Geometry geometry_;
  llvm::ArrayRef<Operand> coordinates_;
  std::array<Value*, 2> halves_{};
};

class Sampler {
 public:
  // With `gathers`, the position is that of the four texels that an interpolation would take.
  Sampler(Emitter& emitter, bool gathers) : e_(emitter), ir_(emitter.ir()), image_(emitter, 1) {
    e_.Take("v4");
    const Type result = e_.TakeType();
    const Type coordinate = e_.TakeType();
    if (result.bits != 32 || result.lanes != 1) e_.Fail("its result must have 32-bit channels");
    gives_floats_ = result.IsFloat();
    layer_ = image_.Layer();
    if (coordinate.IsFloat()) {
      Locate(gathers ? ir_.getTrue() : image_.Is(offsetof(Layout, interpolates), true));
    } else {
      for (uint32_t axis = 0; axis < image_.geometry().dimensions; ++axis) {
        first_.push_back(image_.Coordinate(axis, kB32));
      }
    }
    layer_ = image_.Clamp(layer_, image_.Layers());
  }

  Values Sample() {
    if (weights_.empty() || !gives_floats_) return Fetch(first_);
    Values sums;
    for (uint32_t i = 0; i < kChannels; ++i) {
      sums.push_back(e_.frame().NewAlloca(ir_.getFloatTy()));
      ir_.CreateStore(Float(-0.0), sums.back());
    }
    // Without interpolation only the first corner has a weight.
    Value* corners =
        ir_.CreateSelect(interpolates_, ir_.getInt32(1 << first_.size()), ir_.getInt32(1));
    e_.Loop(corners, 1, [&](Value* corner) {
      Values position;
      Value* weight = Float(1);
      for (uint32_t axis = 0; axis < first_.size(); ++axis) {
        Value* second = e_.Field(corner, axis, 1);
        position.push_back(ir_.CreateAdd(first_[axis], ir_.CreateZExt(second, ir_.getInt32Ty())));
        Value* rest = ir_.CreateFSub(Float(1), weights_[axis]);
        weight = ir_.CreateFMul(weight, ir_.CreateSelect(second, weights_[axis], rest));
      }
      e_.If(ir_.CreateFCmpUNE(weight, Float(0)),
            [&] { Accumulate(sums, Fetch(position), weight); });
    });
    for (Value*& sum : sums) sum = ir_.CreateLoad(ir_.getFloatTy(), sum);
    return sums;
  }

  // Counter-clockwise from the lower left.
  Values Gather(uint32_t channel) {
    if (first_.size() != 2) e_.Fail("it needs two dimensions");
    Values results;
    for (const auto& [x, y] : {std::pair(0, 1), {1, 1}, {1, 0}, {0, 0}}) {
      results.push_back(Fetch({ir_.CreateAdd(first_.front(), ir_.getInt32(x)),
                               ir_.CreateAdd(first_.back(), ir_.getInt32(y))})[channel]);
    }
    return results;
  }

 private:
  Value* Float(double value) { return llvm::ConstantFP::get(ir_.getFloatTy(), value); }
  Value* Floor(Value* value) { return ir_.CreateUnaryIntrinsic(intrinsic::floor, value); }

  // A texel with all the weight is copied, so that its bits stay as they are.
  void Accumulate(const Values& sums, const Values& texel, Value* weight) {
    for (const auto& [sum, bits] : llvm::zip(sums, texel)) {
      Value* value = e_.Reinterpret(bits, ir_.getFloatTy());
      Value* blended =
          ir_.CreateFAdd(ir_.CreateLoad(ir_.getFloatTy(), sum), ir_.CreateFMul(weight, value));
      ir_.CreateStore(ir_.CreateSelect(ir_.CreateFCmpOEQ(weight, Float(1)), value, blended), sum);
    }
  }

  // Turns a direction into normalised coordinates on a face, which joins the layer.
  Values ProjectOntoCube() {
    const std::array at = {image_.Coordinate(0, kF32), image_.Coordinate(1, kF32),
                           image_.Coordinate(2, kF32)};
    const auto magnitude = [&](Value* v) { return ir_.CreateUnaryIntrinsic(intrinsic::fabs, v); };
    const auto exceeds = [&](int a, int b) {
      return ir_.CreateFCmpOGT(magnitude(at[a]), magnitude(at[b]));
    };
    Value* x_leads = exceeds(0, 1);
    x_leads = ir_.CreateAnd(x_leads, exceeds(0, 2));
    Value* y_leads = exceeds(1, 2);
    const auto by_axis = [&](const std::array<Value*, 3>& options) {
      return ir_.CreateSelect(x_leads, options[0],
                              ir_.CreateSelect(y_leads, options[1], options[2]));
    };
    Value* major = by_axis(at);
    Value* negative = ir_.CreateFCmpOLT(major, Float(0));
    const auto signed_as_major = [&](Value* v) {
      return ir_.CreateSelect(negative, ir_.CreateFNeg(v), v);
    };
    Value* face = by_axis({ir_.getInt32(0), ir_.getInt32(2), ir_.getInt32(4)});
    face = ir_.CreateAdd(face, ir_.CreateZExt(negative, ir_.getInt32Ty()));
    layer_ = ir_.CreateAdd(ir_.CreateMul(layer_, ir_.getInt32(kCubeFaces)), face);

    Value* down = ir_.CreateFNeg(at[1]);
    Values on_face = {
        by_axis({signed_as_major(ir_.CreateFNeg(at[2])), at[0], signed_as_major(at[0])}),
        by_axis({down, signed_as_major(at[2]), down})};
    for (Value*& value : on_face) {
      value = ir_.CreateFAdd(ir_.CreateFDiv(value, magnitude(major)), Float(1));
      value = ir_.CreateFMul(value, Float(0.5));
    }
    return on_face;
  }

  void Locate(Value* interpolates) {
    interpolates_ = interpolates;
    const Geometry& geometry = image_.geometry();
    Value* normalized =
        geometry.cube ? ir_.getTrue() : image_.Is(offsetof(Layout, normalized_coordinates), true);
    Values coordinates = geometry.cube ? ProjectOntoCube() : Values();
    for (uint32_t axis = 0; axis < geometry.dimensions; ++axis) {
      Value* x = geometry.cube ? coordinates[axis] : image_.Coordinate(axis, kF32);
      Value* size = ir_.CreateUIToFP(image_.Size(axis), ir_.getFloatTy());
      x = ir_.CreateSelect(normalized, ir_.CreateFMul(x, size), x);
      x = ir_.CreateSelect(interpolates, ir_.CreateFSub(x, Float(0.5)), x);
      // So that neighbours have an index too. It also gets rid of NaN.
      constexpr double kFarthest = 1 << 30;
      x = ir_.CreateSelect(ir_.CreateFCmpOGT(x, Float(-kFarthest)), x, Float(-kFarthest));
      x = ir_.CreateSelect(ir_.CreateFCmpOLT(x, Float(kFarthest)), x, Float(kFarthest));
      Value* whole = Floor(x);
      first_.push_back(ir_.CreateFPToSI(whole, ir_.getInt32Ty()));
      Value* steps = ir_.CreateFMul(ir_.CreateFSub(x, whole), Float(kWeightSteps));
      Value* weight = ir_.CreateFDiv(Floor(ir_.CreateFAdd(steps, Float(0.5))), Float(kWeightSteps));
      weights_.push_back(ir_.CreateSelect(interpolates, weight, Float(0)));
    }
  }

  Value* HasEdge(uint32_t axis, abi::EdgeMode mode) {
    return image_.Is(offsetof(Layout, edges) + axis, mode);
  }

  Value* MoveInside(uint32_t axis, Value* index) {
    Value* size = image_.Size(axis);
    Value* mirrors = HasEdge(axis, abi::EdgeMode::kMirror);
    // A bad object reads as zeros, which must not be divided by.
    Value* period = ir_.CreateBinaryIntrinsic(
        intrinsic::smax, ir_.CreateSelect(mirrors, ir_.CreateShl(size, 1), size), ir_.getInt32(1));
    Value* phase = ir_.CreateSRem(index, period);
    phase = ir_.CreateSelect(ir_.CreateIsNeg(phase), ir_.CreateAdd(phase, period), phase);
    Value* repeated = ir_.CreateSelect(ir_.CreateICmpULT(phase, size), phase,
                                       ir_.CreateAdd(period, ir_.CreateNot(phase)));
    Value* repeats = ir_.CreateOr(mirrors, HasEdge(axis, abi::EdgeMode::kWrap));
    return ir_.CreateSelect(repeats, repeated, image_.Clamp(index, size));
  }

  // The bits of each channel.
  Values Fetch(Values position) {
    Value* on_border = ir_.getFalse();
    for (auto [axis, index] : llvm::enumerate(position)) {
      Value* outside = ir_.CreateICmpUGE(index, image_.Size(axis));
      on_border =
          ir_.CreateOr(on_border, ir_.CreateAnd(outside, HasEdge(axis, abi::EdgeMode::kBorder)));
      index = MoveInside(axis, index);
    }
    Value* texel_size = image_.Get(offsetof(Layout, texel_size), 8);
    position[0] = ir_.CreateMul(position[0], ir_.CreateZExt(texel_size, ir_.getInt32Ty()));
    Value* address = image_.AddressOf(layer_, position);

    llvm::Type* widest = ir_.getInt128Ty();
    Value* texel = e_.frame().NewAlloca(widest);
    ir_.CreateStore(ir_.getIntN(128, 0), texel);
    Value* size_to_load = ir_.CreateSelect(on_border, ir_.getInt8(0), texel_size);
    for (const uint32_t size : {1, 2, 4, 8, 16}) {
      e_.If(ir_.CreateICmpEQ(size_to_load, ir_.getInt8(size)), [&] {
        Value* bits = e_.Load(address, {.space = abi::Space::kGlobal}, size * 8);
        ir_.CreateStore(ir_.CreateZExt(bits, widest), texel);
      });
    }
    texel = ir_.CreateLoad(widest, texel);
    Values channels;
    for (uint32_t i = 0; i < kChannels; ++i) {
      Value* border = image_.Get(offsetof(Layout, border) + i * sizeof(uint32_t), 32);
      channels.push_back(ir_.CreateSelect(on_border, border, Channel(texel, i)));
    }
    return channels;
  }

  Value* Channel(Value* texel, uint32_t index) {
    Value* is_signed = image_.Is(offsetof(Layout, kind), abi::ChannelKind::kSigned);
    Value* result = e_.Field(texel, index, 32);
    for (const uint32_t bits : {8, 16}) {
      Value* narrow = e_.Field(texel, index, bits);
      Value* extended = ir_.CreateSExt(narrow, ir_.getInt32Ty());
      Value* value =
          ir_.CreateSelect(is_signed, extended, ir_.CreateZExt(narrow, ir_.getInt32Ty()));
      if (gives_floats_) value = AsFloat(narrow, value, is_signed);
      result = ir_.CreateSelect(image_.Is(offsetof(Layout, channel_size), bits / 8), value, result);
    }
    return result;
  }

  Value* AsFloat(Value* narrow, Value* integer, Value* is_signed) {
    const uint32_t bits = narrow->getType()->getIntegerBitWidth();
    Value* most = ir_.CreateSelect(is_signed, Float((1 << (bits - 1)) - 1), Float((1 << bits) - 1));
    Value* ratio = ir_.CreateFDiv(ir_.CreateSIToFP(integer, ir_.getFloatTy()), most);
    ratio = ir_.CreateSelect(ir_.CreateFCmpOLT(ratio, Float(-1)), Float(-1), ratio);
    Value* normalizes = image_.Is(offsetof(Layout, normalizes_values), true);
    Value* result =
        ir_.CreateSelect(normalizes, e_.Reinterpret(ratio, integer->getType()), integer);
    if (bits != 16) return result;
    Value* half = CallInlinePtx(ir_, "cvt.f32.f16 $0, $1;", {integer->getType()}, {narrow},
                                InlineEffect::kNone)
                      .front();
    return ir_.CreateSelect(image_.Is(offsetof(Layout, kind), abi::ChannelKind::kFloat), half,
                            result);
  }

  Emitter& e_;
  llvm::IRBuilder<>& ir_;
  Image image_;
  bool gives_floats_ = false;
  Value* layer_ = nullptr;
  Value* interpolates_ = nullptr;
  Values first_;    // The texel with the lowest indices.
  Values weights_;  // Of the next texel along each axis. Empty for integer coordinates.
};

// Every texture has one level, so the level of detail and gradients change nothing.
void LiftTexture(Emitter& e) {
  const size_t operands = e.TakeOneOf<size_t>({{"base", 2}, {"level", 3}, {"grad", 4}}).value_or(2);
  if (e.OperandCount() > operands) e.Fail("offsets and depth comparisons are not supported");
  const Values channels = e.opcode() == "tex" ? Sampler(e, false).Sample()
                                              : Sampler(e, true).Gather(e.RequireOneOf<uint32_t>(
                                                    {{"r", 0}, {"g", 1}, {"b", 2}, {"a", 3}}));
  const bool asks_if_resident = e.At(0).kind == Operand::Kind::kPair;
  if (asks_if_resident) e.Write(e.At(0).elements[1], e.ir().getTrue());
  const Operand& results = asks_if_resident ? e.At(0).elements[0] : e.At(0);
  if (results.elements.size() != kChannels) return e.Fail("it must give four channels");
  for (const auto& [result, channel] : llvm::zip(results.elements, channels))
    e.Write(result, channel);
}

// suld.b data, [surface, {x in bytes, y, z}] and sust.b [surface, ...], data
void LiftSurface(Emitter& e) {
  enum class Outside : uint8_t { kTrap, kClamp, kZero };
  llvm::IRBuilder<>& ir = e.ir();
  const bool stores = e.opcode() == "sust";
  e.Take("b");
  IgnoreCacheHints(e);
  const auto outside = e.RequireOneOf<Outside>(
      {{"trap", Outside::kTrap}, {"clamp", Outside::kClamp}, {"zero", Outside::kZero}});
  const uint32_t count = e.TakeOneOf<uint32_t>({{"v2", 2}, {"v4", 4}}).value_or(1);
  const Type type = Type::Bits(e.TakeIntegerType().bits * count);
  Image image(e, stores ? 0 : 1);

  Value* inside = ir.getTrue();
  const auto confine = [&](Value* index, Value* count) {
    Value* clamped = image.Clamp(index, count);
    inside = ir.CreateAnd(inside, ir.CreateICmpEQ(index, clamped));
    return clamped;
  };
  Value* texel_size = ir.CreateZExt(image.Get(offsetof(Layout, texel_size), 8), ir.getInt32Ty());
  Value* starts_in_row =
      ir.CreateSub(ir.CreateMul(image.Size(0), texel_size), ir.getInt32(type.Bytes() - 1));
  Values position;
  for (uint32_t axis = 0; axis < image.geometry().dimensions; ++axis) {
    position.push_back(
        confine(image.Coordinate(axis, kB32), axis == 0 ? starts_in_row : image.Size(axis)));
  }
  Value* layer = confine(image.Layer(), image.Layers());
  if (outside == Outside::kTrap) {  // Send it past the end, where it is reported as an overrun.
    layer = ir.CreateSelect(inside, layer, image.Layers());
    for (Value*& index : position) index = ir.CreateSelect(inside, index, ir.getInt32(0));
  }
  Value* address = image.AddressOf(layer, position);

  const abi::AccessInfo info{.space = abi::Space::kGlobal};
  if (!stores) e.Write(0, ir.getIntN(type.bits, 0));
  e.If(outside == Outside::kZero ? inside : ir.getTrue(), [&] {
    if (stores) {
      e.Store(address, info, e.Read(1, type));
    } else {
      e.Write(0, e.Load(address, info, type.bits));
    }
  });
}

void RefuseQuery(Emitter& e) { e.Fail("queries and reductions on textures are not supported"); }

constexpr auto kForms = std::to_array<Form>({
    {"tex", LiftTexture, Purity::kHasEffects},
    {"tld4", LiftTexture, Purity::kHasEffects},
    {"suld", LiftSurface, Purity::kHasEffects},
    {"sust", LiftSurface, Purity::kHasEffects},
    {"sured", RefuseQuery},
    {"txq", RefuseQuery},
    {"suq", RefuseQuery},
});

}  // namespace

Forms TextureForms() { return kForms; }

}  // namespace devsan::ptx
