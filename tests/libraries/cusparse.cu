// cuSPARSE, against loops over dense matrices.
#include <vector>

#include "tests/harness/case.h"
#include "tests/libraries/any_matrices.h"
#include "tests/libraries/cusparse_basics.h"

// Small whole numbers, with which every type computes exactly.
Number Pick(cudaDataType type) {
  return {rand() % 5 - 2.0, CodecOf(type).is_complex ? rand() % 5 - 2.0 : 0};
}

void Put(char* array, int index, cudaDataType type, Number value) {
  const size_t size = CodecOf(type).size;
  cudaMemcpy(array + index * size, AnyNumber(type, value).bytes, size, cudaMemcpyHostToDevice);
}

// Each case takes all combinations of some of these, and the others by chance.
struct Choices {
  cusparseFormat_t format;
  cusparseOperation_t a_operation;
  bool has_vectors;
  cudaDataType a_type = CUDA_C_32F, b_type = a_type, c_type = b_type, compute_type = c_type;
  int rows = 5, inner = 4, columns = has_vectors ? 1 : 3;  // Of op(A) op(B).
  int a_batch = 1, b_batch = 1;
  cusparseOperation_t b_operation = has_vectors ? kN : cusparseOperation_t(rand() % 3);
};

// A batch of op(A). The places of its entries are the same number in each, and otherwise differ.
struct Sparse {
  using Test = bool (*)(int batch, int row, int column);

  // An entry that `is_read` denies has no value written. `diagonal` takes the place of chance.
  Sparse(const Choices& choices, Test is_stored, Test is_read, double diagonal = 0)
      : rows(choices.rows), columns(choices.inner), values(choices.a_batch * rows * columns) {
    const bool flips = choices.a_operation != kN;
    const bool is_coo = choices.format == CUSPARSE_FORMAT_COO;
    const bool goes_by_rows = (choices.format != CUSPARSE_FORMAT_CSC) != flips;
    const int lines = goes_by_rows ? rows : columns, across = goes_by_rows ? columns : rows;
    const int base = rand() % 2;
    const size_t index_size = rand() % 2 == 0 ? 4 : 8;
    int count = 0;
    for (int at = 0; at < rows * columns; ++at) count += is_stored(0, at / columns, at % columns);
    const int outer_count = is_coo ? count : lines + 1;
    const int last = choices.a_batch - 1;
    char* outer = Allocate((last * (outer_count + 2) + outer_count) * index_size);
    char* inner = Allocate((last * (count + 2) + count) * index_size);
    char* stored =
        Allocate(static_cast<size_t>(last * (count + 2) + count) * CodecOf(choices.a_type).size);
    const auto put_index = [&](char* array, int at, int64_t index) {
      index += base;
      cudaMemcpy(array + at * index_size, &index, index_size, cudaMemcpyHostToDevice);
    };
    for (int batch = 0; batch <= last; ++batch) {
      int used = 0;
      for (int line = 0; line <= lines; ++line) {
        if (!is_coo) put_index(outer, batch * (outer_count + 2) + line, used);
        for (int other = 0; other < across && line < lines; ++other) {
          const int row = goes_by_rows ? line : other, column = goes_by_rows ? other : line;
          if (!is_stored(batch, row, column)) continue;
          const int at = batch * (count + 2) + used++;
          if (is_coo) put_index(outer, at, line);
          put_index(inner, at, other);
          if (!is_read(batch, row, column)) continue;
          const Number value = Pick(choices.a_type) + (row == column ? diagonal : 0);
          Put(stored, at, choices.a_type, choices.a_operation == kH ? std::conj(value) : value);
          At(batch, row, column) = value;
        }
      }
    }
    const int height = flips ? columns : rows, width = flips ? rows : columns;
    const cusparseIndexType_t type = index_size == 4 ? k32 : CUSPARSE_INDEX_64I;
    if (is_coo) {
      cusparseCreateCoo(&descriptor, height, width, count, outer, inner, stored, type,
                        cusparseIndexBase_t(base), choices.a_type);
      if (last > 0) cusparseCooSetStridedBatch(descriptor, last + 1, count + 2);
      return;
    }
    (choices.format == CUSPARSE_FORMAT_CSR ? cusparseCreateCsr : cusparseCreateCsc)(
        &descriptor, height, width, count, outer, inner, stored, type, type,
        cusparseIndexBase_t(base), choices.a_type);
    if (last > 0) cusparseCsrSetStridedBatch(descriptor, last + 1, outer_count + 2, count + 2);
  }

