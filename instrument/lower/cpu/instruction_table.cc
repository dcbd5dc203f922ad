#include "instrument/lower/cpu/instruction_table.h"

#include <array>

namespace devsan {
namespace {

using enum Convention;

#define ROUNDINGS "rn rz rm rp"
#define INTEGER_ROUNDINGS "rni rzi rmi rpi"
#define ORDERS "eq ne lt le gt ge"
#define COMPARISONS ORDERS " equ neu ltu leu gtu geu num nan and or xor ftz"
#define HALVES "f16 f16x2 bf16 bf16x2"
#define SCALAR_FLOATS "f16 bf16 f32 f64"
#define FLOATS HALVES " f32 f64"
#define INTEGERS "u8 u16 u32 u64 s8 s16 s32 s64"
#define WIDE_INTEGERS "u16 u32 u64 s16 s32 s64"
#define TWO_WORDS "u32 s32 / u32 s32"
#define THREE_WORDS "u32 s32 / " TWO_WORDS
#define MMA "mma.sync.aligned.row.col"

// clang-format off
constexpr auto kInstructions = std::to_array<InstructionRow>({
    {"add", ROUNDINGS " ftz sat", FLOATS, "a b", "Add"},
    {"sub", ROUNDINGS " ftz sat", FLOATS, "a b", "Subtract"},
    {"mul", ROUNDINGS " ftz sat", FLOATS, "a b", "Multiply"},
    {"fma", ROUNDINGS " ftz sat relu", FLOATS, "a b c", "MultiplyAdd"},
    {"mad", ROUNDINGS " ftz sat", "f32 f64", "a b c", "MultiplyAdd"},
    {"div.approx", "ftz", "f32", "a b", "DivideApproximately"},
    {"div", ROUNDINGS " full ftz", "f32 f64", "a b", "Divide"},
    {"rcp", ROUNDINGS " approx ftz", "f32 f64", "a", "Reciprocal"},
    {"sqrt", ROUNDINGS " approx ftz", "f32 f64", "a", "SquareRoot"},
    {"rsqrt.approx", "ftz", "f32 f64", "a", "ReciprocalSquareRoot"},
    {"sin.approx", "ftz", "f32", "a", "Sine"},
    {"cos.approx", "ftz", "f32", "a", "Cosine"},
    {"ex2.approx", "ftz", HALVES " f32", "a", "PowerOfTwo"},
    {"lg2.approx", "ftz", "f32", "a", "Logarithm"},
    {"tanh.approx", "", HALVES " f32", "a", "Tanh"},
    {"neg", "ftz", FLOATS, "a", "Negate"},
    {"abs", "ftz", FLOATS, "a", "Absolute"},
    {"min", "ftz NaN xorsign abs", FLOATS, "a b", "Minimum"},
    {"max", "ftz NaN xorsign abs", FLOATS, "a b", "Maximum"},

    {"setp", COMPARISONS, HALVES " f32", "a b c?", "SetPredicate"},
    {"set", COMPARISONS, HALVES " f32 u16 u32 s16 s32 / " FLOATS " b16 b32 b64 " WIDE_INTEGERS, "a b c?", "Set"},
    {"testp", "finite infinite number notanumber normal subnormal", "f32 f64", "a", "TestProperty"},

    {"cvt", ROUNDINGS " " INTEGER_ROUNDINGS " ftz sat relu satfinite", SCALAR_FLOATS " / " SCALAR_FLOATS, "a", "ConvertFloat"},
    {"cvt", INTEGER_ROUNDINGS " ftz sat", INTEGERS " / " SCALAR_FLOATS, "a", "ConvertToInteger"},
    {"cvt", ROUNDINGS " ftz sat", SCALAR_FLOATS " / " INTEGERS, "a", "ConvertFromInteger"},
    {"cvt", "rn rz rna relu satfinite", "tf32 / f32", "a", "ConvertFloat"},
    {"cvt", "rn rz relu satfinite", "f16x2 bf16x2 / f32", "a b", "ConvertToPair"},
    {"cvt.rn.satfinite", "relu", "e4m3x2 e5m2x2 / f32", "a b", "ConvertToPair"},
    {"cvt.rn.satfinite", "relu", "e4m3x2 e5m2x2 / f16x2", "a", "ConvertFloat"},
    {"cvt.rn", "relu", "f16x2 / e4m3x2 e5m2x2", "a", "ConvertFloat"},
    {"cvt.pack.sat", "", "u16 s16 / s32", "a b", "SaturateAndPack"},
    {"cvt.pack.sat", "", "u2 u4 u8 s2 s4 s8 / s32 / b32", "a b c", "SaturateAndPack"},

    {"mov", "", "u32 u64", "a", "Move"},
    {"nanosleep", "", "u32", "a", "DoNothing"},
    {"griddepcontrol", "wait launch_dependents", "", "", "DoNothing"},
    {"add", "", "u16x2 s16x2", "a b", "AddPair"},
    {"min", "relu", "u16x2 s16x2", "a b", "MinimumOfPair"},
    {"max", "relu", "u16x2 s16x2", "a b", "MaximumOfPair"},
    {"sad", "", WIDE_INTEGERS, "a b c", "AddDistance"},
    {"dp4a", "", TWO_WORDS, "a b c", "DotProductOfFour"},
    {"dp2a", "lo hi", TWO_WORDS, "a b c", "DotProductOfTwo"},
    {"bfind", "shiftamt", "u32 u64 s32 s64", "a", "FindTopBit"},
    {"fns", "", "b32", "a b c", "FindNthBit"},
    {"bmsk", "clamp wrap", "b32", "a b", "BitMask"},
    {"szext", "clamp wrap", "u32 s32", "a b", "ExtendLowBits"},

    {"vadd", "sat add min max", THREE_WORDS, "a b c?", "VideoAdd", kVideo},
    {"vadd2", "sat add", THREE_WORDS, "a b c", "VideoAdd2", kVideo},
    {"vadd4", "sat add", THREE_WORDS, "a b c", "VideoAdd4", kVideo},
    {"vsub", "sat add min max", THREE_WORDS, "a b c?", "VideoSubtract", kVideo},
    {"vsub2", "sat add", THREE_WORDS, "a b c", "VideoSubtract2", kVideo},
    {"vsub4", "sat add", THREE_WORDS, "a b c", "VideoSubtract4", kVideo},
    {"vabsdiff", "sat add min max", THREE_WORDS, "a b c?", "VideoDistance", kVideo},
    {"vabsdiff2", "sat add", THREE_WORDS, "a b c", "VideoDistance2", kVideo},
    {"vabsdiff4", "sat add", THREE_WORDS, "a b c", "VideoDistance4", kVideo},
    {"vmin", "sat add min max", THREE_WORDS, "a b c?", "VideoMinimum", kVideo},
    {"vmin2", "sat add", THREE_WORDS, "a b c", "VideoMinimum2", kVideo},
    {"vmin4", "sat add", THREE_WORDS, "a b c", "VideoMinimum4", kVideo},
    {"vmax", "sat add min max", THREE_WORDS, "a b c?", "VideoMaximum", kVideo},
    {"vmax2", "sat add", THREE_WORDS, "a b c", "VideoMaximum2", kVideo},
    {"vmax4", "sat add", THREE_WORDS, "a b c", "VideoMaximum4", kVideo},
    {"vavrg2", "sat add", THREE_WORDS, "a b c", "VideoAverage2", kVideo},
    {"vavrg4", "sat add", THREE_WORDS, "a b c", "VideoAverage4", kVideo},
    {"vshl", "sat clamp wrap add min max", TWO_WORDS " / u32", "a b c?", "VideoShiftLeft", kVideo},
    {"vshr", "sat clamp wrap add min max", TWO_WORDS " / u32", "a b c?", "VideoShiftRight", kVideo},
    {"vset", ORDERS " add min max", TWO_WORDS, "a b c?", "VideoSet", kVideo},
    {"vset2", ORDERS " add", TWO_WORDS, "a b c", "VideoSet2", kVideo},
    {"vset4", ORDERS " add", TWO_WORDS, "a b c", "VideoSet4", kVideo},

    {MMA, "", "f16 f32 / f16 / f16 / f16 f32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m16n8k8 m16n8k16"},
    {MMA, "", "f32 / bf16 / bf16 / f32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m16n8k8 m16n8k16"},
    {MMA, "", "f32 / tf32 / tf32 / f32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m16n8k4 m16n8k8"},
    {MMA, "", "f16 f32 / e4m3 e5m2 / e4m3 e5m2 / f16 f32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m16n8k16 m16n8k32"},
    {MMA, "rn", "f64 / f64 / f64 / f64", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m8n8k4 m16n8k4 m16n8k8 m16n8k16"},
    {MMA, "satfinite", "s32 / u8 s8 / u8 s8 / s32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m8n8k16 m16n8k16 m16n8k32"},
    {MMA, "satfinite", "s32 / u4 s4 / u4 s4 / s32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m8n8k32 m16n8k32 m16n8k64"},
    {MMA ".popc", "and xor", "s32 / b1 / b1 / s32", "a b c", "MatrixMultiplyAdd", kMatrixProduct, "m8n8k128 m16n8k128 m16n8k256"},
});
// clang-format on

constexpr auto kRegisters = std::to_array<RegisterRow>({
    {"%tid.*", "ThreadIndex"},
    {"%ntid.*", "BlockSize"},
    {"%ctaid.*", "BlockIndex"},
    {"%nctaid.*", "GridSize"},
    {"%laneid", "LaneIndex"},
    {"%warpid", "WarpIndex"},
    {"%nwarpid", "Constant", 64},
    {"%smid", "Worker"},
    {"%nsmid", "Workers"},
    {"%lanemask_eq", "ThisLane"},
    {"%lanemask_lt", "LanesBelow"},
    {"%lanemask_le", "LanesUpTo"},
    {"%lanemask_ge", "LanesFrom"},
    {"%lanemask_gt", "LanesAbove"},
    {"%envreg1", "GridWorkspace", 1},
    {"%envreg2", "GridWorkspace", 0},
    {"%clock", "Time"},
    {"%clock_hi", "Time", 32},
    {"%clock64", "Time"},
    {"%globaltimer", "Time"},
    {"%globaltimer_lo", "Time"},
    {"%globaltimer_hi", "Time", 32},
});

}  // namespace

std::span<const InstructionRow> InstructionTable() { return kInstructions; }
std::span<const RegisterRow> RegisterTable() { return kRegisters; }

}  // namespace devsan
