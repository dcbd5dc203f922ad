// What devsan finds in calls of cuSPARSE, and what its descriptors and statuses say.
#include "tests/harness/case.h"
#include "tests/libraries/cusparse_basics.h"
#include "tests/libraries/statuses.h"

// y = A x, where A is 2 by 3 with three ones.
struct Small {
  Small(int* offsets, int* columns, float* x_values, float* y_values,
        cusparseIndexBase_t base = kFromZero) {
    cusparseCreateCsr(&a, 2, 3, 3, offsets, columns, values, k32, k32, base, CUDA_R_32F);
    cusparseCreateDnVec(&x, 3, x_values, CUDA_R_32F);
    cusparseCreateDnVec(&y, 2, y_values, CUDA_R_32F);
  }

  cusparseStatus_t Multiply(cusparseHandle_t handle = NewHandle(), float beta = 0,
                            void* buffer = nullptr) const {
    const float alpha = 1;
    size_t size = 0;
    cusparseSpMV_bufferSize(handle, kN, &alpha, a, x, &beta, y, CUDA_R_32F,
                            CUSPARSE_SPMV_ALG_DEFAULT, &size);
    if (buffer == nullptr) buffer = Allocate(size);
    return cusparseSpMV(handle, kN, &alpha, a, x, &beta, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT,
                        buffer);
  }

  Array<float> values{3, All(1)};
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t x = nullptr, y = nullptr;
};

bool GivesTwoAndOne(int* offsets, int* columns, cusparseIndexBase_t base = kFromZero) {
  const Array<float> x(3, All(1)), y(2);
  Small(offsets, columns, x, y, base).Multiply();
  return y.At(0) == 2 && y.At(1) == 1;
}

// expect: api-error cause=undefined-call
TWINS(column_outside_the_matrix) {
  return GivesTwoAndOne(Listed<int>{0, 2, 3}, Listed<int>{0, kFixed ? 2 : 3, 1});
}

// expect: api-error cause=undefined-call
TWINS(negative_column) {
  return GivesTwoAndOne(Listed<int>{0, 2, 3}, Listed<int>{0, kFixed ? 2 : INT32_MIN, 1});
}

// expect: api-error cause=undefined-call
TWINS(offsets_that_fall) {
  return GivesTwoAndOne(Listed<int>{0, 2, kFixed ? 3 : 1}, Listed<int>{0, 2, 1});
}

// expect: api-error cause=undefined-call
TWINS(wrong_base) {
  return GivesTwoAndOne(Listed<int>{1, 3, 4}, Listed<int>{1, 2, 1},
                        kFixed ? CUSPARSE_INDEX_BASE_ONE : kFromZero);
}

// expect: out-of-bounds accesses.0.call=cusparseSpMV accesses.0.argument=csrRowOffsets
TWINS(last_offset_is_missing) {
  const Array<int> offsets(kFixed ? 3 : 2, [](int i) { return (3 * i + 1) / 2; });
  return GivesTwoAndOne(offsets, Listed<int>{0, 2, 1});  // BUG
}

// expect: out-of-bounds accesses.0.argument=vecX
TWINS(x_shorter_than_its_descriptor) {
  const Array<float> x(2, All(1)), y(2);
  Small(Listed<int>{0, 2, 3}, Listed<int>{0, kFixed ? 1 : 2, 1}, x, y).Multiply();  // BUG
  return y.At(0) == 2;
}

// expect: uninitialized-read accesses.0.argument=vecY
TWINS(y_is_read_unless_beta_is_zero) {
  const Array<float> x(3, All(1)), y(2);
  const Listed<int> offsets{0, 2, 3}, columns{0, 2, 1};
  Small(offsets, columns, x, y).Multiply(NewHandle(), kFixed ? 0 : 1);  // BUG
  return y.At(0) == 2;
}

// expect: api-error cause=undefined-call
TWINS(y_overlaps_x) {
  const Array<float> both(5, All(1));
  Small(Listed<int>{0, 2, 3}, Listed<int>{0, 2, 1}, both, both + (kFixed ? 3 : 2)).Multiply();
  return both.At(3) == 2;
}

