// Which elements each lane loads. The elements are numbered in memory order.
#define LOAD_MATRIX(form, count, registers)                                                       \
  FORM("ldmatrix." form, EXACT, b32, none, none, none, uint32_t r[4] = {};                        \
       asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16" registers "[%4];"            \
                    : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3])                              \
                    : "l"(InOwnSpace(Numbered<uint16_t>() + threadIdx.x % 32 * 16))               \
                    : "memory");                                                                  \
       d = OnePerWarp(r, count))
LOAD_MATRIX("x1", 1, D1) LOAD_MATRIX("x2", 2, D2) LOAD_MATRIX("x4", 4, D4)
LOAD_MATRIX("x1.trans", 1, D1) LOAD_MATRIX("x4.trans", 4, D4)
