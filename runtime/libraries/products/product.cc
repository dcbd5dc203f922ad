#include "runtime/libraries/products/product.h"

#include <algorithm>
#include <complex>
#include <memory>
#include <type_traits>

#include "runtime/libraries/host_blas/host_blas.h"

namespace devsan::libraries {
namespace {

using host_blas::Op;

// One factor as BLAS takes it, which is in place unless it has to be converted.
template <typename T>
struct Factor {
  Factor(const Matrices& matrices, int64_t index) {
    const MatrixForm& form = matrices.form();
    const bool conjugates = form.is_conjugated && host_blas::kIsComplex<T>;
    if (form.is_transposed) op = conjugates ? Op::kAdjoint : Op::kTranspose;
    const bool blas_cannot = conjugates && !form.is_transposed;
    if (form.type == kTypeOf<T> && !blas_cannot) {
      elements = reinterpret_cast<const T*>(matrices.At(index));
      leading = form.leading;
      return;
    }
    converted = std::make_unique_for_overwrite<T[]>(form.rows * form.columns);
    elements = converted.get();
    leading = form.rows;
    for (int64_t column = 0; column < form.columns; ++column) {
      T* const to = &converted[column * leading];
      if (blas_cannot) {
        matrices.LoadColumn(index, column, to);
      } else {
        Load(form.type, matrices.At(index) + column * form.leading * SizeOf(form.type), 1, leading,
             to);
      }
    }
  }

  Op op = Op::kNone;
  const T* elements;
  int64_t leading;
  std::unique_ptr<T[]> converted;
};

bool IsInPlace(const Product& product) {
  const MatrixArgument& c = product.c;
  const MatrixArgument& d = product.d;
  return c.pointer == d.pointer && c.form == d.form && c.stride == d.stride;
}

}  // namespace

std::optional<cudaDataType> SumTypeOf(int compute_type) {
  switch (compute_type) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      return CUDA_R_32F;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
      return CUDA_R_64F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      return CUDA_R_32I;
    default:
      return std::nullopt;
  }
}

bool HasProduct(cudaDataType sum, cudaDataType factors, cudaDataType result) {
  struct Types {
    cudaDataType sum, factors, result;
    bool operator==(const Types&) const = default;
  };
  constexpr Types kAll[] = {
      {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F}, {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
      {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F}, {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
      {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F}, {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
      {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},  {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
      {CUDA_R_32F, CUDA_C_8I, CUDA_C_32F},  {CUDA_R_32F, CUDA_C_32F, CUDA_C_32F},
      {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F}, {CUDA_R_64F, CUDA_C_64F, CUDA_C_64F}};
  return std::ranges::count(kAll, Types{sum, factors, result}) != 0;
}

BoundProduct::BoundProduct(Operands& use, const Product& product, bool reads_factors, bool reads_c)
    : product(product), reads_factors(reads_factors && product.k() != 0), reads_c(reads_c) {
  const int64_t count = product.count;
  // First, so that the results count as written whichever operand is bad.
  const bool updates = reads_c && IsInPlace(product);
  d = {use, updates ? Use::kUpdate : Use::kWrite, product.d, count};
  if (reads_c) c = updates ? d : Matrices(use, Use::kRead, product.c, count);
  if (this->reads_factors) {
    a = {use, Use::kRead, product.a, count};
    b = {use, Use::kRead, product.b, count};
  }
  if (reads_c && !updates) use.KeepApart(product.d.name, product.c.name);
  use.KeepApart(product.d.name, product.a.name);
  use.KeepApart(product.d.name, product.b.name);
  use.KeepBatchApart(product.d.name, count,
                     product.m() * product.n() * SizeOf(product.d.form.type));
}

template <typename T>
void BoundProduct::Gemm(int64_t index, T alpha, T beta, T* to, int64_t leading) const {
  if (!reads_factors) return host_blas::Scale(product.m(), product.n(), beta, to, leading);
  const Factor<T> left(a, index);
  const Factor<T> right(b, index);
  host_blas::Gemm(left.op, right.op, product.m(), product.n(), product.k(), alpha, left.elements,
                  left.leading, right.elements, right.leading, beta, to, leading);
}

template <typename T>
void BoundProduct::Multiply(int64_t index, std::vector<T>& sums) const {
  sums.resize(product.m() * product.n());
  Gemm(index, T(1), T(0), sums.data(), product.m());
}

template <typename T>
void BoundProduct::Compute(T alpha, T beta) const {
  const int64_t m = product.m();
  const bool is_direct =
      d.form().type == kTypeOf<T> && !d.form().is_transposed && (!reads_c || IsInPlace(product));
  std::vector<T> sums;
  std::vector<T> old(is_direct ? 0 : m);
  for (int64_t index = 0; index < product.count; ++index) {
    if (is_direct) {
      Gemm(index, alpha, beta, reinterpret_cast<T*>(d.At(index)), d.form().leading);
      continue;
    }
    Multiply(index, sums);
    for (int64_t column = 0; column < product.n(); ++column) {
      T* const values = &sums[column * m];
      if (reads_c) c.LoadColumn(index, column, old.data());
      for (int64_t row = 0; row < m; ++row) values[row] = alpha * values[row] + beta * old[row];
      d.StoreColumn(index, column, values);
    }
  }
}

template void BoundProduct::Multiply(int64_t, std::vector<float>&) const;
template void BoundProduct::Multiply(int64_t, std::vector<double>&) const;

Body PlanProduct(Operands& use, const Product& product, AnyScalar::Value alpha,
                 AnyScalar::Value beta) {
  const bool adds_nothing = alpha == 0.0 || product.k() == 0;
  if (product.IsEmpty() || (adds_nothing && beta == 1.0 && IsInPlace(product))) return nullptr;
  return [bound = BoundProduct(use, product, alpha != 0.0, beta != 0.0), alpha, beta] {
    const auto compute = [&]<typename T>(T) { bound.Compute(As<T>(alpha), As<T>(beta)); };
    const bool needs_double = bound.product.needs_double;
    if (IsComplex(bound.product.d.form.type)) {
      needs_double ? compute(std::complex<double>()) : compute(std::complex<float>());
    } else {
      needs_double ? compute(double()) : compute(float());
    }
  };
}

}  // namespace devsan::libraries
