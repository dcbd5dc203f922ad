// Gathers the accesses of one launch, which arrive lane by lane, into accesses of whole warps.
//
// A lane joins the next pack of its warp that has its site, so a warp whose threads run one after
// another packs as well as one that runs in step. Each thread's own order is kept, and so is the
// order that barriers give.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "runtime/trace/events.h"

namespace devsan::trace {

struct LaneAccess {
  uint64_t block = 0;
  uint32_t thread = 0;
  uint32_t site = 0;
  Space space = Space::kGlobal;
  uint64_t address = 0;
  uint32_t warp_clock = 0;
  uint32_t barrier_clock = 0;
};

class AccessPacker {
 public:
  AccessPacker(uint32_t launch_id, uint32_t warp_size, uint32_t block_threads,
               std::function<void(const Accesses&)> emit);

  void Add(const LaneAccess& access);
  // Emits all that has been added, whole or not.
  void Flush();

 private:
  struct OpenPack {
    uint32_t site;
    Space space;
    uint64_t lanes;
    int first_lane;  // The first to arrive.
    uint64_t first_address;
    uint64_t stride = 0;
    std::vector<uint64_t> addresses{};  // By lane, once they follow no stride.

    uint64_t AddressOf(int lane) const;
    void Join(int lane, uint64_t address);
  };

  struct Warp {
    uint32_t warp_clock = 0;
    uint32_t barrier_clock = 0;
    std::deque<OpenPack> packs;
    uint64_t closed = 0;              // How many packs have left the front.
    std::array<uint64_t, 64> next{};  // By lane: the first pack that it may join.
  };

  using WarpKey = std::pair<uint64_t, uint32_t>;  // The block, and the warp in it.
  using Warps = std::map<WarpKey, Warp>;

  Warps::iterator WarpOf(const LaneAccess& access);
  void CloseFront(Warps::iterator warp);
  Warps::iterator Close(Warps::iterator warp);
  void Emit();

  const uint32_t warp_size_;
  const uint32_t block_threads_;
  const std::function<void(const Accesses&)> emit_;
  Warps warps_;
  size_t open_packs_ = 0;

  Accesses event_;
  uint64_t last_block_ = 0;
  std::unordered_map<uint32_t, uint64_t> last_addresses_;  // By site.
};

}  // namespace devsan::trace
