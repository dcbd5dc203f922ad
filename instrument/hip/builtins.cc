// What HIP's headers and AMD's maths library take from the hardware and from ROCm's own libraries,
// over the few operations that translator.h knows. It is linked into the program as bitcode.
//
// A function named any.X or cpu.X takes the place of the intrinsic llvm.X: on every device, so that
// the checks see it, or on the virtual device alone.
#include <stdint.h>

#define DEVSAN_AS(name, result, function, ...) \
  result function(__VA_ARGS__) asm(name);      \
  result function(__VA_ARGS__)

#define DEVSAN_REGISTERS(function, name)              \
  uint32_t function##X() asm("register." name ".x");  \
  uint32_t function##Y() asm("register." name ".y");  \
  uint32_t function##Z() asm("register." name ".z");  \
  static uint64_t function(uint32_t axis) {           \
    if (axis == 0) return function##X();              \
    return axis == 1 ? function##Y() : function##Z(); \
  }

DEVSAN_REGISTERS(Thread, "tid")
DEVSAN_REGISTERS(Threads, "ntid")
DEVSAN_REGISTERS(Block, "ctaid")
DEVSAN_REGISTERS(Blocks, "nctaid")
uint32_t Processor() asm("register.smid");
uint32_t WorkspaceHigh() asm("register.envreg1");
uint32_t WorkspaceLow() asm("register.envreg2");
uint64_t Cycles() asm("register.clock64");
uint64_t Nanoseconds() asm("register.globaltimer");

uint32_t WaveSize() asm("wave.size");
uint64_t Ballot(bool) asm("wave.ballot");
uint32_t Shuffle(uint32_t value, uint32_t lane) asm("wave.shuffle");
uint32_t CountInBlock(bool) asm("block.count");

// A kernel that reaches one of these is refused under its name.
void OtherSwizzle() asm("llvm.amdgcn.ds.swizzle in FFT mode");
void OtherControl() asm("llvm.amdgcn.update.dpp with this control");
void OtherRegister() asm("llvm.amdgcn.s.getreg of this register");

using Half = _Float16;
using Halves = Half __attribute__((ext_vector_type(2)));
using Shorts = int16_t __attribute__((ext_vector_type(2)));
using UnsignedShorts = uint16_t __attribute__((ext_vector_type(2)));
using Chars = int8_t __attribute__((ext_vector_type(4)));
using UnsignedChars = uint8_t __attribute__((ext_vector_type(4)));

namespace {

uint32_t ThreadInBlock() { return (ThreadZ() * ThreadsY() + ThreadY()) * ThreadsX() + ThreadX(); }
uint32_t Lane() { return ThreadInBlock() % WaveSize(); }
uint64_t LanesBelow() { return (uint64_t{1} << Lane()) - 1; }
uint32_t* Workspace() {
  return reinterpret_cast<uint32_t*>(uint64_t{WorkspaceHigh()} << 32 | WorkspaceLow());
}

// The lane that a data-parallel primitive reads, or -1.
[[gnu::always_inline]] int SourceLane(int lane, int control) {
  const int row = lane & ~15;
  const int column = lane & 15;
  const int count = control & 15;
  const int last = static_cast<int>(WaveSize()) - 1;
  if (control <= 0xff) return (lane & ~3) | (control >> (lane & 3) * 2 & 3);
  if (control <= 0x10f) return column + count <= 15 ? lane + count : -1;
  if (control <= 0x11f) return column >= count ? lane - count : -1;
  if (control <= 0x12f) return row | ((column - count) & 15);
  if (control == 0x130) return lane < last ? lane + 1 : -1;
  if (control == 0x134) return (lane + 1) & last;
  if (control == 0x138) return lane - 1;
  if (control == 0x13c) return (lane - 1) & last;
  if (control == 0x140) return lane ^ 15;
  if (control == 0x141) return lane ^ 7;
  if (control == 0x142) return row - 1;
  if (control == 0x143) return lane >= 32 ? 31 : -1;
  if (control >> 4 == 0x15) return row | count;
  if (control >> 4 != 0x16) OtherControl();
  return lane ^ count;
}

template <typename Sum, typename Vector>
Sum Dot(Vector a, Vector b, Sum start, bool clamp) {
  int64_t sum = start;
  for (unsigned i = 0; i < __builtin_vectorelements(a); ++i) sum += int64_t{a[i]} * b[i];
  constexpr bool kSigned = static_cast<Sum>(-1) < 0;
  constexpr int64_t kLeast = kSigned ? INT32_MIN : 0;
  constexpr int64_t kMost = kSigned ? INT32_MAX : UINT32_MAX;
  return clamp ? __builtin_elementwise_min(__builtin_elementwise_max(sum, kLeast), kMost) : sum;
}

}  // namespace