  Number& At(int batch, int row, int column) {
    return values[((batch * rows + row) * columns + column) % values.size()];
  }

  int rows, columns;
  std::vector<Number> values;
  cusparseSpMatDescr_t descriptor = nullptr;
};

// A batch of op(B). It starts unwritten, and its padding stays so.
struct Dense {
  Dense(cudaDataType type, int rows, int columns, int batch, cusparseOperation_t operation,
        bool is_vector)
      : type(type), operation(operation), count(batch) {
    const bool is_by_rows = !is_vector && rand() % 2 == 0;
    const bool flips = operation != kN;
    const int leading = (is_by_rows != flips ? columns : rows) + 2;
    row_step = is_by_rows != flips ? leading : 1;
    column_step = is_by_rows != flips ? 1 : leading;
    batch_step = leading * (is_by_rows != flips ? rows : columns) + 1;
    if (rows * columns > 0) {
      memory = Allocate((Place(batch - 1, rows - 1, columns - 1) + size_t{1}) * CodecOf(type).size);
    }
    if (is_vector) {
      cusparseCreateDnVec(&vector, rows, memory, type);
      return;
    }
    cusparseCreateDnMat(&matrix, flips ? columns : rows, flips ? rows : columns, leading, memory,
                        type, is_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
    cusparseDnMatSetStridedBatch(matrix, batch, batch_step);
  }

  int Place(int batch, int row, int column) const {
    return batch % count * batch_step + row * row_step + column * column_step;
  }
  void Set(int batch, int row, int column, Number value) const {
    Put(memory, Place(batch, row, column), type, operation == kH ? std::conj(value) : value);
  }
  Number At(int batch, int row, int column) const {
    const Codec codec = CodecOf(type);
    AnyNumber number(type, 0);
    cudaMemcpy(number.bytes, memory + ptrdiff_t{codec.size} * Place(batch, row, column), codec.size,
               cudaMemcpyDeviceToHost);
    return operation == kH ? std::conj(codec.read(number.bytes)) : codec.read(number.bytes);
  }

  cudaDataType type;
  cusparseOperation_t operation;
  int count, row_step, column_step, batch_step;
  char* memory = nullptr;
  cusparseDnVecDescr_t vector = nullptr;
  cusparseDnMatDescr_t matrix = nullptr;
};

void ForEach(int batches, int rows, int columns, const std::function<void(int, int, int)>& visit) {
  for (int at = 0; at < batches * rows * columns; ++at) {
    visit(at / (rows * columns), at / columns % rows, at % columns);
  }
}

bool Always(int /*batch*/, int /*row*/, int /*column*/) { return true; }

// Column 2 of op(A) is empty, so row 2 of op(B) is not read. One of its rows is empty too.
bool IsInProduct(int batch, int row, int column) {
  const int turned = (row + batch) % 5;
  return column != 2 && turned != 1 && (turned + column) % 3 != 0;
}

bool Multiplies(const Choices& choices, double real_alpha = 2) {
  const int batches = std::max(choices.a_batch, choices.b_batch);
  const bool is_complex = CodecOf(choices.compute_type).is_complex;
  const Number alpha = real_alpha * Number(1, is_complex ? 0.5 : 0);
  const Number beta = rand() % 2 == 0 ? 0 : Number(-1, is_complex ? 1 : 0);
  Sparse a(choices, IsInProduct, Always);
  const Dense b(choices.b_type, choices.inner, choices.columns, choices.b_batch,
                choices.b_operation, choices.has_vectors);
  const Dense c(choices.c_type, choices.rows, choices.columns, batches, kN, choices.has_vectors);
  ForEach(choices.b_batch, choices.inner, choices.columns, [&](int batch, int row, int column) {
    if (row != 2 && alpha != 0.0) b.Set(batch, row, column, Pick(choices.b_type));
  });
  std::vector<Number> expected;
  ForEach(batches, choices.rows, choices.columns, [&](int batch, int row, int column) {
    const Number old = Pick(choices.c_type);
    if (beta != 0.0) c.Set(batch, row, column, old);
    expected.push_back(beta * old);
    for (int k = 0; k < choices.inner && alpha != 0.0; ++k) {
      if (k != 2) expected.back() += alpha * a.At(batch, row, k) * b.At(batch, k, column);
    }
  });

  cusparseHandle_t handle = NewHandle();
  const cudaDataType type = choices.compute_type;
  AnyNumber on_host[] = {{type, alpha}, {type, beta}};
  char* scalars[] = {on_host[0].bytes, on_host[1].bytes};
  if (rand() % 2 == 0) {
    cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE);
    Put(scalars[0] = Allocate(CodecOf(type).size), 0, type, alpha);
    Put(scalars[1] = Allocate(CodecOf(type).size), 0, type, beta);
  }
  const auto run = [&](auto with_vectors, auto with_matrices, auto last) {
    return (choices.has_vectors
                ? with_vectors(handle, choices.a_operation, scalars[0], a.descriptor, b.vector,
                               scalars[1], c.vector, type, CUSPARSE_SPMV_ALG_DEFAULT, last)
                : with_matrices(handle, choices.a_operation, choices.b_operation, scalars[0],
                                a.descriptor, b.matrix, scalars[1], c.matrix, type,
                                CUSPARSE_SPMM_ALG_DEFAULT, last)) == CUSPARSE_STATUS_SUCCESS;
  };
  size_t size = 0;
  bool is_right = run(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, &size);
  char* buffer = Allocate(size);
  if (rand() % 2 == 0) is_right &= run(cusparseSpMV_preprocess, cusparseSpMM_preprocess, buffer);
  is_right &= run(cusparseSpMV, cusparseSpMM, buffer);
  auto next = expected.begin();
  ForEach(batches, choices.rows, choices.columns,
          [&](int batch, int row, int column) { is_right &= c.At(batch, row, column) == *next++; });
  return is_right && cusparseDestroySpMat(a.descriptor) == 0 && cusparseDestroy(handle) == 0 &&
         cusparseDestroyDnVec(b.vector) == 0 && cusparseDestroyDnMat(b.matrix) == 0;
}

