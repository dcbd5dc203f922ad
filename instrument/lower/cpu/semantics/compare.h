// Comparisons and tests of floating-point values.
#pragma once

#include "instrument/lower/cpu/semantics/floats.h"

namespace devsan::semantics {

constexpr bool Holds(Form form, bool less, bool equal, bool greater) {
  if (less) return form.Has(kLt, kLe, kNe, kLtu, kLeu, kNeu, kNum);
  if (equal) return form.Has(kEq, kLe, kGe, kEqu, kLeu, kGeu, kNum);
  if (greater) return form.Has(kGt, kGe, kNe, kGtu, kGeu, kNeu, kNum);
  return form.Has(kEqu, kNeu, kLtu, kLeu, kGtu, kGeu, kNan);
}

constexpr bool Compare(Form form, Type type, Bits a, Bits b) {
  if (IsFloat(type)) {
    const double x = Source(form, type, a);
    const double y = Source(form, type, b);
    return Holds(form, x<y, x == y, x> y);
  }
  const Bits bias = IsSigned(type) ? SignBit(type) : 0;
  return Holds(form, (a ^ bias) < (b ^ bias), a == b, (a ^ bias) > (b ^ bias));
}

constexpr bool Combine(Form form, bool result, Bits predicate) {
  if (form.Has(kAnd)) return result && predicate != 0;
  if (form.Has(kOr)) return result || predicate != 0;
  return form.Has(kXor) ? result != (predicate != 0) : result;
}

extern "C" {

// The second predicate is about the upper half of a pair, or is the complement.
DEVSAN_INSTRUCTION Bits SetPredicate(Form form, Bits a, Bits b, Bits c) {
  const Type type = form.TypeAt(0);
  const Bits holds = ForEachElement(
      type, [&](Type element, Bits x, Bits y) { return Bits{Compare(form, element, x, y)}; }, a, b);
  const bool first = (holds & 1) != 0;
  const bool second = IsPair(type) ? holds >> ElementBits(type) != 0 : !first;
  return Bits{Combine(form, first, c)} | Bits{Combine(form, second, c)} << 1;
}

DEVSAN_INSTRUCTION Bits Set(Form form, Bits a, Bits b, Bits c) {
  const Type result = ElementOf(form.TypeAt(0));
  const Type source = form.TypeAt(1);
  const Bits truth = IsFloat(result) ? Narrow(result, 1, Rounding::kNearestEven) : ~Bits{0};
  const auto element = [&](Type type, Bits x, Bits y) {
    return Combine(form, Compare(form, type, x, y), c) ? truth : 0;
  };
  if (IsPair(source)) return ForEachElement(source, element, a, b);
  return element(source, a, b);
}

DEVSAN_INSTRUCTION Bits TestProperty(Form form, Bits a) {
  const Type type = form.TypeAt(0);
  if (IsNan(type, a)) return Bits{form.Has(kNotANumber)};
  if (Magnitude(type, a) == Infinity(type)) return Bits{form.Has(kInfinite, kNumber)};
  // Zero counts as normal.
  return Bits{form.Has(kFinite, kNumber, FlushSubnormal(type, a) == a ? kNormal : kSubnormal)};
}

}  // extern "C"

}  // namespace devsan::semantics
