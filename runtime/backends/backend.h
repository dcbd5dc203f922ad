// One device, as the runtime sees it. A back end moves bytes and runs kernels, and passes on what
// its scheduler notices, such as a deadlock. Every function may be called from any thread.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "runtime/abi/program.h"
#include "runtime/abi/record.h"
#include "support/result.h"

namespace devsan {

using Dim3 = std::array<uint32_t, 3>;

enum class MemoryKind : uint8_t {
  kDevice,   // The program's. Far from its neighbours, and its address is never used again.
  kPinned,   // Host memory that kernels can reach at the same address.
  kManaged,  // Likewise, but it may migrate.
  kShadow,   // Our own, on the device, and zeroed. Not counted as the program's.
};

struct Memory {
  MemoryKind kind = MemoryKind::kDevice;
  uint64_t address = 0;     // As the program sees it; aligned to 256.
  uint8_t* data = nullptr;  // As kernels, Copy and Fill reach it.
  uint64_t size = 0;
};

// A point in a stream.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool Reached() = 0;
  virtual Failure Wait() = 0;
  // Both must have been reached, and made with `timed`.
  virtual double MillisecondsSince(Marker& earlier) = 0;
};

class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
  // How many blocks one multiprocessor holds at once.
  virtual int Occupancy(uint32_t block_threads, uint32_t dynamic_shared_size) = 0;
};

// `height` rows of `width` bytes. Both ends are `Memory::data` pointers or host pointers.
struct Transfer {
  void* to = nullptr;
  const void* from = nullptr;
  uint64_t width = 0;
  uint64_t height = 1;
  uint64_t to_pitch = 0;
  uint64_t from_pitch = 0;
};

// For a transfer whose ends the host reaches.
inline void CopyOnHost(const Transfer& transfer) {
  for (uint64_t row = 0; row < transfer.height; ++row) {
    std::memmove(static_cast<uint8_t*>(transfer.to) + row * transfer.to_pitch,
                 static_cast<const uint8_t*>(transfer.from) + row * transfer.from_pitch,
                 transfer.width);
  }
}

// How far a launch has come. A back end that cannot tell leaves it alone.
struct LaunchProgress {
  std::atomic<bool> started = false;
  std::atomic<uint64_t> ended_blocks = 0;
};

struct LaunchRequest {
  std::shared_ptr<LoadedKernel> kernel;
  Dim3 grid{};
  Dim3 block{};
  uint32_t dynamic_shared_size = 0;
  bool cooperative = false;
  uint64_t grid_workspace = 0;  // For a cooperative launch; a GPU's driver brings its own.
  std::string arguments;        // See abi/launch.h.

  // Takes what the scheduler itself finds, with `launch` left zero. Called from workers.
  std::function<void(const abi::Record&)> on_record;
  // Whether the host can no longer help a launch that makes no progress: every thread of the
  // program waits for a device.
  std::function<bool()> host_is_waiting;
  LaunchProgress* progress = nullptr;  // It must outlive the launch.
};

// Work runs in order, and no call waits for it. The timeline adds the default stream's implicit
// waits.
class Stream {
 public:
  virtual ~Stream() = default;
  // Host memory must stay valid and unchanged until the stream has passed the copy.
  virtual Failure Copy(const Transfer& transfer) = 0;
  virtual Failure Fill(void* to, uint8_t value, uint64_t width, uint64_t height,
                       uint64_t pitch) = 0;
  virtual Failure Launch(LaunchRequest request) = 0;
  // `function` must not call the back end.
  virtual Failure Call(std::function<void()> function) = 0;
  // The same for a function that waits for nothing, and works on about `size` bytes. An idle stream
  // may call a small one at once.
  virtual Failure Compute(uint64_t /*size*/, std::function<void()> function) {
    return Call(std::move(function));
  }
  virtual Result<std::shared_ptr<Marker>> Mark(bool timed) = 0;
  // `marker` may come from another device of the same kind.
  virtual Failure WaitFor(std::shared_ptr<Marker> marker) = 0;
  // The vendor's handle, which libraries that we cannot see need as the program's stream, or null.
  virtual void* NativeHandle() = 0;
};

