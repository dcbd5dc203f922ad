cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX CUDA)

find_package(devsan REQUIRED)
find_package(GTest REQUIRED)

# For ctest -T memcheck.
set(MEMORYCHECK_COMMAND "${DEVSAN_RUN}")
set(MEMORYCHECK_TYPE CudaSanitizer)
set(MEMORYCHECK_COMMAND_OPTIONS "--tool all")
include(CTest)

option(PLANT_BUG "Leave a barrier out of the kernel" ON)

add_library(reverse STATIC reverse.cu)
target_compile_definitions(reverse PRIVATE PLANT_BUG=$<BOOL:${PLANT_BUG}>)

add_executable(reverse_test reverse_test.cu)
target_compile_features(reverse_test PRIVATE cuda_std_17)
target_link_libraries(reverse_test PRIVATE reverse devsan::gtest GTest::gtest_main)

devsan_instrument(reverse reverse_test)
add_test(NAME reverse COMMAND reverse_test)
