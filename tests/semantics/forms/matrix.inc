// Matrix products. Each warp reports one of the result's registers. With the Coarse fillings every
// partial sum is exact; the Fine ones show how the sum is rounded.
#define D1 " {%0}, "
#define D2 " {%0, %1}, "
#define D4 " {%0, %1, %2, %3}, "
#define A1 "{%4}, "
#define A2 "{%4, %5}, "
#define A4 "{%4, %5, %6, %7}, "
#define A8 "{%4, %5, %6, %7, %8, %9, %10, %11}, "
#define B1 "{%12}, "
#define B2 "{%12, %13}, "
#define B4 "{%12, %13, %14, %15}, "
#define FOUR(T, filling, seed)                                              \
  IN(T, Fill(filling, seed)), IN(T, Fill(filling, seed + 1)), IN(T, Fill(filling, seed + 2)), \
      IN(T, Fill(filling, seed + 3))
#define C2 "{%16, %17};"
#define C4 "{%16, %17, %18, %19};"
#define MMA(form, tolerance, T, a_count, b_count, count, a_filling, b_filling, c_filling)            \
  FORM("mma." form " " #a_filling, tolerance, T, b64, b64, b64, UNSIGNED(T) r[4] = {};                \
       asm volatile("mma.sync.aligned.row.col." form D##count A##a_count B##b_count C##count          \
                    : "+" LETTER(T)(r[0]), "+" LETTER(T)(r[1]), "+" LETTER(T)(r[2]), "+" LETTER(T)(r[3]) \
                    : FOUR(T, a_filling, 0), FOUR(T, a_filling, 4), FOUR(T, b_filling, 8),            \
                      FOUR(T, c_filling, 12));                                                        \
       d = OnePerWarp(r, count))
#define REAL(form, T, a_count, b_count, count, A, B, C)                             \
  MMA(form, EXACT, T, a_count, b_count, count, kCoarse##A, kCoarse##B, kCoarse##C)  \
  MMA(form, EXACT, T, a_count, b_count, count, kFine##A, kFine##B, kFine##C)
#define WHOLE(form, a_count, b_count, count) MMA(form, EXACT, s32, a_count, b_count, count, kAny, kAny, kLarge)

REAL("m16n8k8.f32.f16.f16.f32", f32, 2, 1, 4, Half, Half, Float)
REAL("m16n8k16.f32.f16.f16.f32", f32, 4, 2, 4, Half, Half, Float)
REAL("m16n8k8.f16.f16.f16.f16", f16x2, 2, 1, 2, Half, Half, Half)
REAL("m16n8k16.f16.f16.f16.f16", f16x2, 4, 2, 2, Half, Half, Half)
REAL("m16n8k8.f32.bf16.bf16.f32", f32, 2, 1, 4, Bfloat, Bfloat, Float)
REAL("m16n8k16.f32.bf16.bf16.f32", f32, 4, 2, 4, Bfloat, Bfloat, Float)
REAL("m16n8k4.f32.tf32.tf32.f32", f32, 2, 1, 4, Float, Float, Float)
REAL("m16n8k8.f32.tf32.tf32.f32", f32, 4, 2, 4, Float, Float, Float)
REAL("m16n8k32.f32.e4m3.e5m2.f32", f32, 4, 2, 4, E4m3, E5m2, Float)
REAL("m8n8k4.f64.f64.f64.f64", f64, 1, 1, 2, Double, Double, Double)
REAL("m16n8k4.f64.f64.f64.f64", f64, 2, 1, 4, Double, Double, Double)
REAL("m16n8k8.f64.f64.f64.f64", f64, 4, 2, 4, Double, Double, Double)
REAL("m16n8k16.f64.f64.f64.f64", f64, 8, 4, 4, Double, Double, Double)
WHOLE("m8n8k16.s32.s8.u8.s32", 1, 1, 2)
WHOLE("m16n8k16.s32.u8.s8.s32", 2, 1, 4)
WHOLE("m16n8k32.s32.s8.s8.s32", 4, 2, 4)
WHOLE("m16n8k32.satfinite.s32.s8.s8.s32", 4, 2, 4)
WHOLE("m8n8k32.s32.s4.u4.s32", 1, 1, 2)
WHOLE("m16n8k32.s32.u4.s4.s32", 2, 1, 4)
WHOLE("m16n8k64.s32.s4.s4.s32", 4, 2, 4)
WHOLE("m8n8k128.s32.b1.b1.s32.and.popc", 1, 1, 2)
WHOLE("m16n8k128.s32.b1.b1.s32.xor.popc", 2, 1, 4)
WHOLE("m16n8k256.s32.b1.b1.s32.and.popc", 4, 2, 4)
MIXED1("movmatrix.sync.aligned.m8n8.trans.b16", b32, b32)
