// Video instructions.
#define VIDEO(text) LINE(text, b32, b32, b32, b32)
#define SCALAR_VIDEO(op)                             \
  VIDEO(op ".s32.s32.s32 %0, %1, %2")                \
  VIDEO(op ".s32.u32.s32.sat %0, %1, %2")            \
  VIDEO(op ".u32.s32.u32.sat %0, %1.b1, %2.h1")      \
  VIDEO(op ".u32.u32.u32.add %0, %1, %2, %3")        \
  VIDEO(op ".s32.s32.s32.sat.max %0, %1.h0, %2, %3") \
  VIDEO(op ".s32.s32.s32.sat %0.b2, %1.b3, %2.b0, %3") \
  VIDEO(op ".u32.u32.u32 %0.h1, %1, %2, %3")
#define PACKED_VIDEO(op)                          \
  VIDEO(op "2.u32.u32.u32 %0, %1, %2, %3")        \
  VIDEO(op "2.s32.s32.s32.sat %0, %1, %2, %3")    \
  VIDEO(op "2.s32.s32.u32.add %0.h1, %1.h23, %2.h00, %3") \
  VIDEO(op "4.u32.u32.u32.sat %0, %1, %2, %3")    \
  VIDEO(op "4.u32.u32.u32.add %0, %1, %2, %3")    \
  VIDEO(op "4.s32.s32.s32 %0.b31, %1.b7250, %2.b0123, %3")
SCALAR_VIDEO("vadd") SCALAR_VIDEO("vsub") SCALAR_VIDEO("vabsdiff") SCALAR_VIDEO("vmin") SCALAR_VIDEO("vmax")
PACKED_VIDEO("vadd") PACKED_VIDEO("vsub") PACKED_VIDEO("vabsdiff") PACKED_VIDEO("vmin") PACKED_VIDEO("vmax")
PACKED_VIDEO("vavrg")

#define VIDEO_SHIFT(op)                                             \
  LINE(op ".u32.u32.u32.clamp.add %0, %1, %2, %3", b32, b32, count, b32) \
  LINE(op ".s32.s32.u32.wrap %0, %1, %2", b32, b32, count, none)    \
  LINE(op ".s32.s32.u32.sat.clamp %0, %1.h0, %2", b32, b32, count, none)
VIDEO_SHIFT("vshl") VIDEO_SHIFT("vshr")

VIDEO("vset.s32.u32.lt %0, %1, %2")
VIDEO("vset.u32.u32.ge.add %0, %1.b0, %2.b1, %3")
VIDEO("vset2.s32.s32.gt %0, %1, %2, %3")
VIDEO("vset4.u32.u32.eq %0, %1, %2, %3")
VIDEO("vset4.s32.s32.le.add %0, %1, %2, %3")
