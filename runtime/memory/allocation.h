// A piece of the program's memory that kernels can reach.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "findings/finding.h"
#include "runtime/backends/backend.h"
#include "runtime/host/call_site.h"
#include "runtime/memory/device.h"
#include "runtime/memory/region.h"
#include "runtime/memory/shadow_pool.h"
#include "runtime/memory/tick.h"

namespace devsan {

constexpr bool IsHostKind(ObjectKind kind) {
  return kind == ObjectKind::kPinnedAllocation || kind == ObjectKind::kManagedAllocation ||
         kind == ObjectKind::kRegisteredHostMemory;
}

class MappableMemory;

// What reports say about an allocation, a variable or a piece of a pool.
struct Object {
  ObjectKind kind = ObjectKind::kDeviceAllocation;
  std::string name;
  uint64_t begin = 0;
  uint64_t size = 0;
  SharedStack allocated_at;
  SharedStack freed_at;
  Tick freed_tick = kNever;  // Operations from this one on find it freed.
  // Of a pool's piece: the last one that had some of its bytes, if that is known.
  std::shared_ptr<const Object> previous;

  uint64_t End() const { return begin + size; }
  bool Holds(uint64_t address) const { return address - begin < size; }
  bool IsFreed() const { return freed_tick != kNever; }
  // As the operation at `tick` finds it.
  ObjectInfo Info(Tick tick = kNever - 1) const {
    const bool freed = freed_tick <= tick;
    return {
        kind, name, begin, size, freed, Frames(allocated_at), Frames(freed ? freed_at : nullptr)};
  }
};

// An allocation's shadow; see abi::ObjectView.
struct Planes {
  // What is known once the work that is enqueued has run. A `written` plane, once it exists, is
  // kept true as well, because a pending launch may be using it.
  enum class Written : uint8_t { kNothing, kUnknown, kEverything };

  // False where writes that we do not see are expected. It then always counts as written.
  bool tracks_writes = false;
  // Other mappings or processes change `written` too, so the state stays unknown.
  bool shares_written = false;
  Written state = Written::kEverything;
  // In a pool, whose state is hardly ever known: some ranges that are written, from begin to end.
  std::map<uint64_t, uint64_t> written_ranges;
  uint8_t cell_shift = 2;
  uint32_t stamp_epoch = 0;
  Device* owner = nullptr;  // Whose memory they are in.
  ShadowPool::Block written;
  ShadowPool::Block writes;
  ShadowPool::Block reads;
  ShadowPool::Block second_reads;
};

// What the program has said about some pages of managed memory. A place is a device's ordinal.
struct Placement {
  static constexpr int kHost = -1;
  static constexpr int kNowhere = -2;

  bool is_mostly_read = false;
  int preferred = kNowhere;
  int last_prefetched = kNowhere;
  std::set<int> users;
};

struct Allocation : Object {
  enum class Origin : uint8_t {
    kCall,           // A call of the program's made it.
    kStreamOrdered,  // Likewise, and on a stream.
    kModule,         // A variable, or a workspace of the runtime's.
    kForeign,        // Code that we cannot see made it.
    kImported,       // Another process made it.
    kMapped,         // The program mapped it into addresses that it had reserved.
    kHeap,           // A kernel made it.
  };

  Origin origin = Origin::kCall;
  std::shared_ptr<const HostThread> allocated_by;  // May be null.
  Memory memory;
  Device* device = nullptr;
  ContextId context = nullptr;
  unsigned flags = 0;              // The API's own.
  std::string_view initial_bytes;  // A variable's; they are never freed.

  // If this is set, it keeps `memory`, and the allocation does not own that.
  std::shared_ptr<const void> backing;
  const MappableMemory* shared = nullptr;  // Within `backing`, if other processes can reach it.
  std::shared_ptr<MemoryPool> pool;        // It counts the allocation until that is freed.
  // If this is set, it replaces the devices' peer access.
  std::optional<DeviceSet> peers;
  // By the index of a device that may only read some of it: a flag for each granule.
  std::map<int, std::vector<uint8_t>> read_only_granules;

  // If there is a pool in it, kernels reach only the pieces.
  bool has_pool = false;
  std::map<uint64_t, Object> pieces;
  std::map<uint64_t, Object> freed_pieces;
  Tick last_piece_freed = 0;
  bool is_frameworks = false;  // The framework keeps it for its pool, so it is no leak.
  bool is_graphs = false;      // Graphs go on using the pieces that the pool has freed.
  // Copies of the pieces that graphs use. Each learns of its piece's end.
  std::map<uint64_t, std::shared_ptr<Object>> captured_pieces;

  // The rest needs the runtime's lock.
  Planes planes;
  // A launch that we could not run should perhaps have written it, so its bytes prove nothing.
  bool spoiled = false;
  bool has_blocking_transfers = false;       // A synchronous copy or memset on it blocks the host.
  uint64_t buffer_id = 0;                    // Zero until the program asks.
  std::map<uint64_t, Placement> placements;  // Each holds from its address to the next.
  // Work that is not ordered after this point still reaches it.
  std::optional<StreamPoint> freed_on_stream;

  bool IsHostVisible() const { return memory.kind != MemoryKind::kDevice; }
  bool IsReachedBy(const Device& user) const {
    if (IsHostVisible() || &user == device) return true;
    return peers ? (*peers & OnlyDevice(user.index())) != 0 : user.Reaches(device->index());
  }
  // Whether that is known without a look at the plane.
  bool IsWritten(const Region& region) const;
  // The object that the operation at `tick` found at `address`: a piece, or else the allocation.
  ObjectInfo InfoAt(uint64_t address, Tick tick = kNever - 1) const;
  uint8_t* DataAt(uint64_t address) const { return memory.data + (address - begin); }
  uint8_t* WrittenAt(uint64_t address) const {
    return planes.written.data + begin % 32 + (address - begin);
  }
};

}  // namespace devsan
