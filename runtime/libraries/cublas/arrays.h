// The vectors and matrices that a call is given, in each of BLAS's storage schemes.
#pragma once

#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/host/status.h"
#include "runtime/libraries/cublas/elements.h"
#include "runtime/streams/trusted.h"

namespace devsan::libraries::cublas {

// An output that is scaled by `beta` is not read if that is zero.
inline Use UseOfOutput(Number beta) { return beta == 0.0 ? Use::kWrite : Use::kUpdate; }

// With a negative increment, the first element is the one that lies last.
struct Vector {
  const char* name;
  Typed data;
  int64_t count;
  int64_t increment = 1;

  Shape shape() const { return Shape::Vector(count, increment); }
  uint64_t ElementCount() const { return count; }
  // Gives the vector as the body reaches it. Load, Store and CopyFrom are for the body.
  Vector Add(Operands& use, Use how, bool is_on_host = false) const;
  // For work on each element by itself, which may be done in place.
  void KeepApart(Operands& use, const Vector& input) const;
  // Lets unwritten elements stay so in a copy or a swap. Both are as the program gave them.
  // Gives what Operands::Carry does.
  bool CarryFrom(Operands& use, const Vector& from, bool is_exchange = false) const;

  void* At(int64_t index) const;
  // At most `most` elements, from `first` on.
  Vector Part(int64_t first, int64_t most) const;
  // Keeps every bit.
  void CopyFrom(const Vector& from) const;

  template <typename T>
  std::vector<T> Load() const {
    std::vector<T> values(count);
    libraries::Load(data.type, At(0), increment, count, values.data());
    return values;
  }
  template <typename T>
  void Store(const T* values) const {
    libraries::Store(data.type, values, count, At(0), increment);
  }
};

// How many elements of a long vector are converted at a time.
constexpr int64_t kPartSize = 1024;

class Matrix {
 public:
  static Matrix General(const char* name, Typed data, int64_t rows, int64_t columns,
                        int64_t leading);
  // One that has those sizes after `op`.
  static Matrix Before(cublasOperation_t op, const char* name, Typed data, int64_t rows,
                       int64_t columns, int64_t leading);
  static Matrix Band(Typed data, int64_t rows, int64_t columns, int64_t below, int64_t above,
                     int64_t leading);
  // Of these, only one half is stored.
  static Matrix Half(const char* name, Typed data, cublasFillMode_t half, int64_t order,
                     int64_t leading);
  static Matrix HalfBand(Typed data, cublasFillMode_t half, int64_t order, int64_t width,
                         int64_t leading);
  static Matrix Packed(Typed data, cublasFillMode_t half, int64_t order);

  // The imaginary parts of its diagonal are then not read, and are written as zero.
  Matrix Hermitian(bool is_hermitian) const;
  // A unit diagonal is not read.
  Matrix Triangular(cublasDiagType_t diagonal) const;

  // Of all arguments above. The functions below need it to have succeeded.
  Status Check() const;

  bool IsEmpty() const { return rows == 0 || columns == 0; }
  bool IsGeneral() const { return layout_ == Layout::kFull && !is_half_; }
  bool LiesAs(const Matrix& other) const {
    return data.pointer == other.data.pointer && leading == other.leading;
  }
  bool IsHalf() const { return is_half_; }
  bool IsUpper() const { return half_ == CUBLAS_FILL_MODE_UPPER; }
  bool IsHermitian() const { return is_hermitian_; }
  bool HasUnitDiagonal() const { return diagonal_ == CUBLAS_DIAG_UNIT; }

  Shape shape() const { return ShapeOf(!HasUnitDiagonal()); }
  // Gives the matrix as the body reaches it.
  Matrix Add(Operands& use, Use how) const;

  // The stored part of a column, and the row at which that begins.
  Vector Column(int64_t column) const;
  int64_t TopOf(int64_t column) const { return RowsOf(column, true).first; }
  // Of a general matrix.
  uint64_t ElementCount() const { return static_cast<uint64_t>(rows) * columns; }
  Vector Row(int64_t row) const;

  // With what the diagonal is taken to hold.
  template <typename T>
  std::vector<T> LoadColumn(int64_t column) const {
    std::vector<T> values = Column(column).Load<T>();
    if (HasUnitDiagonal()) values.insert(IsUpper() ? values.end() : values.begin(), T(1));
    if (is_hermitian_) DropImaginaryPart(IsUpper() ? values.back() : values.front());
    return values;
  }
  // Without padding. Half of a matrix is mirrored.
  template <typename T>
  std::vector<T> LoadAll() const {
    std::vector<T> all(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      int64_t row = TopOf(column);
      for (const T value : LoadColumn<T>(column)) {
        if (is_half_) all[row * rows + column] = Conjugate(value, is_hermitian_);
        all[column * rows + row++] = value;
      }
    }
    return all;
  }
  template <typename T>
  void StoreColumn(int64_t column, std::vector<T>& values) const {
    if (is_hermitian_) DropImaginaryPart(IsUpper() ? values.back() : values.front());
    Column(column).Store(values.data());
  }

  const char* name = "";
  Typed data{};
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t leading = 0;

 private:
  enum class Layout : uint8_t { kFull, kBand, kPacked };

  static void DropImaginaryPart(auto& value) { value = std::real(value); }
  // The first stored row and the end.
  std::pair<int64_t, int64_t> RowsOf(int64_t column, bool with_diagonal) const;
  int64_t OffsetOf(int64_t row, int64_t column) const;
  Shape ShapeOf(bool with_diagonal) const;

  Layout layout_ = Layout::kFull;
  // How many diagonals beside the main one are stored.
  int64_t below_ = INT64_MAX;
  int64_t above_ = INT64_MAX;
  bool is_half_ = false;
  bool is_hermitian_ = false;
  int half_ = CUBLAS_FILL_MODE_FULL;
  int diagonal_ = CUBLAS_DIAG_NON_UNIT;
};

}  // namespace devsan::libraries::cublas
