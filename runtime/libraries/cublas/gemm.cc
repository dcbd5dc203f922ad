// The general matrix product, in all its forms.
#include <cublasXt.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/libraries/cublas/arguments.h"
#include "runtime/libraries/cublas/arrays.h"
#include "runtime/libraries/cublas/rows.h"
#include "runtime/libraries/products/product.h"

namespace devsan::libraries::cublas {
namespace {

using Size = int64_t;
using In = const void*;

// What one call, or one group of a call, says about A, B or C.
struct Given {
  In pointer;
  int type;
  Size leading;
  Size stride = 0;
};

struct Request {
  int transa, transb;
  Size m, n, k;
  In alpha;
  Given a, b;
  In beta;
  Given c;
  int compute_type;
  Size count = 1;
  bool has_arrays = false;
};

struct Group {
  Product product;
  AnyScalar alpha, beta;
};

MatrixArgument ArgumentOf(const char* name, bool is_array, const Given& given, int op, Size rows,
                          Size columns) {
  if (op != CUBLAS_OP_N) std::swap(rows, columns);
  return {name,
          given.pointer,
          {static_cast<cudaDataType>(given.type), rows, columns, given.leading, op != CUBLAS_OP_N,
           op == CUBLAS_OP_C},
          given.stride,
          is_array};
}

Status CheckSizes(const MatrixArgument& matrix) {
  const MatrixForm& form = matrix.form;
  return Matrix::General(matrix.name, {}, form.rows, form.columns, form.leading).Check();
}

Status CheckTypes(const Request& request, const Product& product, cudaDataType& scalar_type) {
  const cudaDataType factors = product.a.form.type;
  const cudaDataType result = product.c.form.type;
  std::optional<cudaDataType> sum = SumTypeOf(request.compute_type);
  // Before CUDA 11, the compute type was a cudaDataType.
  if (request.compute_type < CUBLAS_COMPUTE_16F) {
    sum = RealTypeOf(static_cast<cudaDataType>(request.compute_type));
  }
  if (!sum || factors != product.b.form.type || !HasProduct(*sum, factors, result)) {
    return {Code::kNotSupported, "there is no product of these types with this compute type"};
  }
  if (*sum == CUDA_R_32I && (request.a.leading | request.b.leading) % 4 != 0) {
    return {Code::kNotSupported, "for 8-bit integers, lda and ldb must be multiples of 4"};
  }
  scalar_type = IsComplex(result) ? result : *sum;
  return {};
}

Status AddGroup(const HandleCall& blas, const Request& request, std::vector<Group>& groups) {
  const auto& [transa, transb, m, n, k, alpha, a, b, beta, c, compute_type, count, has_arrays] =
      request;
  Product product{ArgumentOf(has_arrays ? "Aarray" : "A", has_arrays, a, transa, m, k),
                  ArgumentOf(has_arrays ? "Barray" : "B", has_arrays, b, transb, k, n),
                  ArgumentOf(has_arrays ? "Carray" : "C", has_arrays, c, CUBLAS_OP_N, m, n)};
  DEVSAN_TRY(FirstFailure({NeedOp("transa", static_cast<cublasOperation_t>(transa)),
                           NeedOp("transb", static_cast<cublasOperation_t>(transb)),
                           NeedAtLeast("the number of matrices", count, 0), CheckSizes(product.a),
                           CheckSizes(product.b), CheckSizes(product.c)}));
  cudaDataType scalar_type{};
  DEVSAN_TRY(CheckTypes(request, product, scalar_type));
  product.a.is_on_host = product.b.is_on_host = product.c.is_on_host = blas.state().is_xt;
  product.d = product.c;
  product.count = count;
  product.needs_double =
      scalar_type == CUDA_R_64F || scalar_type == CUDA_C_64F || scalar_type == CUDA_R_32I;
  if (product.IsEmpty()) return {};
  DEVSAN_TRY(FirstFailure({NeedNonnull("alpha", alpha), NeedNonnull("beta", beta)}));
  groups.push_back({product, blas.ScalarAt("alpha", {alpha, scalar_type}),
                    blas.ScalarAt("beta", {beta, scalar_type})});
  return {};
}

Status RunGroups(const HandleCall& blas, std::vector<Group> groups) {
  if (groups.empty()) return {};
  return blas.RunInWorkspace([groups = std::move(groups)](Operands& use) -> Body {
    std::vector<Body> bodies;
    for (const auto& [product, alpha, beta] : groups) {
      Body body = PlanProduct(use, product, alpha.Fetch(use), beta.Fetch(use));
      if (body) bodies.push_back(std::move(body));
    }
    return [bodies = std::move(bodies)] {
      for (const Body& body : bodies) body();
    };
  });
}

Status Run(const HandleCall& blas, const Request& request) {
  std::vector<Group> groups;
  DEVSAN_TRY(AddGroup(blas, request, groups));
  return RunGroups(blas, std::move(groups));
}

Status StridedEx(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k, In alpha,
                 In a, int a_type, Size lda, Size stride_a, In b, int b_type, Size ldb,
                 Size stride_b, In beta, In c, int c_type, Size ldc, Size stride_c, Size count,
                 int compute_type, int /*algorithm*/) {
  return Run(blas, {transa,
                    transb,
                    m,
                    n,
                    k,
                    alpha,
                    {a, a_type, lda, stride_a},
                    {b, b_type, ldb, stride_b},
                    beta,
                    {c, c_type, ldc, stride_c},
                    compute_type,
                    count});
}

Status BatchedEx(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k, In alpha,
                 In a, int a_type, Size lda, In b, int b_type, Size ldb, In beta, In c, int c_type,
                 Size ldc, Size count, int compute_type, int /*algorithm*/) {
  return Run(blas, {transa,
                    transb,
                    m,
                    n,
                    k,
                    alpha,
                    {a, a_type, lda},
                    {b, b_type, ldb},
                    beta,
                    {c, c_type, ldc},
                    compute_type,
                    count,
                    true});
}

Status GemmEx(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k, In alpha,
              In a, int a_type, Size lda, In b, int b_type, Size ldb, In beta, In c, int c_type,
              Size ldc, int compute_type, int algorithm) {
  return StridedEx(blas, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                   c, c_type, ldc, 0, 1, compute_type, algorithm);
}

template <bool kIsComplex>
Status GemmExInFloats(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k,
                      In alpha, In a, int a_type, Size lda, In b, int b_type, Size ldb, In beta,
                      In c, int c_type, Size ldc) {
  if (IsComplex(static_cast<cudaDataType>(c_type)) != kIsComplex) {
    return {Code::kNotSupported, "the type of C does not match that of alpha"};
  }
  return GemmEx(blas, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                c_type, ldc, CUBLAS_COMPUTE_32F, 0);
}

// The arrays of sizes and scalars lie on the host, and have an element for each group.
template <typename Int>
Status GroupedEx(const HandleCall& blas, const int* transa, const int* transb, const Int* m,
                 const Int* n, const Int* k, In alpha, const In* a, int a_type, const Int* lda,
                 const In* b, int b_type, const Int* ldb, In beta, const In* c, int c_type,
                 const Int* ldc, Size group_count, const Int* sizes, int compute_type) {
  DEVSAN_TRY(NeedAtLeast("group_count", group_count, 0));
  if (group_count == 0) return {};
  if (blas.HasScalarsOnDevice())
    return {Code::kNotSupported, "the pointer mode must be the host's"};
  for (In array :
       std::initializer_list<In>{transa, transb, m, n, k, alpha, lda, ldb, beta, ldc, sizes}) {
    DEVSAN_TRY(calls::NeedPointer(array));
  }
  const uint64_t scalar_size = SizeOf(SumTypeOf(compute_type).value_or(CUDA_R_32F));
  const auto scalar = [&](In array, Size at) {
    return static_cast<const char*>(array) + at * scalar_size;
  };
  if (IsComplex(static_cast<cudaDataType>(c_type))) return {Code::kNotSupported, "C is complex"};
  std::vector<Group> groups;
  for (Size at = 0, first = 0; at < group_count; first += sizes[at++]) {
    DEVSAN_TRY(AddGroup(blas,
                        {transa[at],
                         transb[at],
                         m[at],
                         n[at],
                         k[at],
                         scalar(alpha, at),
                         {a + first, a_type, lda[at]},
                         {b + first, b_type, ldb[at]},
                         scalar(beta, at),
                         {c + first, c_type, ldc[at]},
                         compute_type,
                         sizes[at],
                         true},
                        groups));
  }
  return RunGroups(blas, std::move(groups));
}

// The forms whose names give the type, which is also their compute type.
template <int kType>
struct OfType {
  static Status Gemm(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k,
                     In alpha, In a, Size lda, In b, Size ldb, In beta, In c, Size ldc) {
    return Strided(blas, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
  }
  static Status Strided(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k,
                        In alpha, In a, Size lda, Size stride_a, In b, Size ldb, Size stride_b,
                        In beta, In c, Size ldc, Size stride_c, Size count) {
    return StridedEx(blas, transa, transb, m, n, k, alpha, a, kType, lda, stride_a, b, kType, ldb,
                     stride_b, beta, c, kType, ldc, stride_c, count, kType, 0);
  }
  static Status Batched(const HandleCall& blas, int transa, int transb, Size m, Size n, Size k,
                        In alpha, In a, Size lda, In b, Size ldb, In beta, In c, Size ldc,
                        Size count) {
    return BatchedEx(blas, transa, transb, m, n, k, alpha, a, kType, lda, b, kType, ldb, beta, c,
                     kType, ldc, count, kType, 0);
  }
  template <typename Int>
  static Status Grouped(const HandleCall& blas, const int* transa, const int* transb, const Int* m,
                        const Int* n, const Int* k, In alpha, const In* a, const Int* lda,
                        const In* b, const Int* ldb, In beta, const In* c, const Int* ldc,
                        Size group_count, const Int* sizes) {
    return GroupedEx(blas, transa, transb, m, n, k, alpha, a, kType, lda, b, kType, ldb, beta, c,
                     kType, ldc, group_count, sizes,
                     kType == CUDA_R_32F ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F);
  }
};

}  // namespace

#define DEVSAN_GEMMS(name, version, type)                           \
  DEVSAN_CUBLAS_CALLS(cublas##name##version, OfType<type>::Gemm)    \
  DEVSAN_CUBLAS_CALLS(cublas##name##Batched, OfType<type>::Batched) \
  DEVSAN_CUBLAS_CALLS(cublas##name##StridedBatched, OfType<type>::Strided)

DEVSAN_GEMMS(Hgemm, , CUDA_R_16F)
DEVSAN_GEMMS(Sgemm, _v2, CUDA_R_32F)
DEVSAN_GEMMS(Dgemm, _v2, CUDA_R_64F)
DEVSAN_GEMMS(Cgemm, _v2, CUDA_C_32F)
DEVSAN_GEMMS(Cgemm3m, , CUDA_C_32F)
DEVSAN_GEMMS(Zgemm, _v2, CUDA_C_64F)
DEVSAN_CUBLAS_CALLS(cublasZgemm3m, OfType<CUDA_C_64F>::Gemm)

DEVSAN_CUBLAS_CALL(cublasXtSgemm, OfType<CUDA_R_32F>::Gemm)
DEVSAN_CUBLAS_CALL(cublasXtDgemm, OfType<CUDA_R_64F>::Gemm)
DEVSAN_CUBLAS_CALL(cublasXtCgemm, OfType<CUDA_C_32F>::Gemm)
DEVSAN_CUBLAS_CALL(cublasXtZgemm, OfType<CUDA_C_64F>::Gemm)

DEVSAN_CUBLAS_CALLS(cublasSgemmEx, GemmExInFloats<false>)
DEVSAN_CUBLAS_CALLS(cublasCgemmEx, GemmExInFloats<true>)
DEVSAN_CUBLAS_CALLS(cublasCgemm3mEx, GemmExInFloats<true>)
DEVSAN_CUBLAS_CALLS(cublasGemmEx, GemmEx)
DEVSAN_CUBLAS_CALLS(cublasGemmBatchedEx, BatchedEx)
DEVSAN_CUBLAS_CALLS(cublasGemmStridedBatchedEx, StridedEx)

DEVSAN_CUBLAS_CALL(cublasSgemmGroupedBatched, OfType<CUDA_R_32F>::Grouped<int>)
DEVSAN_CUBLAS_CALL(cublasSgemmGroupedBatched_64, OfType<CUDA_R_32F>::Grouped<int64_t>)
DEVSAN_CUBLAS_CALL(cublasDgemmGroupedBatched, OfType<CUDA_R_64F>::Grouped<int>)
DEVSAN_CUBLAS_CALL(cublasDgemmGroupedBatched_64, OfType<CUDA_R_64F>::Grouped<int64_t>)
DEVSAN_CUBLAS_CALL(cublasGemmGroupedBatchedEx, GroupedEx<int>)
DEVSAN_CUBLAS_CALL(cublasGemmGroupedBatchedEx_64, GroupedEx<int64_t>)

}  // namespace devsan::libraries::cublas