void MultiplyBatch(int count, int stride, float* c) {
  const Listed<int> offsets{0, 2, 3}, columns{0, 2, 1};
  const Array<float> ones(3, All(1));
  const Small small(offsets, columns, ones, c);
  cusparseDnMatDescr_t in = nullptr, out = nullptr;
  cusparseCreateDnMat(&in, 3, 1, 3, ones, CUDA_R_32F, CUSPARSE_ORDER_COL);
  cusparseCreateDnMat(&out, 2, 1, 2, c, CUDA_R_32F, CUSPARSE_ORDER_COL);
  cusparseDnMatSetStridedBatch(out, count, stride);
  const float one = 1, zero = 0;
  cusparseSpMM(NewHandle(), kN, kN, &one, small.a, in, &zero, out, CUDA_R_32F,
               CUSPARSE_SPMM_ALG_DEFAULT, nullptr);
}

// expect: out-of-bounds accesses.0.call=cusparseSpMM accesses.0.argument=matC
TWINS(absurd_batch) {
  const Array<float> c(4);
  MultiplyBatch(kFixed ? 2 : 2000000000, 2, c);  // BUG
  return c.At(2) == 2;
}

// expect: api-error cause=undefined-call
TWINS(batch_without_a_stride) {
  const Array<float> c(4, Zero);
  MultiplyBatch(2, kFixed ? 2 : 0, c);
  return c.At(2) == 2;
}

// expect: stream-race accesses.0.argument=externalBuffer
TWINS(two_streams_share_a_buffer) {
  const Listed<int> offsets{0, 2, 3}, columns{0, 2, 1};
  const Array<float> x(3, All(1)), y(2), z(2);
  const Array<char> buffer(1 << 16), other_buffer(1 << 16);
  const Small first(offsets, columns, x, y), second(offsets, columns, x, z);
  const cusparseHandle_t handles[] = {NewHandle(true), NewHandle(true)};
  first.Multiply(handles[0], 0, buffer);                           // BUG
  second.Multiply(handles[1], 0, kFixed ? other_buffer : buffer);  // BUG
  return cudaDeviceSynchronize() == cudaSuccess && z.At(0) == 2;
}

__global__ void Count(int* columns) {
  columns[threadIdx.x] = static_cast<int>(threadIdx.x);  // BUG
}

// expect: stream-race
TWINS(indices_come_from_another_stream) {
  const Listed<int> offsets{0, 2, 3}, columns{0, 1, 2};
  const Array<float> x(3, All(1)), y(2);
  const Small product(offsets, columns, x, y);
  cusparseHandle_t handle = NewHandle(!kFixed);
  Count<<<1, 3>>>(columns);
  product.Multiply(handle);  // BUG
  return cudaDeviceSynchronize() == cudaSuccess && y.At(0) == 2;
}

// expect: use-after-free accesses.0.call=cusparseSpSV_solve accesses.0.argument=externalBuffer
TWINS(buffer_of_the_analysis_was_freed) {
  const Listed<int> offsets{0, 1}, columns{0};
  const Listed<float> values{4}, x{8};
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnVecDescr_t b = nullptr;
  cusparseSpSVDescr_t analysis = nullptr;
  cusparseCreateCsr(&a, 1, 1, 1, offsets, columns, values, k32, k32, kFromZero, CUDA_R_32F);
  cusparseCreateDnVec(&b, 1, x, CUDA_R_32F);
  cusparseSpSV_createDescr(&analysis);
  const auto run = [&, handle = NewHandle(), one = 1.0F](auto function, auto... last) {
    function(handle, kN, &one, a, b, b, CUDA_R_32F, CUSPARSE_SPSV_ALG_DEFAULT, analysis,  // BUG
             last...);
  };
  size_t size = 0;
  run(cusparseSpSV_bufferSize, &size);
  char* buffer = Allocate(size);
  run(cusparseSpSV_analysis, buffer);
  if (!kFixed) cudaFree(buffer);
  run(cusparseSpSV_solve);
  return x.At(0) == 2;
}

CASE(graph_reads_the_indices_when_it_runs) {
  const Listed<int> offsets{0, 2, 3}, columns{1, 2, 0};
  const Array<float> x(3, Index), y(2);
  const Array<char> buffer(1 << 16);
  const Small product(offsets, columns, x, y);
  cusparseHandle_t handle = NewHandle(true);
  cudaStream_t stream = nullptr;
  cusparseGetStream(handle, &stream);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  Count<<<1, 3, 0, stream>>>(columns);
  product.Multiply(handle, 0, buffer);
  cudaStreamEndCapture(stream, &graph);
  cusparseDestroySpMat(product.a);
  cudaGraphInstantiate(&runnable, graph);
  cudaGraphLaunch(runnable, stream);
  return cudaStreamSynchronize(stream) == cudaSuccess && y.At(0) == 1 && y.At(1) == 2;
}