bool InEveryForm(const std::function<bool(Choices)>& holds) {
  for (const cusparseFormat_t format : kFormats) {
    for (const cusparseOperation_t operation : {kN, kT, kH}) {
      if (!holds({format, operation, true}) || !holds({format, operation, false})) return false;
    }
  }
  return true;
}

CASE(products_of_every_form) {
  const auto multiplies = [](const Choices& choices) { return Multiplies(choices); };
  return InEveryForm(multiplies) && InEveryForm(multiplies) && InEveryForm(multiplies);
}

CASE(products_with_alpha_zero) {
  return InEveryForm([](const Choices& choices) { return Multiplies(choices, 0); });
}

CASE(products_with_empty_sizes) {
  return InEveryForm([](const Choices& choices) {
    Choices no_rows = choices, no_inner = choices, no_columns = choices;
    no_rows.rows = no_inner.inner = no_columns.columns = 0;
    return Multiplies(no_rows) && Multiplies(no_inner) &&
           (choices.has_vectors || Multiplies(no_columns));
  });
}

CASE(products_of_batches) {
  return InEveryForm([](const Choices& choices) {
    if (choices.has_vectors || choices.format == CUSPARSE_FORMAT_CSC) return true;
    Choices of_a = choices, of_b = choices, of_both = choices;
    of_a.a_batch = of_b.b_batch = of_both.a_batch = of_both.b_batch = 3;
    return Multiplies(of_a) && Multiplies(of_b) && Multiplies(of_both);
  });
}

