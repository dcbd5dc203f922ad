// Whole wmma products. The manual does not say which lane holds which element.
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