CASE(descriptors_give_back_what_they_got) {
  const Array<double> memory(8);
  double* const p = memory;
  cusparseConstSpMatDescr_t csc = nullptr;
  cusparseSpMatDescr_t csr = nullptr, coo = nullptr;
  cusparseDnMatDescr_t dense = nullptr;
  cusparseDnVecDescr_t vector = nullptr;
  int64_t rows = 0, columns = 0, size = 0;
  const void *outer = nullptr, *inner = nullptr, *values = nullptr;
  cusparseIndexType_t index_type = CUSPARSE_INDEX_16U;
  cusparseIndexBase_t base = CUSPARSE_INDEX_BASE_ONE;
  cusparseFormat_t format = CUSPARSE_FORMAT_BSR;
  cusparseOrder_t order = CUSPARSE_ORDER_COL;
  cudaDataType type = {};
  int count = 0;
  const auto holds = [&](const double* first) {
    return rows == 2 && columns == 3 && size == 4 && outer == first && inner == first + 1 &&
           values == first + 2 && index_type == k32 && base == kFromZero && type == CUDA_R_64F;
  };
  cusparseCreateConstCsc(&csc, 2, 3, 4, p, p + 1, p + 2, k32, k32, kFromZero, CUDA_R_64F);
  cusparseConstCscGet(csc, &rows, &columns, &size, &outer, &inner, &values, &index_type,
                      &index_type, &base, &type);
  cusparseSpMatGetFormat(csc, &format);
  bool is_right = holds(p) && format == CUSPARSE_FORMAT_CSC;
  cusparseCreateCsr(&csr, 2, 3, 4, nullptr, nullptr, nullptr, k32, k32, kFromZero, CUDA_R_64F);
  cusparseCsrSetPointers(csr, p + 1, p + 2, p + 3);
  cusparseConstCsrGet(csr, &rows, &columns, &size, &outer, &inner, &values, &index_type,
                      &index_type, &base, &type);
  is_right &= holds(p + 1);
  cusparseCreateCoo(&coo, 2, 3, 4, p, p, p, k32, kFromZero, CUDA_R_64F);
  cusparseCooSetPointers(coo, p + 2, p + 3, p);
  cusparseSpMatSetValues(coo, p + 4);
  cusparseCooSetStridedBatch(coo, 5, 4);
  cusparseSpMatGetStridedBatch(coo, &count);
  cusparseConstCooGet(coo, &rows, &columns, &size, &outer, &inner, &values, &index_type, &base,
                      &type);
  is_right &= holds(p + 2) && count == 5;
  cusparseSpMatGetAttribute(coo, CUSPARSE_SPMAT_DIAG_TYPE, &count, sizeof count);
  is_right &= count == CUSPARSE_DIAG_TYPE_NON_UNIT;

  cusparseCreateDnMat(&dense, 5, 6, 7, p, CUDA_R_32F, CUSPARSE_ORDER_ROW);
  cusparseDnMatSetValues(dense, p + 1);
  cusparseConstDnMatGet(dense, &rows, &columns, &size, &values, &type, &order);
  is_right &= rows == 5 && columns == 6 && size == 7 && values == p + 1 && type == CUDA_R_32F &&
              order == CUSPARSE_ORDER_ROW;
  cusparseDnMatSetStridedBatch(dense, 2, 40);
  cusparseDnMatGetStridedBatch(dense, &count, &size);
  is_right &= count == 2 && size == 40;
  cusparseCreateDnVec(&vector, 9, p, CUDA_R_16F);
  cusparseDnVecSetValues(vector, p + 2);
  cusparseConstDnVecGet(vector, &size, &values, &type);
  cusparseConstDnVecGetValues(vector, &outer);
  return is_right && size == 9 && values == p + 2 && outer == values && type == CUDA_R_16F;
}

