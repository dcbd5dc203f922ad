#include "tests/semantics/values.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

namespace semantics {
namespace {

using Random = std::mt19937_64;

constexpr uint64_t LowBits(int count) { return count == 64 ? ~0ULL : (1ULL << count) - 1; }

struct Layout {
  int bits = 0;      // Of one element.
  int fraction = 0;  // Zero for an integer.
  int elements = 1;

  uint64_t Sign() const { return 1ULL << (bits - 1); }
  int Bias() const { return (1 << (bits - fraction - 2)) - 1; }
  uint64_t Infinity() const { return LowBits(bits - 1) & ~LowBits(fraction); }
  uint64_t Magnitude(uint64_t value) const { return value & LowBits(bits - 1); }
  uint64_t Element(uint64_t value, int i) const { return value >> i * bits & LowBits(bits); }

  uint64_t PowerOfTwo(int exponent) const {
    return static_cast<uint64_t>(std::clamp(exponent + Bias(), 0, 2 * Bias())) << fraction;
  }

  double Value(uint64_t value) const {
    const int exponent = static_cast<int>(Magnitude(value) >> fraction);
    const uint64_t significand = (value & LowBits(fraction)) | uint64_t{exponent != 0} << fraction;
    const double magnitude =
        std::ldexp(static_cast<double>(significand), std::max(exponent, 1) - Bias() - fraction);
    return (value & Sign()) != 0 ? -magnitude : magnitude;
  }
};

Layout LayoutOf(Kind kind) {
  switch (kind) {
    case Kind::kInt16:
      return {16};
    case Kind::kNone:
    case Kind::kInt32:
    case Kind::kCount:
    case Kind::kLane:
      return {32};
    case Kind::kInt64:
      return {64};
    case Kind::kHalf:
      return {16, 10};
    case Kind::kHalfPair:
      return {16, 10, 2};
    case Kind::kBfloat:
      return {16, 7};
    case Kind::kBfloatPair:
      return {16, 7, 2};
    case Kind::kFloat:
    case Kind::kAngle:
      return {32, 23};
    case Kind::kDouble:
      return {64, 52};
  }
  std::abort();
}

std::vector<uint64_t> EdgesOf(Kind kind) {
  if (kind == Kind::kNone) return {0};
  if (kind == Kind::kLane) return {0, 1, 15, 16, 31};
  if (kind == Kind::kCount) return {0, 1, 7, 8, 15, 16, 31, 32, 33, 63, 64, 255, 256, LowBits(32)};
  const Layout layout = LayoutOf(kind);
  const uint64_t sign = layout.Sign();
  const uint64_t all = LowBits(layout.bits);
  if (layout.fraction == 0) {
    const uint64_t half = LowBits(layout.bits / 2);
    return {0,        1,    2,        0x7f,    0x80,    0xff, half / 2,   half,      half + 1,
            sign - 1, sign, sign + 1, all / 3, all - 1, all,  all - 0x7f, all - half};
  }
  const uint64_t one = layout.PowerOfTwo(0);
  const uint64_t least_normal = 1ULL << layout.fraction;
  std::vector<uint64_t> edges = {
      0,       1,   least_normal - 1,       least_normal,     layout.PowerOfTwo(-1),
      one - 1, one, one + least_normal / 2, layout.Infinity()};
  if (kind != Kind::kAngle) {
    edges.insert(edges.end(),
                 {layout.PowerOfTwo(31), layout.PowerOfTwo(63), layout.Infinity() - 1});
  }
  for (size_t i = 0, count = edges.size(); i < count; ++i) edges.push_back(edges[i] | sign);
  edges.push_back(sign - 1);  // NaN
  return edges;
}

// Long runs of equal bits make ties and carries common.
uint64_t RandomBits(Random& random, int width) {
  if (random() % 2 == 0) return random() & LowBits(width);
  uint64_t bits = 0;
  for (uint64_t runs = 1 + random() % 4; runs > 0; --runs) {
    bits ^= LowBits(width) >> random() % width;
  }
  return bits;
}

uint64_t RandomElement(Random& random, Kind kind) {
  if (kind == Kind::kNone) return 0;
  if (kind == Kind::kLane) return random() % 32;
  if (kind == Kind::kCount) return random() % 70;
  const Layout layout = LayoutOf(kind);
  const uint64_t bits = RandomBits(random, layout.bits);
  if (layout.fraction == 0) return bits;
  // Exponents near one, and near the limits of integers, of half and fp8, and of float.
  struct Range {
    int least;
    int most;
  };
  constexpr std::array<Range, 8> kRanges = {
      {{-6, 1}, {-3, 3}, {-3, 8}, {-10, 10}, {-26, 17}, {0, 65}, {-151, -120}, {120, 129}}};
  const uint64_t choice = kind == Kind::kAngle ? 0 : random() % (kRanges.size() + 1);
  if (choice == kRanges.size()) return bits;
  const Range range = kRanges[choice];
  const int exponent = range.least + static_cast<int>(random() % (range.most - range.least + 1));
  return (bits & ~layout.Infinity()) | layout.PowerOfTwo(exponent);
}

// Gives a pair a random upper half.
uint64_t Complete(Random& random, Kind kind, uint64_t element) {
  return LayoutOf(kind).elements == 1 ? element : RandomElement(random, kind) << 16 | element;
}

bool ElementsAgree(const Layout& layout, Tolerance tolerance, uint64_t x, uint64_t y) {
  if (x == y) return true;
  if (tolerance.IsExact() || layout.Magnitude(x) > layout.Infinity() ||
      layout.Magnitude(y) > layout.Infinity()) {
    return false;
  }
  const uint64_t ulps = ((x ^ y) & layout.Sign()) != 0 ? layout.Magnitude(x) + layout.Magnitude(y)
                                                       : std::max(x, y) - std::min(x, y);
  return ulps <= tolerance.ulps ||
         std::abs(layout.Value(x) - layout.Value(y)) <= tolerance.absolute;
}

}  // namespace

int BytesOf(Kind kind) { return LayoutOf(kind).bits * LayoutOf(kind).elements / 8; }

std::vector<Sample> SamplesFor(const Form& form) {
  Random random(1);
  const auto [first, second, third] = form.sources;
  const std::vector<uint64_t> third_edges = EdgesOf(third);
  std::vector<Sample> samples;
  for (const uint64_t a : EdgesOf(first)) {
    for (const uint64_t b : EdgesOf(second)) {
      samples.push_back({a, b, third_edges[random() % third_edges.size()]});
    }
  }
  while (samples.size() < kSamples) {
    samples.push_back({RandomElement(random, first), RandomElement(random, second),
                       RandomElement(random, third)});
  }
  for (Sample& x : samples) {
    x = {Complete(random, first, x.a), Complete(random, second, x.b), Complete(random, third, x.c)};
  }
  return samples;
}

uint64_t Canonical(Kind kind, uint64_t bits) {
  const Layout layout = LayoutOf(kind);
  uint64_t canonical = 0;
  for (int i = 0; i < layout.elements; ++i) {
    const uint64_t element = layout.Element(bits, i);
    const bool is_nan = layout.fraction != 0 && layout.Magnitude(element) > layout.Infinity();
    canonical |= (is_nan ? layout.Sign() - 1 : element) << i * layout.bits;
  }
  return canonical;
}

bool Agree(const Form& form, uint64_t expected, uint64_t actual) {
  const Layout layout = LayoutOf(form.result);
  for (int i = 0; i < layout.elements; ++i) {
    if (!ElementsAgree(layout, form.tolerance, layout.Element(Canonical(form.result, expected), i),
                       layout.Element(Canonical(form.result, actual), i))) {
      return false;
    }
  }
  return true;
}

}  // namespace semantics
