// The shorthand in which forms/ is written. Operands are described by PTX's names for types.
#pragma once

// For each type: its Kind, and its width.
#define TYPE_none kNone, 32
#define TYPE_count kCount, 32
#define TYPE_lane kLane, 32
#define TYPE_angle kAngle, 32
#define TYPE_b16 kInt16, 16
#define TYPE_b32 kInt32, 32
#define TYPE_b64 kInt64, 64
#define TYPE_u8 TYPE_b16
#define TYPE_s8 TYPE_b16
#define TYPE_u16 TYPE_b16
#define TYPE_s16 TYPE_b16
#define TYPE_u32 TYPE_b32
#define TYPE_s32 TYPE_b32
#define TYPE_u64 TYPE_b64
#define TYPE_s64 TYPE_b64
#define TYPE_u16x2 TYPE_b32
#define TYPE_s16x2 TYPE_b32
#define TYPE_e4m3x2 TYPE_b16
#define TYPE_e5m2x2 TYPE_b16
#define TYPE_f16 kHalf, 16
#define TYPE_f16x2 kHalfPair, 32
#define TYPE_bf16 kBfloat, 16
#define TYPE_bf16x2 kBfloatPair, 32
#define TYPE_f32 kFloat, 32
#define TYPE_tf32 TYPE_f32
#define TYPE_f64 kDouble, 64

#define APPLY(macro, ...) macro(__VA_ARGS__)
#define SPELL(word) SPELL_(word)
#define SPELL_(word) #word
#define KIND(type) APPLY(KIND_, TYPE_##type)
#define KIND_(kind, width) Kind::kind
#define UNSIGNED(type) APPLY(UNSIGNED_, TYPE_##type)
#define UNSIGNED_(kind, width) uint##width##_t
#define LETTER(type) APPLY(LETTER_, TYPE_##type)
#define LETTER_(kind, width) LETTER_##width
#define LETTER_16 "h"
#define LETTER_32 "r"
#define LETTER_64 "l"
#define IN(type, value) LETTER(type)(static_cast<UNSIGNED(type)>(value))

#define EXACT (Tolerance{})
#define ULPS(ulps) (Tolerance{ulps})
#define WITHIN(ulps, absolute) (Tolerance{ulps, absolute})

// In `text`, %0 is the result and %1 to %3 are the sources.
#define PTX(name, text, tolerance, D, A, B, C)          \
  FORM(name, tolerance, D, A, B, C, UNSIGNED(D) result; \
       asm volatile(text : "=" LETTER(D)(result) : IN(A, a), IN(B, b), IN(C, c)); d = result)
#define LINE(text, D, A, B, C) PTX(text, text ";", EXACT, D, A, B, C)

#define APPROXIMATE1(name, tolerance, D, A) PTX(name, name " %0, %1;", tolerance, D, A, none, none)
#define APPROXIMATE2(name, tolerance, D, A, B) \
  PTX(name, name " %0, %1, %2;", tolerance, D, A, B, none)
#define MIXED1(name, D, A) APPROXIMATE1(name, EXACT, D, A)
#define MIXED2(name, D, A, B) APPROXIMATE2(name, EXACT, D, A, B)
#define MIXED3(name, D, A, B, C) PTX(name, name " %0, %1, %2, %3;", EXACT, D, A, B, C)

// `name` lacks the type, which all operands have.
#define UNARY(name, T) MIXED1(name "." #T, T, T)
#define BINARY(name, T) MIXED2(name "." #T, T, T, T)
#define TERNARY(name, T) MIXED3(name "." #T, T, T, T, T)
#define CONVERT(modifiers, D, A) MIXED1("cvt" modifiers "." #D "." #A, D, A)

// `text` sets p, and may set q and read r, which is the third source's lowest bit.
#define PREDICATE(text, A, B)                                                      \
  PTX(text,                                                                        \
      "{ .reg .pred p, q, r; .reg .b32 t; and.b32 t, %3, 1; setp.ne.u32 r, t, 0; " \
      "mov.pred q, r; " text "; selp.u32 %0, 1, 0, p; @q or.b32 %0, %0, 2; }",     \
      EXACT, b32, A, B, lane)

#define EACH_ROUNDING(M, name, rest, ...) \
  M(name ".rn" rest, __VA_ARGS__)         \
  M(name ".rz" rest, __VA_ARGS__) M(name ".rm" rest, __VA_ARGS__) M(name ".rp" rest, __VA_ARGS__)
#define EACH_INTEGER_ROUNDING(M, rest, ...) \
  M(".rni" rest, __VA_ARGS__)               \
  M(".rzi" rest, __VA_ARGS__) M(".rmi" rest, __VA_ARGS__) M(".rpi" rest, __VA_ARGS__)
#define EACH_SIGNED(M, name) M(name, s16) M(name, s32) M(name, s64)
#define EACH_INTEGER(M, name) EACH_SIGNED(M, name) M(name, u16) M(name, u32) M(name, u64)
#define EACH_LONG_INTEGER(M, name) M(name, s32) M(name, s64) M(name, u32) M(name, u64)
#define EACH_WIDTH(M, name) M(name, b16) M(name, b32) M(name, b64)
#define EACH_HALF(M, name) M(name, f16) M(name, f16x2) M(name, bf16) M(name, bf16x2)
