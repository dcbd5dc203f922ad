// What the program can put on a stream, or into a graph.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/backends/backend.h"
#include "runtime/host/modules.h"
#include "runtime/memory/memory_pool.h"
#include "runtime/memory/region.h"
#include "runtime/streams/trusted.h"
#include "support/arithmetic.h"

namespace devsan {

struct KernelLaunch {
  const Symbol* kernel = nullptr;
  Dim3 grid{};
  Dim3 block{};
  uint64_t dynamic_shared_size = 0;
  bool cooperative = false;
  std::string parameters;
  Dim3 cluster{};  // All zero unless the launch gives one.
};

// The two regions have the same width and height, either of which may be zero.
struct Copy {
  Region to;
  Region from;
  // Where the program says that an end is on a device, pageable memory is a mistake.
  bool to_device = false;
  bool from_device = false;
  // Where it says that an end is on the host, device memory is one.
  bool to_host = false;
  bool from_host = false;
  // Of the first layer of a box: the arguments that the program gave, for it to read back.
  std::shared_ptr<const void> box{};
};

struct Fill {
  Region to;
  uint32_t value = 0;
  uint32_t value_size = 1;  // 1, 2 or 4.
};

// When the host waits for a copy or a fill.
enum class Pace : uint8_t {
  kSynchronous,   // Unless it involves only device memory.
  kAsynchronous,  // If it writes pageable memory, or has both ends on the host. Otherwise a
                  // pageable source is read at once.
  kGraph,         // Never. A pageable source is read in stream order.
};

struct HostCall {
  std::function<void()> function;
};

struct Graph;
struct Event;

// During a capture, an external one becomes a node, and any other an edge.
struct RecordEvent {
  std::shared_ptr<Event> event;
  bool external = false;
};

struct AwaitEvent {
  std::shared_ptr<Event> event;
  bool external = false;
};

class Device;

// See graph_memory.h.
struct AllocateInGraph {
  Device* device = nullptr;
  std::shared_ptr<const Memory> memory;
  DeviceSet peers = 0;
};

struct FreeInGraph {
  uint64_t address = 0;
};

struct Condition;

struct Branch {
  enum class Kind : uint8_t {
    kIf,      // Runs the first body unless the condition is zero, and otherwise any second one.
    kWhile,   // Runs the body until the condition is zero.
    kSwitch,  // Runs the body with the condition's number, if there is one.
  };
  Kind kind = Kind::kIf;
  std::shared_ptr<const Condition> condition;
  std::vector<std::shared_ptr<Graph>> bodies;
};

struct Queue;

// Stands in a graph for calls of a framework's. Each launch makes them anew, on its own thread.
struct Replay {
  std::function<Status(const CallSite&, const std::shared_ptr<Queue>&)> run;
  std::vector<uint64_t> pointers;  // Those that it uses.
};

// The first does nothing, and only joins a graph's edges.
using Operation = std::variant<std::monostate, KernelLaunch, Copy, Fill, HostCall, RecordEvent,
                               AwaitEvent, std::shared_ptr<const Graph>, AllocateInGraph,
                               FreeInGraph, Branch, TrustedOperation, Replay>;

}  // namespace devsan
