#include "reporters/wording/python.h"

#include <algorithm>

#include "reporters/frameworks.h"
#include "reporters/stacks.h"

namespace devsan::report {
namespace {

enum class Framework : uint8_t { kOther, kTorch, kCupy };

Framework OwnerOf(const Object& object) {
  if (object.kind != ObjectKind::kPoolPiece) return Framework::kOther;
  if (object.name == "PyTorch") return Framework::kTorch;
  return object.name == "CuPy" ? Framework::kCupy : Framework::kOther;
}

struct Advice {
  std::string_view For(Framework framework) const {
    if (framework == Framework::kOther) return other;
    return framework == Framework::kTorch ? torch : cupy;
  }
  std::string_view For(KernelLanguage language) const {
    if (language == KernelLanguage::kCpp) return {};
    return language == KernelLanguage::kTriton ? triton : numba;
  }

  std::string_view torch;
  std::string_view cupy;
  std::string_view other;
  std::string_view triton;
  std::string_view numba;
};

// Those for a framework apply to its memory, and those for a language to a kernel in it.
constexpr Advice kOverrun = {
    .triton =
        "give tl.load and tl.store a mask, such as mask=offsets < count, and check the "
        "strides against the tensor's",
    .numba = "guard the access with a test of the index against the array's shape"};
constexpr Advice kOverrunByCall = {
    .torch = "check the sizes, strides and offset of this view against its storage",
    .cupy = "check the shape, strides and offset of this view against its memory"};
constexpr Advice kUnwritten = {
    .torch =
        "torch.empty does not clear memory: use torch.zeros, or have the kernel write all of "
        "the tensor first",
    .cupy =
        "cupy.empty does not clear memory: use cupy.zeros, or have the kernel write all of "
        "the array first",
    .other = "new device memory is not cleared: fill all of it first, with a copy or a kernel"};
constexpr Advice kFreed = {
    .torch =
        "keep a reference to the tensor for as long as a kernel, a graph or its data_ptr() "
        "uses it; on another stream, call tensor.record_stream(stream)",
    .cupy =
        "keep a reference to the array for as long as a kernel, a graph or its data.ptr uses "
        "it",
    .other = "keep a reference to the array or buffer until the work that uses it has ended"};
constexpr Advice kUnorderedStreams = {
    .torch = "have the later stream wait with stream.wait_stream(earlier), or use one stream",
    .cupy =
        "have the later stream wait with stream.wait_event(earlier.record()), or use one stream",
    .other =
        "record an event after the earlier work and have the other stream wait for it, or "
        "use one stream"};
constexpr Advice kReusedTooEarly = {
    .cupy =
        "the pool handed this memory out again while another stream could still use it: keep "
        "the array until that stream is done with it"};
constexpr Advice kMissingBarrier = {
    .triton = "put tl.debug_barrier() between the two accesses, or give each element one writer",
    .numba = "put cuda.syncthreads() between the two accesses, or use cuda.atomic"};
constexpr Advice kMissingSyncwarp = {
    .triton = kMissingBarrier.triton,
    .numba =
        "put cuda.syncwarp() between the two accesses; the lanes of a warp do not run in "
        "lockstep"};
constexpr Advice kUnorderedBlocks = {
    .triton =
        "nothing orders different programs: use tl.atomic_add and its kin, give each "
        "program its own elements, or split the kernel in two",
    .numba =
        "no barrier orders different blocks: use cuda.atomic, give each block its own "
        "elements, or split the kernel in two"};
constexpr Advice kMissingFence = {
    .triton =
        "the flag alone orders no other memory: set it with sem=\"release\" and read it with "
        "sem=\"acquire\"",
    .numba =
        "the flag alone orders no other memory: put cuda.threadfence() before setting it and "
        "after reading it"};
constexpr Advice kDivergence = {
    .numba =
        "every thread of the block must reach the same cuda.syncthreads(): move it out of "
        "the branch or loop that differs between threads"};

std::string_view FixForCause(Cause cause, KernelLanguage language, Framework owner) {
  switch (cause) {
    case Cause::kMissingEvent:
      return kUnorderedStreams.For(owner);
    case Cause::kReusedTooEarly:
      return kReusedTooEarly.For(owner);
    case Cause::kMissingBarrier:
      return kMissingBarrier.For(language);
    case Cause::kMissingSyncwarp:
    case Cause::kOnlyWarpOpBetween:
      return kMissingSyncwarp.For(language);
    case Cause::kNoOrderBetweenBlocks:
      return kUnorderedBlocks.For(language);
    case Cause::kMissingFence:
      return kMissingFence.For(language);
    case Cause::kPinnedSourceChanged:
      return "wait for the copy, with stream.synchronize() or an event, before reusing its source";
    case Cause::kPageableHostMemory:
      return "move the tensor or array to the device before passing it to the kernel";
    case Cause::kHostTouchedDeviceMemory:
      return "copy the tensor or array to the host before the host uses its memory";
    case Cause::kLaunchFailed:
      return "the kernel did not run: fit its grid, block and shared memory to the device";
    default:
      return {};
  }
}

}  // namespace

bool IsInScript(const Bug& bug) {
  return std::ranges::any_of(bug.host_stack, IsScriptFrame) ||
         std::ranges::any_of(BlamedStack(bug), IsScriptFrame);
}

// A file's name cannot tell, since a script may hold C++ in a string.
KernelLanguage LanguageOf(const Bug& bug, const Site& site) {
  if (!site.OnDevice()) return KernelLanguage::kCpp;
  for (const Frame& frame : site.launched_at.empty() ? bug.host_stack : site.launched_at) {
    if (frame.module == kTritonCallerModule) return KernelLanguage::kTriton;
    if (frame.module == kNumbaCallerModule) return KernelLanguage::kNumba;
  }
  return KernelLanguage::kCpp;
}

std::string_view FrameworkNoun(const Object& object) {
  return Advice{.torch = "tensor", .cupy = "array"}.For(OwnerOf(object));
}

std::string_view FixInScript(const Bug& bug) {
  if (!IsInScript(bug)) return {};
  const Site none;
  const Site& site = bug.sites.empty() ? none : bug.sites.front();
  const KernelLanguage language = LanguageOf(bug, site);
  Framework owner = bug.object ? OwnerOf(*bug.object) : Framework::kOther;
  if (site.call.starts_with("aten::") || language == KernelLanguage::kTriton)
    owner = owner == Framework::kOther ? Framework::kTorch : owner;
  if (bug.cause != Cause::kNone) return FixForCause(bug.cause, language, owner);
  switch (bug.kind) {
    case FindingKind::kOutOfBounds:
      return site.OnDevice() ? kOverrun.For(language) : kOverrunByCall.For(owner);
    case FindingKind::kUseAfterFree:
      return kFreed.For(owner);
    case FindingKind::kUninitializedRead:
      return site.space == Space::kShared || site.space == Space::kLocal ? ""
                                                                         : kUnwritten.For(owner);
    case FindingKind::kStreamRace:
      return kUnorderedStreams.For(owner);
    case FindingKind::kBarrierDivergence:
      return kDivergence.For(language);
    default:
      return {};
  }
}

}  // namespace devsan::report
