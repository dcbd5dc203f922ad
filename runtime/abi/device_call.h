// Calls that a kernel makes to the runtime: its heap, and dynamic parallelism. Only the virtual
// device has them, where the runtime is an ordinary function. Freestanding: kernels include it.
#pragma once

#include <stdint.h>

namespace devsan::abi {

// Arguments are 64 bits wide, and a size in three dimensions takes three of them.
enum class DeviceCall : uint8_t {
  kMalloc,      // (size): an address, or zero
  kFree,        // (address)
  kCudaMalloc,  // (size): an address
  kCudaFree,    // (address)

  kGetBuffer,        // (alignment, size): an address, for a launch's parameters
  kLaunch,           // (kernel, buffer, grid, block, shared size, stream)
  kGetLaunchBuffer,  // (kernel, grid, block, shared size): as kGetBuffer
  kLaunchBuffer,     // (buffer, stream)
  kCopy,             // (to, from, size, kind, stream)
  kCopyRows,         // (to, pitch, from, pitch, width, height, kind, stream)
  kFill,             // (to, value, size, stream)
  kFillRows,         // (to, pitch, value, width, height, stream)

  kCreateStream,   // (flags): a stream
  kDestroyStream,  // (stream)
  kCreateEvent,    // (flags): an event
  kDestroyEvent,   // (event)
  kRecordEvent,    // (event, stream)
  kAwaitEvent,     // (stream, event)

  kGetLastError,
  kPeekAtLastError,
  kGetErrorName,    // (status): the address of a string
  kGetErrorString,  // (status): likewise
  kGetDevice,       // (): its index
  kGetDeviceCount,  // (): the count
  kGetAttribute,    // (attribute, device): its value, in 32 bits
};

using DeviceCalls = uint32_t;  // One bit for each.
constexpr DeviceCalls BitOf(DeviceCall call) { return 1U << static_cast<int>(call); }

inline constexpr DeviceCalls kCallsThatFree =
    BitOf(DeviceCall::kFree) | BitOf(DeviceCall::kCudaFree);
// From kGetBuffer to kAwaitEvent.
inline constexpr DeviceCalls kCallsThatMakeWork =
    BitOf(DeviceCall::kGetLastError) - BitOf(DeviceCall::kGetBuffer);

inline constexpr int kDeviceCallArguments = 10;
// A call that fails gives this plus its status.
inline constexpr uint64_t kCallFailed = ~uint64_t{0xFFFF};
// The runtime serves a call on the calling thread's stack, and needs no more than this.
inline constexpr uint64_t kDeviceCallStackSize = 128 << 10;

struct CallRequest {
  DeviceCall call;
  uint32_t site;
  uint64_t thread;  // As in Record.
  const uint64_t* arguments;
};

struct CallServer {
  uint64_t (*serve)(CallServer* self, const CallRequest* request);
};

}  // namespace devsan::abi