CASE(handle_and_older_descriptor) {
  cusparseHandle_t handle = NewHandle();
  cusparsePointerMode_t mode = CUSPARSE_POINTER_MODE_HOST;
  int version = 0, minor = 0;
  cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE);
  cusparseGetPointerMode(handle, &mode);
  cusparseGetVersion(handle, &version);
  cusparseGetProperty(MINOR_VERSION, &minor);
  cusparseMatDescr_t descriptor = nullptr;
  cusparseCreateMatDescr(&descriptor);
  cusparseSetMatType(descriptor, CUSPARSE_MATRIX_TYPE_TRIANGULAR);
  cusparseSetMatFillMode(descriptor, CUSPARSE_FILL_MODE_UPPER);
  cusparseSetMatDiagType(descriptor, CUSPARSE_DIAG_TYPE_UNIT);
  return mode == CUSPARSE_POINTER_MODE_DEVICE && version == CUSPARSE_VERSION &&
         minor == CUSPARSE_VER_MINOR &&
         cusparseGetMatType(descriptor) == CUSPARSE_MATRIX_TYPE_TRIANGULAR &&
         cusparseGetMatFillMode(descriptor) == CUSPARSE_FILL_MODE_UPPER &&
         cusparseGetMatDiagType(descriptor) == CUSPARSE_DIAG_TYPE_UNIT &&
         cusparseGetMatIndexBase(descriptor) == kFromZero &&
         std::strcmp(cusparseGetErrorString(CUSPARSE_STATUS_ZERO_PIVOT), "zero pivot") == 0 &&
         std::strcmp(cusparseGetErrorName(CUSPARSE_STATUS_NOT_SUPPORTED),
                     "CUSPARSE_STATUS_NOT_SUPPORTED") == 0;
}

// expect some: api-error warning
CASE(bad_arguments) {
  constexpr cusparseStatus_t kInvalid = CUSPARSE_STATUS_INVALID_VALUE;
  constexpr cusparseStatus_t kLacking = CUSPARSE_STATUS_NOT_SUPPORTED;
  constexpr cudaDataType kFloat = CUDA_R_32F;
  const Array<int> p(8, Zero);
  const Array<float> x(3, Zero), y(2);
  const Small s(p, p, x, y);
  cusparseHandle_t handle = NewHandle();
  cusparseSpMatDescr_t a = nullptr;
  cusparseDnMatDescr_t dense = nullptr;
  const double one = 1;
  const auto product = [&](cusparseOperation_t operation, cudaDataType type, int algorithm) {
    return Gives(operation == kN ? kLacking : kInvalid, cusparseSpMV, handle, operation, &one, s.a,
                 s.x, &one, s.y, type, cusparseSpMVAlg_t(algorithm), nullptr);
  };
  return Gives(kInvalid, cusparseCreateCsr, &a, -1, 2, 1, p, p, x, k32, k32, kFromZero, kFloat) &&
         Gives(kInvalid, cusparseCreateCoo, &a, 2, 2, 5, p, p, x, k32, kFromZero, kFloat) &&
         Gives(kInvalid, cusparseCreateCoo, &a, 1L << 33, 2, 1, p, p, x, k32, kFromZero, kFloat) &&
         Gives(kInvalid, cusparseCreateCoo, &a, 2, 2, 1, p, p, x + 1, k32, kFromZero, CUDA_R_64F) &&
         Gives(kLacking, cusparseCreateCsr, &a, 2, 2, 1, p, p, x, CUSPARSE_INDEX_64I, k32,
               kFromZero, kFloat) &&
         Gives(kInvalid, cusparseCooSetPointers, s.a, p, p, x) &&
         Gives(kInvalid, cusparseCsrSetStridedBatch, s.a, 2, 1, 3) &&
         Gives(kInvalid, cusparseCreateDnMat, &dense, 3, 2, 2, x, kFloat, CUSPARSE_ORDER_COL) &&
         Gives(kInvalid, cusparseSetStream, nullptr, nullptr) &&
         Gives(CUSPARSE_STATUS_SUCCESS, cusparseDestroySpMat, nullptr) && product(kT, kFloat, 0) &&
         product(kN, CUDA_R_64F, 0) && product(kN, kFloat, CUSPARSE_SPMV_COO_ALG1) &&
         Gives(CUSPARSE_STATUS_SUCCESS, cusparseDestroyDnVec, s.x) &&
         Gives(kInvalid, cusparseDnVecSetValues, s.x, x);
}