// Threads and blocks

extern "C" {

uint64_t __ockl_get_local_id(uint32_t axis) { return Thread(axis); }
uint64_t __ockl_get_local_size(uint32_t axis) { return Threads(axis); }
uint64_t __ockl_get_group_id(uint32_t axis) { return Block(axis); }
uint64_t __ockl_get_num_groups(uint32_t axis) { return Blocks(axis); }
uint64_t __ockl_get_global_size(uint32_t axis) { return Blocks(axis) * Threads(axis); }
uint64_t __ockl_get_global_id(uint32_t axis) { return Block(axis) * Threads(axis) + Thread(axis); }
uint32_t __ockl_lane_u32() { return Lane(); }

// HIP's headers pass only zero and one.
int __ockl_wgred_add_i32(int flag) { return static_cast<int>(CountInBlock(flag != 0)); }
int __ockl_wgred_and_i32(int flag) { return CountInBlock(flag == 0) == 0 ? 1 : 0; }
int __ockl_wgred_or_i32(int flag) { return CountInBlock(flag != 0) != 0 ? 1 : 0; }

// The scope is OpenCL's.
void __atomic_work_item_fence(uint32_t /*flags*/, int order, int scope) {
  if (order == __ATOMIC_RELAXED) return;
  if (scope == __OPENCL_MEMORY_SCOPE_WORK_GROUP) {
    __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, __MEMORY_SCOPE_WRKGRP);
  } else if (scope == __OPENCL_MEMORY_SCOPE_DEVICE) {
    __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, __MEMORY_SCOPE_DEVICE);
  } else if (scope == __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES) {
    __scoped_atomic_thread_fence(__ATOMIC_SEQ_CST, __MEMORY_SCOPE_SYSTEM);
  }
}

int __ockl_grid_is_valid() { return Workspace() != nullptr ? 1 : 0; }