CASE(products_of_every_type) {
  const cudaDataType all_types[][4] = {{CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
                                       {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
                                       {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
                                       {CUDA_R_8I, CUDA_R_8I, CUDA_R_32I, CUDA_R_32I},
                                       {CUDA_R_8I, CUDA_R_8I, CUDA_R_32F, CUDA_R_32F},
                                       {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F},
                                       {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_32F},
                                       {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F},
                                       {CUDA_R_32F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
                                       {CUDA_R_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F}};
  for (const auto& [a, b, c, compute] : all_types) {
    if (!Multiplies({CUSPARSE_FORMAT_CSR, kN, true, a, b, c, compute})) return false;
    if (a == b && !Multiplies({CUSPARSE_FORMAT_COO, kT, false, a, b, c, compute})) return false;
  }
  return true;
}

// The other triangle and a unit diagonal are stored, but unwritten.
bool Solves(Choices choices, bool is_lower, bool is_unit) {
  static bool lower, unit;
  lower = is_lower, unit = is_unit;
  const int order = choices.inner = choices.rows;
  Sparse a(
      choices,
      [](int, int row, int column) { return row == column || (row + 2 * column) % 4 != 0; },
      [](int, int row, int column) { return row == column ? !unit : (column < row) == lower; }, 4);
  int fill_mode =
      is_lower == (choices.a_operation == kN) ? CUSPARSE_FILL_MODE_LOWER : CUSPARSE_FILL_MODE_UPPER;
  int diagonal = is_unit ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT;
  cusparseSpMatSetAttribute(a.descriptor, CUSPARSE_SPMAT_FILL_MODE, &fill_mode, sizeof(int));
  cusparseSpMatSetAttribute(a.descriptor, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof(int));
  const cudaDataType type = choices.a_type;
  const Dense b(type, order, choices.columns, 1, choices.b_operation, choices.has_vectors);
  const bool is_in_place = choices.b_operation == kN && rand() % 2 == 0;
  const Dense c = is_in_place ? b : Dense(type, order, choices.columns, 1, kN, choices.has_vectors);
  std::vector<Number> right_side;
  ForEach(1, order, choices.columns, [&](int, int row, int column) {
    b.Set(0, row, column, right_side.emplace_back(Pick(type)));
  });

  cusparseHandle_t handle = NewHandle();
  const AnyNumber alpha(type, 3);
  cusparseSpSVDescr_t for_vector = nullptr;
  cusparseSpSMDescr_t for_matrix = nullptr;
  cusparseSpSV_createDescr(&for_vector);
  cusparseSpSM_createDescr(&for_matrix);
  const auto run = [&](auto with_vectors, auto with_matrices, auto... last) {
    return (choices.has_vectors
                ? with_vectors(handle, choices.a_operation, alpha.bytes, a.descriptor, b.vector,
                               c.vector, type, CUSPARSE_SPSV_ALG_DEFAULT, for_vector, last...)
                : with_matrices(handle, choices.a_operation, choices.b_operation, alpha.bytes,
                                a.descriptor, b.matrix, c.matrix, type, CUSPARSE_SPSM_ALG_DEFAULT,
                                for_matrix, last...)) == CUSPARSE_STATUS_SUCCESS;
  };
  size_t size = 0;
  bool is_right = run(cusparseSpSV_bufferSize, cusparseSpSM_bufferSize, &size) &&
                  run(cusparseSpSV_analysis, cusparseSpSM_analysis, Allocate(size)) &&
                  run(cusparseSpSV_solve, cusparseSpSM_solve);
  ForEach(1, order, choices.columns, [&](int, int row, int column) {
    Number sum = is_unit ? c.At(0, row, column) : 0;
    for (int k = 0; k < order; ++k) sum += a.At(0, row, k) * c.At(0, k, column);
    is_right &= std::abs(sum - 3.0 * right_side[row * choices.columns + column]) < 1e-3;
  });
  return is_right && cusparseSpSV_destroyDescr(for_vector) == 0 &&
         cusparseSpSM_destroyDescr(for_matrix) == 0;
}

CASE(triangular_solves) {
  return InEveryForm([](const Choices& choices) {
    Choices real = {choices.format, choices.a_operation, choices.has_vectors, CUDA_R_64F};
    return Solves(choices, true, false) && Solves(choices, false, true) &&
           Solves(real, true, true) && Solves(real, false, false);
  });
}

// Of a 3 by 3 matrix with 7 entries. Gives the position of the zero pivot, before and after.
struct Ilu {
  template <typename T>
  void Factor(T* values, const int* offsets, const int* columns, int base = 0) {
    cusparseMatDescr_t descriptor = nullptr;
    cusparseCreateMatDescr(&descriptor);
    cusparseSetMatIndexBase(descriptor, cusparseIndexBase_t(base));
    int size = 0;
    const auto run = [&](auto function, auto... last) {
      function(handle, 3, 7, descriptor, values, offsets, columns, info, last...);
    };
    const auto steps = [&](auto measure, auto analyze, auto factor) {
      run(measure, &size);
      char* buffer = Allocate(size);
      run(analyze, CUSPARSE_SOLVE_POLICY_USE_LEVEL, buffer);
      cusparseXcsrilu02_zeroPivot(handle, info, &missing);
      run(factor, CUSPARSE_SOLVE_POLICY_USE_LEVEL, buffer);
    };
    if constexpr (sizeof(T) == sizeof(float)) {
      steps(cusparseScsrilu02_bufferSize, cusparseScsrilu02_analysis, cusparseScsrilu02);
    } else if constexpr (std::is_same_v<T, double>) {
      steps(cusparseDcsrilu02_bufferSize, cusparseDcsrilu02_analysis, cusparseDcsrilu02);
    } else if constexpr (std::is_same_v<T, cuComplex>) {
      steps(cusparseCcsrilu02_bufferSize, cusparseCcsrilu02_analysis, cusparseCcsrilu02);
    } else {
      steps(cusparseZcsrilu02_bufferSize, cusparseZcsrilu02_analysis, cusparseZcsrilu02);
    }
    status = cusparseXcsrilu02_zeroPivot(handle, info, &zero);
    cusparseDestroyMatDescr(descriptor);
  }

  Ilu() { cusparseCreateCsrilu02Info(&info); }
  Ilu(const Ilu&) = delete;
  ~Ilu() { cusparseDestroyCsrilu02Info(info); }

  cusparseHandle_t handle = NewHandle();
  csrilu02Info_t info = nullptr;
  int missing = 9, zero = 9;
  cusparseStatus_t status = CUSPARSE_STATUS_INTERNAL_ERROR;
};

// 2 4 6     2 4 6
// 1 5 .  -> ½ 3 .    where the fill-in is dropped. Times i, only the upper part changes.
// 4 . 7     2 . -5
CASE(incomplete_factorization) {
  const Listed<int> offsets{0, 3, 5, 7}, columns{0, 1, 2, 0, 1, 0, 2};
  static constexpr double kMatrix[] = {2, 4, 6, 1, 5, 4, 7}, kFactors[] = {2, 4, 6, 0.5, 3, 2, -5};
  const auto real = [](int i) { return kMatrix[i]; };
  const auto imaginary = [](int i) { return i % 2 * kMatrix[i / 2]; };
  const auto factors = [](int i) { return kFactors[i]; };
  const auto turned = [](int i) {
    return (i % 2 == 0) == (i / 2 == 3 || i / 2 == 5) ? kFactors[i / 2] : 0;
  };
  const Array<float> s(7, real), c(14, imaginary);
  const Array<double> d(7, real), z(14, imaginary);
  Ilu ilu;
  ilu.Factor<float>(s, offsets, columns);
  ilu.Factor<double>(d, offsets, columns);
  ilu.Factor(reinterpret_cast<cuComplex*>(+c), offsets, columns);
  ilu.Factor(reinterpret_cast<cuDoubleComplex*>(+z), offsets, columns);
  return s.Holds(factors) && d.Holds(factors) && c.Holds(turned) && z.Holds(turned) &&
         ilu.missing == -1 && ilu.zero == -1 && ilu.status == CUSPARSE_STATUS_SUCCESS;
}

CASE(zero_pivots) {
  const Listed<int> offsets{1, 4, 6, 8}, columns{1, 2, 3, 1, 2, 1, 3}, gap{1, 2, 3, 1, 2, 1, 2};
  Ilu numeric, structural, boosted;
  numeric.Factor<float>(Listed<float>{2, 4, 6, 1, 2, 4, 7}, offsets, columns, 1);
  structural.Factor<float>(Listed<float>{2, 4, 6, 1, 5, 4, 7}, offsets, gap, 1);
  double tolerance = 0.1;
  float boost = 8;
  cusparseScsrilu02_numericBoost(boosted.handle, boosted.info, 1, &tolerance, &boost);
  const Listed<float> values{2, 4, 6, 1, 2, 4, 7};
  boosted.Factor<float>(values, offsets, columns, 1);
  return numeric.missing == -1 && numeric.zero == 2 &&
         numeric.status == CUSPARSE_STATUS_ZERO_PIVOT && structural.missing == 3 &&
         boosted.zero == -1 && values.At(4) == 8;
}

// expect some: api-error cause=undefined-call
TWINS(factorization_of_unsorted_columns) {
  const Listed<int> offsets{0, 3, 5, 7}, columns{0, 1, 2, kFixed ? 0 : 1, kFixed ? 1 : 0, 0, 2};
  Ilu ilu;
  ilu.Factor<float>(Listed<float>{2, 4, 6, 1, 5, 4, 7}, offsets, columns);
  return ilu.zero == -1;
}
