// One bug, as facts. Reporters choose the words.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/abi/program.h"

namespace devsan {

enum class FindingKind : uint8_t {
  kOutOfBounds,
  kUseAfterFree,
  kInvalidAddress,
  kMisalignedAccess,
  kInvalidFree,
  kLeak,
  kUninitializedRead,
  kDataRace,
  kStreamRace,
  kBarrierDivergence,
  kInvalidWarpMask,
  kDeadlock,
  kApiError,
  kDeviceAssert,
};

enum class Severity : uint8_t { kWarning, kError };

// Narrows the kind down. It decides the wording and the likely fix.
enum class Cause : uint8_t {
  kNone,
  // invalid-address
  kNullPointer,
  kWildPointer,
  kPageableHostMemory,
  kHostTouchedDeviceMemory,
  // out-of-bounds
  kStackOverflow,
  // invalid-free
  kDoubleFree,
  kInteriorPointer,
  kForeignPointer,
  kWrongFreeFunction,
  // uninitialized-read
  kCopiedToHost,
  // data-race: the step that is missing
  kMissingSyncwarp,
  kMissingBarrier,
  kMissingFence,  // The kernel has flags, but they do not order these accesses.
  kNoOrderBetweenBlocks,
  kScopeTooNarrow,
  // data-race and stream-race: why it is only a warning
  kVolatile,
  kSameValue,
  kOnlyWarpOpBetween,
  // stream-race
  kMissingEvent,
  kPinnedSourceChanged,
  // invalid-warp-mask
  kLaneNotInMask,
  kMasksDisagree,
  // api-error
  kLaunchFailed,
  // device-assert
  kTrap,
};

// Return addresses in the program, innermost first. The companion process symbolises them.
using HostStack = std::vector<uint64_t>;

enum class AccessType : uint8_t { kRead, kWrite, kAtomic, kFree, kWait, kUse, kAssert };

// One site that takes part, in a kernel or in a host call.
struct Access {
  AccessType type = AccessType::kRead;
  abi::Space space = abi::Space::kGlobal;
  uint64_t size = 0;
  uint64_t address = 0;

  std::string kernel;  // Mangled; empty for the host.
  std::array<uint32_t, 3> thread{};
  std::array<uint32_t, 3> block{};
  std::vector<abi::SourceFrame> stack;
  uint32_t mask = 0;     // Of a warp operation.
  uint64_t threads = 0;  // How many wait here, if that is known.

  std::string call;      // For the host: the API function, or empty for the program's own code.
  HostStack host_stack;  // That call, or this access's launch.
  uint64_t stream = 0;   // Numbered as created; 0 is the default stream.

  void serialize(auto& archive) {
    archive(type, space, size, address, kernel, thread, block, stack, mask, threads, call,
            host_stack, stream);
  }
};

enum class ObjectKind : uint8_t {
  kDeviceAllocation,
  kPinnedAllocation,
  kManagedAllocation,
  kRegisteredHostMemory,
  kPoolPiece,
  kDeviceVariable,
  kConstantVariable,
  kSharedVariable,
  kDynamicShared,
  kLocalArray,
  kParameters,
};

struct ObjectInfo {
  ObjectKind kind = ObjectKind::kDeviceAllocation;
  std::string name;  // A variable's, mangled, or the function that made an allocation.
  uint64_t begin = 0;
  uint64_t size = 0;
  bool freed = false;
  HostStack allocated_at;
  HostStack freed_at;

  void serialize(auto& archive) { archive(kind, name, begin, size, freed, allocated_at, freed_at); }
};

struct Finding {
  FindingKind kind = FindingKind::kOutOfBounds;
  Severity severity = Severity::kError;
  Cause cause = Cause::kNone;
  uint64_t count = 1;  // The companion adds up findings with the same kind and source sites.

  std::string kernel;  // Mangled; empty if no kernel takes part.
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};

  std::vector<Access> accesses;  // The one to blame comes first.
  std::optional<ObjectInfo> object;
  std::string call;  // The API function at fault.
  std::string text;  // An assert's condition, or a failed call's status and reason.

  HostStack host_stack;  // The launch, or the call that was itself at fault.
  uint32_t host_thread_id = 0;
  std::string host_thread_name;

  void serialize(auto& archive) {
    archive(kind, severity, cause, count, kernel, grid, block, accesses, object, call, text,
            host_stack, host_thread_id, host_thread_name);
  }
};

}  // namespace devsan
