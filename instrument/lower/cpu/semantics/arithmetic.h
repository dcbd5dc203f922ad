// Floating-point arithmetic, exact and approximate.
#pragma once

#include "instrument/lower/cpu/semantics/floats.h"

namespace devsan::semantics {

enum class Operation : uint8_t { kSum, kProduct, kFused, kQuotient, kRoot };

inline double Nearest(Operation operation, double a, double b, double c) {
  switch (operation) {
    case Operation::kSum:
      return a + b;
    case Operation::kProduct:
      return a * b;
    case Operation::kFused:
      return __builtin_fma(a, b, c);
    case Operation::kQuotient:
      return a / b;
    case Operation::kRoot:
      return __builtin_elementwise_sqrt(a);
  }
  __builtin_unreachable();
}

// There is nothing wider than f64 to compute in, so the processor does the rounding. This stays
// out of line, so that no other arithmetic moves between the two changes of mode.
[[gnu::noinline]] inline double Directed(Rounding rounding, Operation operation, double a, double b,
                                         double c) {
  constexpr int kRoundingControlShift = 13;  // Its values are those of Rounding.
  const uint32_t saved = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(saved | static_cast<uint32_t>(rounding) << kRoundingControlShift);
  asm volatile("" : "+x"(a), "+x"(b), "+x"(c));
  double result = Nearest(operation, a, b, c);
  asm volatile("" : "+x"(result));
  __builtin_ia32_ldmxcsr(saved);
  return result;
}

// A value that Result() rounds rightly. In narrower types a product is exact, and a quotient or a
// root is never so close to a boundary that double's own rounding reaches it.
inline double Evaluate(Form form, Operation operation, double a, double b = 0, double c = 0) {
  const Rounding rounding = RoundingOf(form);
  if (form.TypeAt(0) == kF64) {
    return rounding == Rounding::kNearestEven ? Nearest(operation, a, b, c)
                                              : Directed(rounding, operation, a, b, c);
  }
  if (operation == Operation::kFused) {
    a *= b;
    b = c;
  } else if (operation != Operation::kSum || rounding == Rounding::kNearestEven) {
    return Nearest(operation, a, b, c);
  }
  // Rounding down makes an exact cancellation -0.
  return rounding == Rounding::kDown ? -SumRoundedToOdd(-a, -b) : SumRoundedToOdd(a, b);
}

template <typename... Sources>
Bits Arithmetic(Form form, Operation operation, Sources... sources) {
  return Compute(
      form, [&](auto... values) { return Evaluate(form, operation, values...); }, sources...);
}

inline Bits Extreme(Form form, bool greatest, Bits first, Bits second) {
  const auto element = [&](Type type, Bits a, Bits b) {
    if (form.Has(kFtz)) {
      a = FlushSubnormal(type, a);
      b = FlushSubnormal(type, b);
    }
    const Bits sign = form.Has(kXorSign) ? (a ^ b) & SignBit(type) : 0;
    if (form.Has(kAbs)) {
      a = Magnitude(type, a);
      b = Magnitude(type, b);
    }
    const bool a_is_nan = IsNan(type, a);
    const bool b_is_nan = IsNan(type, b);
    if (form.Has(kKeepNan) ? a_is_nan || b_is_nan : a_is_nan && b_is_nan) return CanonicalNan(type);
    // As signed integers, with -0 below +0.
    const auto rank = [&](Bits bits) {
      const auto magnitude = static_cast<int64_t>(Magnitude(type, bits));
      return (bits & SignBit(type)) != 0 ? ~magnitude : magnitude;
    };
    return sign | (a_is_nan || (!b_is_nan && (rank(a) < rank(b)) == greatest) ? b : a);
  };
  return ForEachElement(form.TypeAt(0), element, first, second);
}

// rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 see and give only the upper word.
template <typename Function>
Bits Approximate(Form form, Function function, Bits a) {
  if (form.TypeAt(0) != kF64 || !form.Has(kFtz)) return Compute(form, function, a);
  constexpr Bits kUpperWord = ~LowBits(32);
  const Bits result = Compute(form, function, a & kUpperWord);
  return (IsNan(kF64, result) ? CanonicalNan(kF64) : result) & kUpperWord;
}

template <float (*kFunction)(float)>
Bits FromCLibrary(Form form, Bits a) {
  return Compute(form, [](double x) -> double { return kFunction(static_cast<float>(x)); }, a);
}

extern "C" {

// Without errno, which no kernel can read, these are pure.
[[gnu::const]] float sinf(float) noexcept;
[[gnu::const]] float cosf(float) noexcept;
[[gnu::const]] float exp2f(float) noexcept;
[[gnu::const]] float log2f(float) noexcept;
[[gnu::const]] float tanhf(float) noexcept;

DEVSAN_INSTRUCTION Bits Add(Form form, Bits a, Bits b) {
  return Arithmetic(form, Operation::kSum, a, b);
}

DEVSAN_INSTRUCTION Bits Subtract(Form form, Bits a, Bits b) {
  return Compute(
      form, [&](double x, double y) { return Evaluate(form, Operation::kSum, x, -y); }, a, b);
}

DEVSAN_INSTRUCTION Bits Multiply(Form form, Bits a, Bits b) {
  return Arithmetic(form, Operation::kProduct, a, b);
}

DEVSAN_INSTRUCTION Bits MultiplyAdd(Form form, Bits a, Bits b, Bits c) {
  return Arithmetic(form, Operation::kFused, a, b, c);
}

DEVSAN_INSTRUCTION Bits Divide(Form form, Bits a, Bits b) {
  return Arithmetic(form, Operation::kQuotient, a, b);
}

// The hardware multiplies by a reciprocal, which is zero where it would be subnormal.
DEVSAN_INSTRUCTION Bits DivideApproximately(Form form, Bits a, Bits b) {
  const auto divide = [](double x, double y) {
    return __builtin_fabs(y) > 0x1p126 ? x * __builtin_copysign(0.0, y) : x / y;
  };
  return Compute(form, divide, a, b);
}

DEVSAN_INSTRUCTION Bits Reciprocal(Form form, Bits a) {
  return Approximate(form, [&](double x) { return Evaluate(form, Operation::kQuotient, 1, x); }, a);
}

DEVSAN_INSTRUCTION Bits SquareRoot(Form form, Bits a) {
  return Arithmetic(form, Operation::kRoot, a);
}

DEVSAN_INSTRUCTION Bits ReciprocalSquareRoot(Form form, Bits a) {
  return Approximate(form, [](double x) { return 1 / __builtin_elementwise_sqrt(x); }, a);
}

DEVSAN_INSTRUCTION Bits Sine(Form form, Bits a) { return FromCLibrary<sinf>(form, a); }
DEVSAN_INSTRUCTION Bits Cosine(Form form, Bits a) { return FromCLibrary<cosf>(form, a); }
DEVSAN_INSTRUCTION Bits PowerOfTwo(Form form, Bits a) { return FromCLibrary<exp2f>(form, a); }
DEVSAN_INSTRUCTION Bits Logarithm(Form form, Bits a) { return FromCLibrary<log2f>(form, a); }
DEVSAN_INSTRUCTION Bits Tanh(Form form, Bits a) { return FromCLibrary<tanhf>(form, a); }

DEVSAN_INSTRUCTION Bits Negate(Form form, Bits a) {
  return Compute(form, [](double x) { return -x; }, a);
}

DEVSAN_INSTRUCTION Bits Absolute(Form form, Bits a) {
  return Compute(form, [](double x) { return __builtin_fabs(x); }, a);
}

DEVSAN_INSTRUCTION Bits Minimum(Form form, Bits a, Bits b) { return Extreme(form, false, a, b); }
DEVSAN_INSTRUCTION Bits Maximum(Form form, Bits a, Bits b) { return Extreme(form, true, a, b); }

}  // extern "C"

}  // namespace devsan::semantics
