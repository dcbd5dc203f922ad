#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "instrument/lower/cpu/test_kernel.h"

namespace devsan {
namespace {

uint64_t F32(float value) { return std::bit_cast<uint32_t>(value); }

struct Example {
  std::string line;
  uint64_t result;
  uint64_t a = 0;
  uint64_t b = 0;
  uint64_t c = 0;
};

void ExpectExamples(const std::vector<Example>& examples, const abi::CpuLane& lane = {}) {
  std::vector<std::string> lines;
  lines.reserve(examples.size());
  for (const Example& example : examples) lines.push_back(example.line);
  const TestInstructions instructions(lines);
  ASSERT_EQ(instructions.Error(), "");
  for (size_t i = 0; i < examples.size(); ++i) {
    const Example& x = examples[i];
    EXPECT_EQ(instructions.Run(i, x.a, x.b, x.c, lane), x.result) << x.line;
  }
}

TEST(LowerForCpuTest, ReadsSpecialRegisters) {
  const abi::CpuBlock block = {.index = {1, 2, 3},
                               .size = {40, 5, 2},
                               .grid_size = {7, 8, 9},
                               .multiprocessor = 1,
                               .multiprocessors = 2,
                               .grid_workspace = 0x1100000022};
  ExpectExamples({{"mov.u32 $0, %tid.x; r", 27},
                  {"mov.u32 $0, %tid.y; r", 1},
                  {"mov.u32 $0, %ntid.y; r", 5},
                  {"mov.u32 $0, %ctaid.z; r", 3},
                  {"mov.u32 $0, %nctaid.x; r", 7},
                  {"mov.u32 $0, %laneid; r", 3},
                  {"mov.u32 $0, %warpid; r", 2},
                  {"mov.u32 $0, %smid; r", 1},
                  {"mov.u32 $0, %nsmid; r", 2},
                  {"mov.u32 $0, %lanemask_lt; r", 7},
                  {"mov.u32 $0, %lanemask_gt; r", 0xfffffff0},
                  {"mov.u32 $0, %envreg1; r", 0x11},
                  {"mov.u32 $0, %envreg2; r", 0x22}},
                 {.block = &block, .index = {27, 1, 0}, .linear_index = 67});
}

// Exact forms are also compared with a GPU's results, in tests/semantics.
TEST(LowerForCpuTest, ApproximateFormsGiveTheFunctionsValue) {
  ExpectExamples({
      {"ex2.approx.f32 ff", F32(8), F32(3)},
      {"ex2.approx.f32 ff", F32(0x1p-130F), F32(-130)},
      {"ex2.approx.ftz.f32 ff", 0, F32(-130)},
      {"ex2.approx.f16x2 rr", 0x48003800, 0x4200bc00},
      {"lg2.approx.f32 ff", F32(-130), F32(0x1p-130F)},
      {"lg2.approx.ftz.f32 ff", F32(-INFINITY), F32(0x1p-130F)},
      {"sin.approx.f32 ff", F32(std::sin(0.5F)), F32(0.5F)},
      {"cos.approx.f32 ff", F32(std::cos(0.5F)), F32(0.5F)},
      {"tanh.approx.f32 ff", F32(-1), F32(-INFINITY)},
      {"rsqrt.approx.f32 ff", F32(0.25F), F32(16)},
      {"rcp.approx.ftz.f64 dd", 0x3fd5555500000000, 0x40080000ffffffff},
      {"div.full.f32 fff", F32(1), F32(0x1p127F), F32(0x1p127F)},
      {"div.approx.f32 fff", 0, F32(0x1p127F), F32(0x1p127F)},
  });
}

TEST(LowerForCpuTest, NamesAnUnknownInstructionAndItsLine) {
  const TestKernel kernel(R"(
    define void @kernel(ptr %lane, ptr %data) !dbg !1 {
      call void asm sideeffect "wgmma.fence.sync.aligned;", ""(), !dbg !4
      ret void
    }
    !llvm.module.flags = !{!5}
    !llvm.dbg.cu = !{!2}
    !1 = distinct !DISubprogram(name: "kernel", file: !3, unit: !2, spFlags: DISPFlagDefinition)
    !2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3)
    !3 = !DIFile(filename: "app.cu", directory: "")
    !4 = !DILocation(line: 12, scope: !1)
    !5 = !{i32 2, !"Debug Info Version", i32 3})");
  EXPECT_NE(kernel.Error().find("'wgmma.fence.sync.aligned' at app.cu:12"), std::string::npos)
      << kernel.Error();
}

TEST(LowerForCpuTest, RefusesWhatTheTableDoesNotSay) {
  for (const char* line :
       {"add.rs.f32 fff", "add.rz.f32 ff", "sin.f32 ff", "sin.approx.f64 dd", "cvt.rn.f32 ff",
        "mov.u32 $0, %pm0; r", "mov.u32 $0, %tid.q; r", "add.rz.f32 $0, $1, $7; ff",
        "add.rz.f32 $0, $1.b0, $1; ff", "vadd.u32.u32.u32 $0, $1.b9, $1; rr", "; r"}) {
    EXPECT_NE(TestInstructions({line}).Error().find("does not support"), std::string::npos) << line;
  }
}

TEST(LowerForCpuTest, RelocatesPointersInConstants) {
  const TestKernel kernel(R"(
    @first = internal constant i64 11
    @second = internal constant [2 x i64] [i64 0, i64 22]
    @table = internal constant [2 x ptr] [ptr @first, ptr getelementptr (i64, ptr @second, i64 1)]
    define void @kernel(ptr %lane, ptr %data) {
      %index = load i64, ptr %data
      %slot = getelementptr ptr, ptr @table, i64 %index
      %pointer = load ptr, ptr %slot
      %value = load i64, ptr %pointer
      store i64 %value, ptr %data
      ret void
    })");
  ASSERT_EQ(kernel.Error(), "");
  uint64_t data = 1;
  kernel.Run(&data);
  EXPECT_EQ(data, 22U);
}

TEST(LowerForCpuTest, NeedsNoCompilerSupportLibrary) {
  const TestKernel kernel(R"(
    define void @kernel(ptr %lane, ptr %data) {
      %old = atomicrmw fadd ptr %data, <2 x bfloat> <bfloat 1.0, bfloat 2.0> monotonic
      %p1 = getelementptr i32, ptr %data, i64 1
      atomicrmw fadd ptr %p1, half 1.0 monotonic
      %p2 = getelementptr i32, ptr %data, i64 2
      store <2 x bfloat> %old, ptr %p2
      %p4 = getelementptr i32, ptr %data, i64 4
      %wide = load i128, ptr %p4, align 4
      %quotient = udiv i128 -1, %wide
      store i128 %quotient, ptr %p4, align 4
      ret void
    })");
  ASSERT_EQ(kernel.Error(), "");
  EXPECT_TRUE(kernel.Image().relocations.empty());
  std::array<uint32_t, 8> data = {0x40003f80, 0x3c00, 0, 0, 0, 0, 0, 1};
  kernel.Run(data.data());
  EXPECT_EQ(data, (std::array<uint32_t, 8>{0x40804000, 0x4000, 0x40003f80, 0, 0xffffffff}));
}

// @down has a frame of over 1000 bytes, and calls @`next` until *data is zero.
std::string Descent(const std::string& next) {
  return R"(
    define internal void @leaf(ptr %lane, ptr %data) noinline {
      %local = alloca [5000 x i8]
      store volatile ptr %local, ptr %local
      ret void
    }
    define internal void @down(ptr %lane, ptr %data) noinline {
      %depth = load i64, ptr %data
      %local = alloca [1000 x i8]
      store volatile ptr %local, ptr %local
      %done = icmp eq i64 %depth, 0
      br i1 %done, label %end, label %more
    more:
      %less = sub i64 %depth, 1
      store i64 %less, ptr %data
      call void @)" +
         next + R"((ptr %lane, ptr %data)
      br label %end
    end:
      ret void
    }
    define void @kernel(ptr %lane, ptr %data) {
      call void @down(ptr %lane, ptr %data)
      call void @leaf(ptr %lane, ptr %data)
      ret void
    })";
}

TEST(LowerForCpuTest, StackSizeIsThatOfTheDeepestChain) {
  const TestKernel kernel(Descent("leaf"));
  ASSERT_EQ(kernel.Error(), "");
  EXPECT_FALSE(kernel.Image().recursive);
  EXPECT_GE(kernel.Image().stack_size, 6000U);
  EXPECT_LT(kernel.Image().stack_size, 6500U);
}

TEST(LowerForCpuTest, RecursionStopsBeforeTheStackEnds) {
  const TestKernel kernel(Descent("down"));
  ASSERT_EQ(kernel.Error(), "");
  EXPECT_TRUE(kernel.Image().recursive);
  uint64_t depth = 50;
  const abi::CpuLane lane = {.stack_begin = reinterpret_cast<uint64_t>(&depth) - 100'000 -
                                            kernel.Image().stack_size - abi::kStackReserve};
  EXPECT_TRUE(kernel.Run(&depth, lane));
  depth = 1000;
  EXPECT_FALSE(kernel.Run(&depth, lane));
  EXPECT_GT(depth, 890U);
}

}  // namespace
}  // namespace devsan
