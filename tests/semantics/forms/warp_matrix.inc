// Which elements each lane loads for wmma, and whole products. The manual leaves the first open.
#define LAYOUT(use, m, n, k, T, Bits, order)                                                      \
  FORM("wmma.load " #use " " #m "x" #n "x" #k " " #T " " #order, EXACT, b64, none, none, none,    \
       d = (LoadedElement<wmma::fragment<wmma::use, m, n, k, T, wmma::order>, Bits>()))
#define FACTORS(m, n, k, T, Bits)                                                                 \
  LAYOUT(matrix_a, m, n, k, T, Bits, row_major) LAYOUT(matrix_a, m, n, k, T, Bits, col_major)     \
  LAYOUT(matrix_b, m, n, k, T, Bits, row_major) LAYOUT(matrix_b, m, n, k, T, Bits, col_major)
#define SUM_LAYOUT(m, n, k, T, Bits, order)                                                       \
  FORM("wmma.load accumulator " #m "x" #n "x" #k " " #T " " #order, EXACT, b64, none, none, none, \
       d = (LoadedElement<wmma::fragment<wmma::accumulator, m, n, k, T>, Bits>(wmma::order)))
#define SUMS(m, n, k, T, Bits) SUM_LAYOUT(m, n, k, T, Bits, mem_row_major) SUM_LAYOUT(m, n, k, T, Bits, mem_col_major)
#define SHAPE(m, n)                                                                \
  FACTORS(m, n, 16, __half, uint16_t) FACTORS(m, n, 16, __nv_bfloat16, uint16_t)   \
  FACTORS(m, n, 16, signed char, uint8_t) SUMS(m, n, 16, __half, uint16_t)         \
  SUMS(m, n, 16, float, uint32_t) SUMS(m, n, 16, int, uint32_t)
SHAPE(16, 16) SHAPE(32, 8) SHAPE(8, 32)
FACTORS(16, 16, 8, wmma::precision::tf32, uint32_t) SUMS(16, 16, 8, float, uint32_t)
FACTORS(8, 8, 4, double, uint64_t) SUMS(8, 8, 4, double, uint64_t)

#define PRODUCT(m, n, k, T, Sum, D, a_order, b_order, filling, sum_filling)                         \
  FORM("wmma.mma " #m "x" #n "x" #k " " #T " " #Sum " " #a_order " " #b_order, EXACT, D, none, none, none, \
       d = (Product<m, n, k, T, Sum, wmma::a_order, wmma::b_order>(filling, sum_filling)))
#define PRODUCTS(m, n)                                                                      \
  PRODUCT(m, n, 16, __half, float, b32, row_major, col_major, kCoarseHalf, kCoarseFloat)    \
  PRODUCT(m, n, 16, __half, __half, b32, col_major, row_major, kCoarseHalf, kCoarseHalf)    \
  PRODUCT(m, n, 16, __nv_bfloat16, float, b32, row_major, row_major, kCoarseBfloat, kCoarseFloat) \
  PRODUCT(m, n, 16, signed char, int, b32, col_major, col_major, kAny, kAny)
PRODUCTS(16, 16) PRODUCTS(32, 8) PRODUCTS(8, 32)
PRODUCT(16, 16, 8, wmma::precision::tf32, float, b32, row_major, col_major, kCoarseFloat, kCoarseFloat)
PRODUCT(8, 8, 4, double, double, b64, row_major, col_major, kCoarseDouble, kCoarseDouble)
