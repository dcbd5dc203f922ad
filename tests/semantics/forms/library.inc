// Functions of libdevice. Most refine an approximate instruction, so two devices may each be off
// by the error that CUDA's programming guide gives.
#define VALUE_f32 AsFloat
#define VALUE_f64 AsDouble
#define CALL1(name, ulps, T) FORM(#name, ULPS(2 * ulps), T, T, none, none, d = BitsOf(name(VALUE_##T(a))))
#define CALL2(name, ulps, T) \
  FORM(#name, ULPS(2 * ulps), T, T, T, none, d = BitsOf(name(VALUE_##T(a), VALUE_##T(b))))
#define FUNCTION(CALL, name, float_ulps, double_ulps) CALL(name##f, float_ulps, f32) CALL(name, double_ulps, f64)
FUNCTION(CALL1, sin, 2, 2) FUNCTION(CALL1, cos, 2, 2) FUNCTION(CALL1, tan, 4, 2) FUNCTION(CALL1, sinpi, 1, 2)
FUNCTION(CALL1, asin, 2, 2) FUNCTION(CALL1, acos, 2, 2) FUNCTION(CALL1, atan, 2, 2) FUNCTION(CALL2, atan2, 3, 2)
FUNCTION(CALL1, sinh, 3, 2) FUNCTION(CALL1, cosh, 2, 1) FUNCTION(CALL1, tanh, 2, 1)
FUNCTION(CALL1, exp, 2, 1) FUNCTION(CALL1, exp2, 2, 1) FUNCTION(CALL1, exp10, 2, 1) FUNCTION(CALL1, expm1, 1, 1)
FUNCTION(CALL1, log, 1, 1) FUNCTION(CALL1, log2, 1, 1) FUNCTION(CALL1, log10, 2, 1) FUNCTION(CALL1, log1p, 1, 1)
FUNCTION(CALL2, pow, 4, 2) FUNCTION(CALL1, rsqrt, 2, 1) FUNCTION(CALL1, cbrt, 1, 1) FUNCTION(CALL2, hypot, 3, 2)
FUNCTION(CALL1, erf, 2, 2) FUNCTION(CALL1, erfc, 4, 5) FUNCTION(CALL1, normcdfinv, 5, 8)
FUNCTION(CALL2, fmod, 0, 0) FUNCTION(CALL2, remainder, 0, 0) FUNCTION(CALL1, round, 0, 0)
FUNCTION(CALL1, logb, 0, 0) FUNCTION(CALL2, nextafter, 0, 0) FUNCTION(CALL2, fdim, 0, 0)
FORM("ldexpf", EXACT, f32, f32, count, none, d = BitsOf(ldexpf(AsFloat(a), static_cast<int>(b % 300) - 30)))
FORM("llround", EXACT, s64, f64, none, none, d = llround(AsDouble(a)))
