// devsan/gtest.h, used as a user would. The tests named Unwanted.* must fail; see
// assertions_test.sh.

#include <devsan/gtest.h>
#include <gtest/gtest-spi.h>

#include <stdexcept>

namespace ops {

constexpr int kScaleLine = __LINE__ + 3;
__global__ void scale(float* data, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) data[i] = 2;
}

constexpr int kWriteLine = __LINE__ + 4;
template <typename T, bool kWaits>
__global__ void reverse(T* data) {
  __shared__ T tile[64];
  tile[threadIdx.x] = threadIdx.x;
  if (kWaits) __syncthreads();
  data[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void twice(float* data) { data[threadIdx.x] *= 2; }

}  // namespace ops

namespace {

using devsan::AtLine;
using devsan::HasCount;
using devsan::InKernel;
using devsan::IsKind;
using devsan::Kind;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int kCount = 1000;

float* Data() {
  static float* data = nullptr;
  if (data == nullptr) cudaMalloc(&data, kCount * sizeof(float));
  return data;
}

void Fit() { ops::scale<<<4, 256>>>(Data(), kCount); }
void Overrun() { ops::scale<<<4, 256>>>(Data(), 1024); }

TEST(Assertions, PassOnCorrectKernels) {
  EXPECT_DEVICE_CLEAN(ops::scale<<<4, 256>>>(Data(), kCount)) << "takes a message";
  ASSERT_DEVICE_CLEAN(ops::reverse<float, true><<<1, 64>>>(Data()));
}

TEST(Assertions, MatchKindKernelLineAndCount) {
  EXPECT_DEVICE_FINDING(AllOf(IsKind(Kind::kOutOfBounds), InKernel("ops::scale"),
                              AtLine(ops::kScaleLine), HasCount(24)),
                        ops::scale<<<4, 256>>>(Data(), 1024));
  ASSERT_DEVICE_FINDING(AllOf(IsKind(Kind::kDataRace), InKernel(HasSubstr("reverse<float, false>")),
                              AtLine(ops::kWriteLine), AtLine(ops::kWriteLine + 2)),
                        ops::reverse<float, false><<<1, 64>>>(Data()));
}

TEST(Assertions, SeeTheSameBugEachTime) {
  for (int i = 0; i < 3; ++i) EXPECT_DEVICE_FINDING(HasCount(24), Overrun());
}

TEST(Assertions, SeeHostCallsAndWarnings) {
  EXPECT_DEVICE_FINDING(AllOf(IsKind(Kind::kInvalidFree), AtLine(__LINE__)), cudaFree(Data() + 1));
  EXPECT_DEVICE_FINDING(AllOf(IsKind(Kind::kApiError), Not(devsan::IsError())), cudaSetDevice(99));
  cudaGetLastError();
}

TEST(Assertions, FailWithoutTheExpectedFinding) {
  EXPECT_NONFATAL_FAILURE(
      EXPECT_DEVICE_FINDING(IsKind(Kind::kDataRace), Fit()) << "my message",
      "Fit() draws a finding that is data-race\n  Actual: it draws none.\nmy message");
  EXPECT_FATAL_FAILURE(ASSERT_DEVICE_FINDING(testing::_, Fit()), "it draws none");
}

TEST(Assertions, PassOtherFindingsOnToTheEnclosingOne) {
  const auto expect_another_kernel = [] {
    EXPECT_NONFATAL_FAILURE(EXPECT_DEVICE_FINDING(InKernel("other"), Overrun()),
                            "out-of-bounds write of 4 bytes");
  };
  EXPECT_DEVICE_FINDING(InKernel("ops::scale"), expect_another_kernel());
}

TEST(Assertions, AreSingleStatementsAndSurviveExceptions) {
  int runs = 0;
  if (runs == 0)
    EXPECT_DEVICE_CLEAN(++runs);
  else
    runs = 100;
  EXPECT_EQ(runs, 1);
  const auto overrun_and_throw = [] {
    EXPECT_DEVICE_CLEAN(Overrun(); throw std::runtime_error("stop"));
  };
  EXPECT_DEVICE_FINDING(IsKind(Kind::kOutOfBounds), EXPECT_ANY_THROW(overrun_and_throw()));
}

TEST(Unwanted, InAnAssertion) { EXPECT_DEVICE_CLEAN(Overrun()); }

TEST(Unwanted, BeforeAnAssertion) {
  Overrun();
  EXPECT_DEVICE_CLEAN(Fit());
}

// The first kernel reads what only the second writes.
TEST(Unwanted, StreamRace) {
  float* fresh = nullptr;
  cudaMalloc(&fresh, sizeof(float));
  cudaStream_t first = nullptr;
  cudaStream_t second = nullptr;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  EXPECT_DEVICE_CLEAN(ops::twice<<<1, 1, 0, first>>>(fresh);
                      ops::scale<<<1, 1, 0, second>>>(fresh, 1));
}

TEST(Bystander, IsNotBlamed) { Fit(); }

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  devsan::InstallGTestListener();
  devsan::InstallGTestListener();
  return RUN_ALL_TESTS();
}
