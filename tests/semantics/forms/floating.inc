// f32 and f64 arithmetic.
#define ROUNDED(M, name) \
  EACH_ROUNDING(M, name, "", f32) EACH_ROUNDING(M, name, ".ftz", f32) EACH_ROUNDING(M, name, "", f64)
ROUNDED(BINARY, "add") ROUNDED(BINARY, "sub") ROUNDED(BINARY, "mul") ROUNDED(TERNARY, "fma")
ROUNDED(BINARY, "div") ROUNDED(UNARY, "rcp") ROUNDED(UNARY, "sqrt")
BINARY("add.sat", f32) BINARY("sub.ftz.sat", f32) BINARY("mul.rz.sat", f32) TERNARY("fma.rn.sat", f32)
TERNARY("mad.rn", f32) TERNARY("mad.rm", f64)

#define SIGNS(M, name) M(name, f32) M(name ".ftz", f32) M(name, f64)
SIGNS(UNARY, "neg") SIGNS(UNARY, "abs") SIGNS(BINARY, "min") SIGNS(BINARY, "max")
BINARY("min.NaN", f32) BINARY("max.NaN", f32) BINARY("min.xorsign.abs", f32) BINARY("max.ftz.NaN.xorsign.abs", f32)
BINARY("copysign", f32) BINARY("copysign", f64)

#define COMPARE(name, T) PREDICATE("setp." name "." #T " p|q, %1, %2", T, T)
COMPARE("eq", f32) COMPARE("ne", f32) COMPARE("lt", f32) COMPARE("le", f32) COMPARE("gt", f32) COMPARE("ge", f32)
COMPARE("equ", f32) COMPARE("neu", f32) COMPARE("ltu", f32) COMPARE("leu", f32) COMPARE("gtu", f32)
COMPARE("geu", f32) COMPARE("num", f32) COMPARE("nan", f32) COMPARE("eq.ftz", f32) COMPARE("ltu.ftz", f32)
COMPARE("lt", f64) COMPARE("neu", f64)
PREDICATE("setp.gt.or.ftz.f32 p|q, %1, %2, !r", f32, f32)
MIXED2("set.lt.u32.f32", u32, f32, f32) MIXED2("set.geu.ftz.f32.f32", f32, f32, f32) MIXED2("set.ne.s32.f64", s32, f64, f64)
MIXED3("slct.b32.f32", b32, b32, b32, f32) MIXED3("slct.ftz.b32.f32", b32, b32, b32, f32)
#define TEST(name) PREDICATE("testp." name ".f32 p, %1", f32, none) PREDICATE("testp." name ".f64 p, %1", f64, none)
TEST("finite") TEST("infinite") TEST("number") TEST("notanumber") TEST("normal") TEST("subnormal")

// The tolerances are the manual's. With .ftz, a result at the least normal value may be flushed.
#define ESTIMATE(name, ulps, absolute, A)                           \
  APPROXIMATE1(name ".approx.f32", WITHIN(ulps, absolute), f32, A)  \
  APPROXIMATE1(name ".approx.ftz.f32", WITHIN(ulps, absolute + 0x1p-126), f32, A)
ESTIMATE("rcp", 1, 0, f32) ESTIMATE("sqrt", 2, 0, f32) ESTIMATE("rsqrt", 2, 0, f32) ESTIMATE("ex2", 2, 0, f32)
ESTIMATE("lg2", 4, 0x1p-22, f32) ESTIMATE("sin", 0, 0x1p-20, angle) ESTIMATE("cos", 0, 0x1p-20, angle)
APPROXIMATE1("tanh.approx.f32", ULPS(1 << 13), f32, f32)
APPROXIMATE2("div.approx.f32", ULPS(2), f32, f32, f32)
APPROXIMATE2("div.approx.ftz.f32", WITHIN(2, 0x1p-126), f32, f32, f32)
APPROXIMATE2("div.full.f32", ULPS(2), f32, f32, f32)
APPROXIMATE2("div.full.ftz.f32", WITHIN(2, 0x1p-126), f32, f32, f32)
APPROXIMATE1("rsqrt.approx.f64", ULPS(2), f64, f64)
APPROXIMATE1("rcp.approx.ftz.f64", WITHIN(1ULL << 32, 0x1p-1022), f64, f64)
APPROXIMATE1("rsqrt.approx.ftz.f64", ULPS(1ULL << 32), f64, f64)
