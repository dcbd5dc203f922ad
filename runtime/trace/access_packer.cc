#include "runtime/trace/access_packer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace devsan::trace {
namespace {

// How many packs a lane may pass over, having branched around them.
constexpr uint64_t kLookAhead = 32;
constexpr size_t kMaxOpenPacks = 1 << 16;
constexpr size_t kMaxOpenWarps = 1 << 14;
constexpr size_t kPacksInEvent = 1 << 12;

uint64_t FirstLanes(uint32_t count) { return ~uint64_t{0} >> (64 - count); }

}  // namespace

uint64_t AccessPacker::OpenPack::AddressOf(int lane) const {
  return addresses.empty() ? first_address + stride * (lane - first_lane) : addresses[lane];
}

void AccessPacker::OpenPack::Join(int lane, uint64_t address) {
  if (std::has_single_bit(lanes)) {
    // The sign goes on last, because the lowest number has no negative.
    const auto distance = static_cast<int64_t>(address - first_address);
    stride = distance / std::abs(lane - first_lane);
    if (lane < first_lane) stride = 0 - stride;
  }
  lanes |= uint64_t{1} << lane;
  if (AddressOf(lane) == address) return;
  if (addresses.empty()) {
    std::vector<uint64_t> all(64);
    for (int i = 0; i < 64; ++i) all[i] = AddressOf(i);
    addresses = std::move(all);
  }
  addresses[lane] = address;
}

AccessPacker::AccessPacker(uint32_t launch_id, uint32_t warp_size, uint32_t block_threads,
                           std::function<void(const Accesses&)> emit)
    : warp_size_(warp_size), block_threads_(block_threads), emit_(std::move(emit)) {
  event_.launch_id = launch_id;
}

AccessPacker::Warps::iterator AccessPacker::WarpOf(const LaneAccess& access) {
  const WarpKey key(access.block, access.thread / warp_size_);
  auto warp = warps_.find(key);
  if (warp != warps_.end()) {
    if (warp->second.warp_clock == access.warp_clock &&
        warp->second.barrier_clock == access.barrier_clock)
      return warp;
    Close(warp);
  }
  // What the block did before its last barrier goes first.
  for (warp = warps_.lower_bound({access.block, 0});
       warp != warps_.end() && warp->first.first == access.block;) {
    warp = warp->second.barrier_clock < access.barrier_clock ? Close(warp) : std::next(warp);
  }
  warp = warps_.try_emplace(key).first;
  warp->second.warp_clock = access.warp_clock;
  warp->second.barrier_clock = access.barrier_clock;
  return warp;
}

void AccessPacker::Add(const LaneAccess& access) {
  const auto entry = WarpOf(access);
  Warp& warp = entry->second;
  const int lane = static_cast<int>(access.thread % warp_size_);
  uint64_t index = std::max(warp.next[lane], warp.closed) - warp.closed;
  const uint64_t end = std::min<uint64_t>(index + kLookAhead, warp.packs.size());
  while (index < end &&
         (warp.packs[index].site != access.site || warp.packs[index].space != access.space)) {
    ++index;
  }
  if (index < end) {
    warp.packs[index].Join(lane, access.address);
  } else {
    index = warp.packs.size();
    warp.packs.push_back({access.site, access.space, uint64_t{1} << lane, lane, access.address});
    ++open_packs_;
  }
  warp.next[lane] = warp.closed + index + 1;

  const uint64_t all = FirstLanes(std::min(warp_size_, block_threads_ - (access.thread - lane)));
  while (!warp.packs.empty() && warp.packs.front().lanes == all) CloseFront(entry);
  if (warp.packs.empty()) warps_.erase(entry);
  if (open_packs_ > kMaxOpenPacks || warps_.size() > kMaxOpenWarps) Flush();
}

void AccessPacker::CloseFront(Warps::iterator warp) {
  const OpenPack& open = warp->second.packs.front();
  const auto [block, warp_index] = warp->first;
  uint64_t address = open.AddressOf(std::countr_zero(open.lanes));
  Pack& pack = event_.packs.emplace_back(Pack{
      .site = open.site,
      .space = open.space,
      .block_step = static_cast<int64_t>(block - std::exchange(last_block_, block)),
      .warp = warp_index,
      .absent_lanes = FirstLanes(warp_size_) & ~open.lanes,
      .address_step =
          static_cast<int64_t>(address - std::exchange(last_addresses_[open.site], address)),
      .barrier_clock = warp->second.barrier_clock,
  });
  if (open.addresses.empty()) {
    pack.stride = static_cast<int64_t>(open.stride);
  } else {
    for (uint64_t rest = open.lanes & (open.lanes - 1); rest != 0; rest &= rest - 1) {
      const uint64_t next = open.addresses[std::countr_zero(rest)];
      pack.steps.push_back(static_cast<int64_t>(next - std::exchange(address, next)));
    }
  }
  warp->second.packs.pop_front();
  ++warp->second.closed;
  --open_packs_;
  if (event_.packs.size() == kPacksInEvent) Emit();
}

AccessPacker::Warps::iterator AccessPacker::Close(Warps::iterator warp) {
  while (!warp->second.packs.empty()) CloseFront(warp);
  return warps_.erase(warp);
}

void AccessPacker::Flush() {
  while (!warps_.empty()) Close(warps_.begin());
  if (!event_.packs.empty()) Emit();
}

void AccessPacker::Emit() {
  emit_(event_);
  event_.packs.clear();
  last_block_ = 0;
  last_addresses_.clear();
}

}  // namespace devsan::trace
