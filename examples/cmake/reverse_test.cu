#include <devsan/gtest.h>

#include "reverse.h"

TEST(ReverseTest, IsClean) {
  int* numbers = nullptr;
  ASSERT_EQ(cudaMalloc(&numbers, kTile * sizeof(int)), cudaSuccess);
  cudaMemset(numbers, 0, kTile * sizeof(int));
  EXPECT_DEVICE_CLEAN(Reverse(numbers));
  cudaFree(numbers);
}
