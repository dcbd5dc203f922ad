// The integer instructions that the lifter has no IR for.
#pragma once

#include "instrument/lower/cpu/semantics/form.h"

namespace devsan::semantics {

inline constexpr Bits kNotFound = 0xffffffff;

constexpr int64_t SignedField(Bits value, int index, int width, Type type) {
  return Extend(value >> index * width, width, IsSigned(type));
}

// A shift count or a width, which .clamp limits to 32 and .wrap takes modulo 32.
constexpr int BitCount(Form form, Bits count) {
  return static_cast<int>(form.Has(kClamp) && count >= 32 ? 32 : count % 32);
}

template <typename Function>
constexpr Bits OnIntegerPair(Form form, Function function, Bits a, Bits b) {
  const auto element = [&](Type type, Bits x, Bits y) {
    const int64_t result = function(SignedField(x, 0, 16, type), SignedField(y, 0, 16, type));
    return form.Has(kRelu) && result < 0 ? 0 : static_cast<Bits>(result);
  };
  return ForEachElement(form.TypeAt(0), element, a, b);
}

constexpr int64_t Sum(int64_t a, int64_t b) { return a + b; }
constexpr int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t Greatest(int64_t a, int64_t b) { return a > b ? a : b; }

extern "C" {

DEVSAN_INSTRUCTION Bits Move(Form /*form*/, Bits a) { return a; }

// Nobody needs to sleep, since polling loops yield, and the launches of a stream never overlap.
DEVSAN_INSTRUCTION Bits DoNothing(Form /*form*/) { return 0; }

DEVSAN_INSTRUCTION Bits AddPair(Form form, Bits a, Bits b) {
  return OnIntegerPair(form, Sum, a, b);
}

DEVSAN_INSTRUCTION Bits MinimumOfPair(Form form, Bits a, Bits b) {
  return OnIntegerPair(form, Least, a, b);
}

DEVSAN_INSTRUCTION Bits MaximumOfPair(Form form, Bits a, Bits b) {
  return OnIntegerPair(form, Greatest, a, b);
}

DEVSAN_INSTRUCTION Bits AddDistance(Form form, Bits a, Bits b, Bits c) {
  const Type type = form.TypeAt(0);
  const Bits bias = Bits{IsSigned(type)} << (ElementBits(type) - 1);
  a ^= bias;
  b ^= bias;
  return c + (a < b ? b - a : a - b);
}

DEVSAN_INSTRUCTION Bits DotProductOfFour(Form form, Bits a, Bits b, Bits c) {
  for (int i = 0; i < 4; ++i) {
    c += SignedField(a, i, 8, form.TypeAt(0)) * SignedField(b, i, 8, form.TypeAt(1));
  }
  return c;
}

DEVSAN_INSTRUCTION Bits DotProductOfTwo(Form form, Bits a, Bits b, Bits c) {
  if (form.Has(kHi)) b >>= 16;
  for (int i = 0; i < 2; ++i) {
    c += SignedField(a, i, 16, form.TypeAt(0)) * SignedField(b, i, 8, form.TypeAt(1));
  }
  return c;
}

DEVSAN_INSTRUCTION Bits FindTopBit(Form form, Bits a) {
  const Type type = form.TypeAt(0);
  const int top = ElementBits(type) - 1;
  if (IsSigned(type) && a >> top != 0) a ^= LowBits(top + 1);
  if (a == 0) return kNotFound;
  const int position = 63 - __builtin_clzll(a);
  return form.Has(kShiftAmount) ? top - position : position;
}

DEVSAN_INSTRUCTION Bits FindNthBit(Form /*form*/, Bits mask, Bits base, Bits offset) {
  const int64_t steps = Extend(offset, 32, true);
  if (steps == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNotFound;
  int64_t remaining = steps < 0 ? -steps : steps;
  for (Bits position = base; position < 32; position += steps < 0 ? -1 : 1) {
    if ((mask >> position & 1) != 0 && --remaining == 0) return position;
  }
  return kNotFound;
}

DEVSAN_INSTRUCTION Bits BitMask(Form form, Bits position, Bits width) {
  return LowBits(BitCount(form, width)) << BitCount(form, position);
}

DEVSAN_INSTRUCTION Bits ExtendLowBits(Form form, Bits a, Bits width) {
  const int count = BitCount(form, width);
  return count == 0 ? 0 : SignedField(a, 0, count, form.TypeAt(0));
}

DEVSAN_INSTRUCTION Bits SaturateAndPack(Form form, Bits a, Bits b, Bits c) {
  const int width = ElementBits(form.TypeAt(0));
  const auto narrow = [&](Bits value) {
    return Saturate(Extend(value, 32, true), width, IsSigned(form.TypeAt(0))) & LowBits(width);
  };
  return (c << width | narrow(a)) << width | narrow(b);
}

}  // extern "C"

}  // namespace devsan::semantics