// The blocks' arrivals add up to the top bit, so the last one flips it and leaves the rest zero.
void __ockl_grid_sync() {
  if (Workspace() == nullptr) __builtin_trap();
  CountInBlock(false);
  if (ThreadInBlock() == 0) {
    constexpr uint32_t kPhase = 1U << 31;
    const bool is_first = (BlockX() | BlockY() | BlockZ()) == 0;
    const uint32_t share = is_first ? kPhase - (BlocksX() * BlocksY() * BlocksZ() - 1) : 1;
    uint32_t* arrivals = Workspace();
    const uint32_t before =
        __scoped_atomic_fetch_add(arrivals, share, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    while (((__scoped_atomic_load_n(arrivals, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) ^ before) &
            kPhase) == 0) {
    }
  }
  CountInBlock(false);
}

// No launch spans several devices, so such a group is never valid. Generic code still names these.
int __ockl_multi_grid_is_valid() { return 0; }
uint32_t __ockl_multi_grid_num_grids() { __builtin_trap(); }
uint32_t __ockl_multi_grid_grid_rank() { __builtin_trap(); }
uint32_t __ockl_multi_grid_size() { __builtin_trap(); }
uint32_t __ockl_multi_grid_thread_rank() { __builtin_trap(); }
void __ockl_multi_grid_sync() { __builtin_trap(); }

// Votes

bool __ockl_wfany_i32(int flag) { return Ballot(flag != 0) != 0; }
bool __ockl_wfall_i32(int flag) { return Ballot(flag == 0) == 0; }
uint32_t __ockl_activelane_u32() { return __builtin_popcountll(Ballot(true) & LanesBelow()); }

// Arithmetic

uint32_t __ockl_mul24_u32(uint32_t a, uint32_t b) { return (a & 0xffffff) * (b & 0xffffff); }
int __ockl_mul24_i32(int a, int b) {
  return static_cast<int>(int64_t{a << 8 >> 8} * (b << 8 >> 8));
}
uint32_t __ockl_mul_hi_u32(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }
int __ockl_mul_hi_i32(int a, int b) { return static_cast<int>(int64_t{a} * b >> 32); }
uint32_t __ockl_sadd_u32(uint32_t a, uint32_t b, uint32_t c) { return (a > b ? a - b : b - a) + c; }
uint8_t __ockl_clz_u8(uint8_t bits) { return __builtin_clzg(bits, 8); }
uint16_t __ockl_clz_u16(uint16_t bits) { return __builtin_clzg(bits, 16); }
uint32_t __ockl_clz_u32(uint32_t bits) { return __builtin_clzg(bits, 32); }
uint64_t __ockl_clz_u64(uint64_t bits) { return __builtin_clzg(bits, 64); }

int __ockl_sdot2(Shorts a, Shorts b, int c, bool clamp) { return Dot(a, b, c, clamp); }
int __ockl_sdot4(Chars a, Chars b, int c, bool clamp) { return Dot(a, b, c, clamp); }
uint32_t __ockl_udot2(UnsignedShorts a, UnsignedShorts b, uint32_t c, bool clamp) {
  return Dot(a, b, c, clamp);
}
uint32_t __ockl_udot4(UnsignedChars a, UnsignedChars b, uint32_t c, bool clamp) {
  return Dot(a, b, c, clamp);
}
float __ockl_fdot2(Halves a, Halves b, float c, bool clamp) {
  const float sum = __builtin_fmaf(a[1], b[1], __builtin_fmaf(a[0], b[0], c));
  return clamp ? __builtin_fminf(__builtin_fmaxf(sum, 0), 1) : sum;
}
void __ockl_atomic_add_noret_f32(float* sum, float value) {
  __scoped_atomic_fetch_add(sum, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

// ROCm 5's headers need these, and its successors' libraries have dropped them.
Half __llvm_amdgcn_rcp_f16(Half x) { return 1 / x; }
Halves __llvm_amdgcn_rcp_2f16(Halves x) { return static_cast<Half>(1) / x; }
float __ocml_div_rte_f32(float a, float b) { return a / b; }
double __ocml_div_rte_f64(double a, double b) { return a / b; }
float __ocml_sqrt_rte_f32(float x) { return __builtin_sqrtf(x); }
double __ocml_sqrt_rte_f64(double x) { return __builtin_sqrt(x); }

}  // extern "C"

DEVSAN_AS("any.amdgcn.workitem.id.x", uint32_t, WorkItemX) { return ThreadX(); }
DEVSAN_AS("any.amdgcn.workitem.id.y", uint32_t, WorkItemY) { return ThreadY(); }
DEVSAN_AS("any.amdgcn.workitem.id.z", uint32_t, WorkItemZ) { return ThreadZ(); }
DEVSAN_AS("any.amdgcn.workgroup.id.x", uint32_t, WorkGroupX) { return BlockX(); }
DEVSAN_AS("any.amdgcn.workgroup.id.y", uint32_t, WorkGroupY) { return BlockY(); }
DEVSAN_AS("any.amdgcn.workgroup.id.z", uint32_t, WorkGroupZ) { return BlockZ(); }
DEVSAN_AS("any.amdgcn.wavefrontsize", uint32_t, WavefrontSize) { return WaveSize(); }

// Cross-lane operations

DEVSAN_AS("any.amdgcn.ballot.i64", uint64_t, Ballot64, bool flag) { return Ballot(flag); }
DEVSAN_AS("any.amdgcn.ballot.i32", uint32_t, Ballot32, bool flag) { return Ballot(flag); }

DEVSAN_AS("any.amdgcn.ds.bpermute", uint32_t, Pull, uint32_t address, uint32_t value) {
  return Shuffle(value, address / 4 % WaveSize());
}

// Of several lanes that send to one, the highest wins.
DEVSAN_AS("any.amdgcn.ds.permute", uint32_t, Push, uint32_t address, uint32_t value) {
  uint64_t senders = Ballot(true);
#pragma nounroll
  for (uint32_t bit = 1; bit < WaveSize(); bit *= 2) {
    const uint64_t set = Ballot((address / 4 & bit) != 0);
    senders &= (Lane() & bit) != 0 ? set : ~set;
  }
  const uint32_t received = Shuffle(value, 63 - __builtin_clzll(senders | 1));
  return senders != 0 ? received : 0;
}

DEVSAN_AS("any.amdgcn.ds.swizzle", uint32_t, Swizzle, uint32_t value, uint32_t pattern) {
  const uint32_t lane = Lane();
  const uint32_t kept = pattern & 31;
  const uint32_t second = pattern >> 5 & 31;
  uint32_t source = ((lane & kept) | second) ^ (pattern >> 10 & 31);
  if (pattern >= 0xe000) OtherSwizzle();
  if (pattern >= 0xc000) {
    source = (lane & kept) | (((pattern & 0x400) != 0 ? lane - second : lane + second) & ~kept);
  } else if (pattern >= 0x8000) {
    source = (lane & ~3U) | (pattern >> (lane & 3) * 2 & 3);
  }
  return Shuffle(value, (lane & 32) | (source & 31));
}

DEVSAN_AS("any.amdgcn.readlane.i32", uint32_t, ReadLane, uint32_t value, uint32_t lane) {
  return Shuffle(value, lane % WaveSize());
}
DEVSAN_AS("any.amdgcn.readfirstlane.i32", uint32_t, ReadFirstLane, uint32_t value) {
  return Shuffle(value, __builtin_ctzll(Ballot(true)));
}

DEVSAN_AS("any.amdgcn.update.dpp.i32", uint32_t, UpdateDpp, uint32_t old, uint32_t value,
          int control, uint32_t rows, uint32_t banks, bool zero_if_absent) {
  const int lane = static_cast<int>(Lane());
  const int source = SourceLane(lane, control);
  const uint64_t present = Ballot(true);
  const uint32_t received = Shuffle(value, source & 63);
  if ((rows >> lane / 16 & banks >> lane / 4 % 4 & 1) == 0) return old;
  if (source >= 0 && (present >> source & 1) != 0) return received;
  return zero_if_absent ? 0 : old;
}
DEVSAN_AS("any.amdgcn.mov.dpp.i32", uint32_t, MoveDpp, uint32_t value, int control, uint32_t rows,
          uint32_t banks, bool zero_if_absent) {
  return UpdateDpp(0, value, control, rows, banks, zero_if_absent);
}

DEVSAN_AS("cpu.amdgcn.mbcnt.lo", uint32_t, CountLow, uint32_t mask, uint32_t start) {
  return start + __builtin_popcountll(mask & LanesBelow());
}
DEVSAN_AS("cpu.amdgcn.mbcnt.hi", uint32_t, CountHigh, uint32_t mask, uint32_t start) {
  return start + __builtin_popcountll(mask & LanesBelow() >> 32);
}

// Time, and hints that change no result

DEVSAN_AS("cpu.readcyclecounter", uint64_t, CycleCounter) { return Cycles(); }
DEVSAN_AS("cpu.amdgcn.s.memtime", uint64_t, MemoryTime) { return Cycles(); }
DEVSAN_AS("cpu.amdgcn.s.memrealtime", uint64_t, RealTime) { return Nanoseconds() / 10; }
DEVSAN_AS("cpu.amdgcn.s.sleep", void, Sleep, uint32_t) {}
DEVSAN_AS("cpu.amdgcn.s.waitcnt", void, WaitForCounters, uint32_t) {}
DEVSAN_AS("cpu.amdgcn.s.setprio", void, SetPriority, uint16_t) {}
DEVSAN_AS("cpu.amdgcn.sched.barrier", void, SchedulingBarrier, uint32_t) {}

// Of the registers it has HW_ID, whose bits 8 to 11 number the compute unit.
DEVSAN_AS("cpu.amdgcn.s.getreg", uint32_t, GetRegister, uint32_t field) {
  if (field % 64 != 4) OtherRegister();
  return (Processor() << 8 >> (field >> 6 & 31)) & ((2U << (field >> 11)) - 1);
}

// Arithmetic that hardware approximates is rounded correctly here.

DEVSAN_AS("cpu.amdgcn.rcp.f16", Half, Reciprocal, Half x) { return 1 / x; }
DEVSAN_AS("cpu.amdgcn.rcp.f32", float, Reciprocal, float x) { return 1 / x; }
DEVSAN_AS("cpu.amdgcn.rcp.f64", double, Reciprocal, double x) { return 1 / x; }
DEVSAN_AS("cpu.amdgcn.rsq.f32", float, ReciprocalRoot, float x) {
  return static_cast<float>(1 / __builtin_sqrt(x));
}
DEVSAN_AS("cpu.amdgcn.rsq.f64", double, ReciprocalRoot, double x) { return 1 / __builtin_sqrt(x); }
DEVSAN_AS("cpu.amdgcn.sqrt.f32", float, Root, float x) { return __builtin_sqrtf(x); }
DEVSAN_AS("cpu.amdgcn.log.f32", float, Log2, float x) { return __builtin_elementwise_log2(x); }
DEVSAN_AS("cpu.amdgcn.exp2.f32", float, Exp2, float x) { return __builtin_elementwise_exp2(x); }

constexpr double kTurn = 6.283185307179586;
DEVSAN_AS("cpu.amdgcn.sin.f32", float, SineOfTurns, float x) {
  return static_cast<float>(__builtin_elementwise_sin(x * kTurn));
}
DEVSAN_AS("cpu.amdgcn.cos.f32", float, CosineOfTurns, float x) {
  return static_cast<float>(__builtin_elementwise_cos(x * kTurn));
}
DEVSAN_AS("cpu.amdgcn.fmed3.f32", float, Median, float a, float b, float c) {
  return __builtin_fmaxf(__builtin_fminf(a, b), __builtin_fminf(__builtin_fmaxf(a, b), c));
}

// The 53 bits of 2/pi, from `segment` on, that matter when `x` is reduced to an angle.
DEVSAN_AS("cpu.amdgcn.trig.preop.f64", double, BitsOfTwoOverPi, double x, uint32_t segment) {
  static constexpr uint64_t kBits[] = {
      0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041, 0xFE5163ABDEBBC561,
      0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E, 0xE88235F52EBB4484,
      0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B, 0x1FF897FFDE05980F,
      0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D, 0x7527BAC7EBE5F17B,
      0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};
  const int exponent = static_cast<int>(__builtin_bit_cast(uint64_t, x) >> 52 & 0x7ff);
  const int skipped = static_cast<int>(segment % 32) * 53 + (exponent > 1077 ? exponent - 1077 : 0);
  const int word = skipped / 64;
  if (word >= 18) return 0;
  const uint64_t bits =
      __builtin_elementwise_fshl(kBits[word], kBits[word + 1], static_cast<uint64_t>(skipped % 64));
  return __builtin_elementwise_ldexp(static_cast<double>(bits >> 11),
                                     (exponent >= 1968 ? 128 : 0) - 53 - skipped);
}
