// Integer arithmetic, logic and conversions.
EACH_INTEGER(BINARY, "add") EACH_INTEGER(BINARY, "sub")
EACH_INTEGER(BINARY, "mul.lo") EACH_INTEGER(BINARY, "mul.hi")
EACH_INTEGER(TERNARY, "mad.lo") EACH_INTEGER(TERNARY, "mad.hi")
EACH_INTEGER(BINARY, "div") EACH_INTEGER(BINARY, "rem")
EACH_INTEGER(BINARY, "min") EACH_INTEGER(BINARY, "max")
EACH_SIGNED(UNARY, "abs") EACH_SIGNED(UNARY, "neg")
EACH_INTEGER(TERNARY, "sad")
BINARY("add.sat", s32) BINARY("sub.sat", s32) TERNARY("mad.hi.sat", s32)
BINARY("min.relu", s32) BINARY("max.relu", s32)
BINARY("add", s16x2) BINARY("min", s16x2) BINARY("max", u16x2) BINARY("max.relu", s16x2)

#define WIDE(D, T) MIXED2("mul.wide." #T, D, T, T) MIXED3("mad.wide." #T, D, T, T, D)
WIDE(s32, s16) WIDE(u32, u16) WIDE(s64, s32) WIDE(u64, u32)

#define NARROW(T) BINARY("mul24.lo", T) BINARY("mul24.hi", T) TERNARY("mad24.lo", T) TERNARY("mad24.hi", T)
NARROW(s32) NARROW(u32) TERNARY("mad24.hi.sat", s32)

// The result mixes both sums with the last carry.
#define CARRY(first, second, last, T)                                                             \
  PTX(first "; " second "; " last,                                                                \
      "{ .reg ." #T " t, u, v; " first "; " second "; " last "." #T " v, 0, 0; "                  \
      "mad.lo." #T " u, u, 3, t; mad.lo." #T " %0, v, 1000, u; }", EXACT, T, T, T, T)
#define CARRIES(unused, T)                                                          \
  CARRY("add.cc." #T " t, %1, %2", "addc.cc." #T " u, %2, %3", "addc", T)           \
  CARRY("sub.cc." #T " t, %1, %2", "subc.cc." #T " u, %2, %3", "subc", T)           \
  CARRY("mad.lo.cc." #T " t, %1, %2, %3", "madc.hi.cc." #T " u, %1, %2, %3", "addc", T) \
  CARRY("mad.hi.cc." #T " t, %1, %2, %3", "madc.lo.cc." #T " u, %1, %2, %3", "addc", T)
EACH_LONG_INTEGER(CARRIES, "")

EACH_WIDTH(BINARY, "and") EACH_WIDTH(BINARY, "or") EACH_WIDTH(BINARY, "xor")
EACH_WIDTH(UNARY, "not") EACH_WIDTH(UNARY, "cnot")
#define SHIFT(name, T) MIXED2(name "." #T, T, T, count)
EACH_WIDTH(SHIFT, "shl") EACH_INTEGER(SHIFT, "shr")
#define FUNNEL(mode) MIXED3("shf." mode ".b32", b32, b32, b32, count)
FUNNEL("l.wrap") FUNNEL("l.clamp") FUNNEL("r.wrap") FUNNEL("r.clamp")
LINE("lop3.b32 %0, %1, %2, %3, 0xe8", b32, b32, b32, b32)
LINE("lop3.b32 %0, %1, %2, %3, 0x1b", b32, b32, b32, b32)

#define COUNT(name, T) MIXED1(name "." #T, u32, T)
COUNT("popc", b32) COUNT("popc", b64) COUNT("clz", b32) COUNT("clz", b64)
EACH_LONG_INTEGER(COUNT, "bfind") EACH_LONG_INTEGER(COUNT, "bfind.shiftamt")
UNARY("brev", b32) UNARY("brev", b64)
#define EXTRACT(name, T) MIXED3(name "." #T, T, T, count, count)
EACH_LONG_INTEGER(EXTRACT, "bfe")
#define INSERT(T)                                                                                \
  PTX("bfi." #T, "{ .reg ." #T " t; not." #T " t, %1; bfi." #T " %0, %1, t, %2, %3; }", EXACT, T, \
      T, count, count)
INSERT(b32) INSERT(b64)
PTX("fns.b32", "{ .reg .s32 t; sub.s32 t, %3, 12; fns.b32 %0, %1, %2, t; }", EXACT, b32, b32, lane, lane)
MIXED2("bmsk.clamp.b32", b32, count, count) MIXED2("bmsk.wrap.b32", b32, count, count)
SHIFT("szext.clamp", s32) SHIFT("szext.wrap", s32) SHIFT("szext.clamp", u32) SHIFT("szext.wrap", u32)
#define PERMUTE(mode) MIXED3("prmt.b32" mode, b32, b32, b32, b32)
PERMUTE("") PERMUTE(".f4e") PERMUTE(".b4e") PERMUTE(".rc8") PERMUTE(".ecl") PERMUTE(".ecr") PERMUTE(".rc16")
#define DOT(name) TERNARY(name ".u32", u32) TERNARY(name ".u32", s32) TERNARY(name ".s32", u32) TERNARY(name ".s32", s32)
DOT("dp4a") DOT("dp2a.lo") DOT("dp2a.hi")

#define SETP(name, T) PREDICATE("setp." name "." #T " p|q, %1, %2", T, T)
EACH_INTEGER(SETP, "lt") SETP("eq", b32) SETP("ne", b64) SETP("le", s32) SETP("gt", s64) SETP("ge", u32)
SETP("lo", u32) SETP("ls", u32) SETP("hi", u64) SETP("hs", u16)
PREDICATE("setp.lt.and.s32 p|q, %1, %2, r", s32, s32)
PREDICATE("setp.lt.or.s32 p|q, %1, %2, !r", s32, s32)
PREDICATE("setp.lt.xor.s32 p|q, %1, %2, r", s32, s32)
MIXED2("set.lt.u32.s32", u32, s32, s32) MIXED2("set.ge.f32.u64", f32, u64, u64)
MIXED3("slct.b64.s32", b64, b64, b64, s32)

CONVERT("", u8, u32) CONVERT("", s8, s32) CONVERT("", u16, s64) CONVERT("", s32, s8) CONVERT("", u32, u8)
CONVERT("", s32, u16) CONVERT("", u32, s16) CONVERT("", u64, s32) CONVERT("", s64, u32) CONVERT("", u32, u64)
CONVERT(".sat", u8, s32) CONVERT(".sat", s8, s32) CONVERT(".sat", s16, u32) CONVERT(".sat", u16, s64)
CONVERT(".sat", u32, s32) CONVERT(".sat", s32, u32) CONVERT(".sat", s32, s64) CONVERT(".sat", u64, s32)
LINE("cvt.s8.s32 %0, %1", b32, b32, none, none) LINE("cvt.s32.s16 %0, %1", b32, b32, none, none)
BINARY("cvt.pack.sat.u16", s32) BINARY("cvt.pack.sat.s16", s32)
TERNARY("cvt.pack.sat.u8.s32", b32) TERNARY("cvt.pack.sat.s8.s32", b32)
TERNARY("cvt.pack.sat.u4.s32", b32) TERNARY("cvt.pack.sat.s2.s32", b32)