// As much as CUDA allows, and how much larger checks are taken to make it.
inline constexpr uint64_t kMaxProgramStack = 512 << 10;
inline constexpr uint64_t kStackGrowth = 8;

// How a stream relates to the vendor's default stream, on which unseen libraries may work.
enum class StreamKind : uint8_t { kDefault, kBlocking, kNonBlocking };

// How back ends differ. The defaults describe a GPU.
struct Capabilities {
  // kShadow costs nothing until it is touched, and the host and every device reach it directly.
  bool shadow_is_host_memory = false;
  // Device memory can be backed by a file, which other processes and mappings then share.
  bool maps_files = false;
  bool reaches_peers = false;   // Kernels can use another device's memory.
  bool joins_clusters = false;  // The blocks of a cluster can work together.
  bool zeroes_pinned_memory = false;
  // Libraries that we cannot see may allocate on it, and give it work.
  bool runs_unseen_code = true;
  // LoadedKernel::Occupancy compiles the kernel for that block size, which takes long.
  bool compiles_for_block_size = true;
  bool free_waits_for_device = true;
  // Copy waits for the stream before it writes pageable memory, and reads such memory at once.
  bool copies_pageable_memory_at_once = true;
  // Pin fails for memory that has not yet been unpinned.
  bool pins_pages = true;
  // Its driver shuts down during `exit`, before the program's last calls.
  bool unloads_at_exit = true;
  uint64_t ring_records = 1 << 15;  // A GPU writes in bursts.
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string Name() = 0;
  virtual abi::Target Target() = 0;
  // By the numbers of cudaDeviceAttr, which are also those of CUdevice_attribute.
  virtual std::optional<int> Attribute(int attribute) = 0;
  virtual uint64_t TotalMemory() = 0;
  virtual uint64_t FreeMemory() = 0;
  virtual Capabilities GetCapabilities() = 0;

  virtual Result<Memory> Allocate(MemoryKind kind, uint64_t size) = 0;
  // No pending work may use it. It may wait for the device.
  virtual void Free(const Memory& memory) = 0;
  virtual Result<Memory> Pin(void* host, uint64_t size) = 0;
  virtual void Unpin(const Memory& memory) = 0;
  // The allocation around `address` that code which we cannot see made, if there is one.
  virtual std::optional<Memory> FindForeign(uint64_t address) = 0;

  // Destroying a stream waits for its work.
  virtual Result<std::unique_ptr<Stream>> CreateStream(StreamKind kind) = 0;
  virtual Result<std::shared_ptr<LoadedKernel>> Load(const std::string& name,
                                                     const abi::KernelDescription& description,
                                                     const abi::KernelImage& image) = 0;

  // What a thread of a recursive kernel needs at least, before its checks enlarge its frames.
  virtual void SetStackSize(uint64_t size) = 0;
  // A device that prints at once has no such buffer.
  virtual void SetPrintfBufferSize(uint64_t /*size*/) {}

  // Makes the calling thread's calls to unseen libraries use this device.
  virtual void MakeCurrent() = 0;
  // For those libraries, whose `work` goes to the stream that the vendor's `handle` names: keeps
  // the work from running, and gives a function that puts it on any stream.
  using Replay = std::function<Failure(Stream&)>;
  virtual Result<Replay> Capture(void* /*handle*/, const std::function<void()>& /*work*/) {
    return Error{ErrorKind::kUnsupported, "this device cannot capture the work of a library"};
  }
  virtual Failure AwaitStream(void* /*handle*/) { return std::nullopt; }
  // Waits for all work on the device, that of unseen libraries included.
  virtual Failure Synchronize() = 0;
  // Ends the running launches early, where the device can. See also RingHeader::stop_below.
  virtual void StopLaunches() = 0;
};

}  // namespace devsan
