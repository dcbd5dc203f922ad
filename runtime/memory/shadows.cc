#include "runtime/memory/shadows.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace devsan {
namespace {

using Written = Planes::Written;

// Kernels may read a plane in vectors.
constexpr uint64_t kSlack = 32;
constexpr uint8_t kAllBits = 0xff;
constexpr Need kWhatExists = {.sees_written = true, .changes_written = true, .race_planes = 3};

auto RacePlanesOf(auto& planes) {
  return std::array{&planes.writes, &planes.reads, &planes.second_reads};
}

// GPUs do not reach one another's shadow.
bool CanUse(const Device& device, const Planes& planes) {
  return planes.owner == &device || device.capabilities().shadow_is_host_memory;
}

Region Whole(const Allocation& allocation) { return {allocation.begin, allocation.size}; }

bool IsWhole(const Allocation& allocation, const Region& region) {
  return region.IsContiguous() && region.Span() == allocation.size;
}

Failure FillWritten(const Allocation& allocation, const Region& region, uint8_t value,
                    Stream& stream) {
  return stream.Fill(allocation.WrittenAt(region.begin), value, region.width, region.height,
                     std::max(region.pitch, region.width));
}

void ForgetRanges(Planes& planes, const Region& region) {
  auto& ranges = planes.written_ranges;
  auto first = ranges.lower_bound(region.begin);
  if (first != ranges.begin() && std::prev(first)->second > region.begin) --first;
  ranges.erase(first, ranges.lower_bound(region.End()));
}

void SetRules(abi::ObjectView& view, const Allocation& allocation, const Device& device) {
  if (allocation.kind == ObjectKind::kConstantVariable) view.rules |= abi::kReadOnly;
  if (allocation.has_pool || allocation.kind == ObjectKind::kRegisteredHostMemory) {
    view.rules |= abi::kHasCloseNeighbours;
  }
  const auto granules = allocation.read_only_granules.find(device.index());
  if (granules == allocation.read_only_granules.end()) return;
  const auto first = reinterpret_cast<uint64_t>(
      &granules->second[(view.begin - allocation.begin) >> abi::kGranuleBits]);
  view.rules |= abi::kPartlyReadOnly;
  view.granules_high = static_cast<uint16_t>(first >> 32);
  view.granules_low = static_cast<uint32_t>(first);
}

}  // namespace

Need Need::Of(const abi::Usage& usage, abi::Checks checks, bool launches_can_overlap) {
  Need need;
  if (!usage.Any()) return need;
  if ((checks & abi::kCheckUnwritten) != 0) {
    need.sees_written = true;
    need.changes_written = usage.Modifies();
  }
  if ((checks & abi::kCheckRaces) != 0 && (usage.Modifies() || launches_can_overlap)) {
    need.race_planes = launches_can_overlap ? 2 : 1;
    if (usage.reads || usage.atomics) need.race_planes = 3;
    need.cell_shift = usage.cell_shift;
  }
  return need;
}

void Need::Add(const Need& other) {
  sees_written |= other.sees_written;
  changes_written |= other.changes_written;
  race_planes = std::max(race_planes, other.race_planes);
  cell_shift = std::min(cell_shift, other.cell_shift);
}

Shadows::Shadows(const Devices& devices, const Allocations& allocations, const Tick& now)
    : devices_(devices), allocations_(allocations), graveyard_(now), per_device_(devices.size()) {}

void Shadows::Add(Allocation& allocation) {
  allocation.planes.owner = allocation.device;
  allocation.planes.tracks_writes &= !assume_all_written_;
  SetState(allocation,
           allocation.planes.tracks_writes ? allocation.planes.state : Written::kEverything);
  Relist(allocation);
}

void Shadows::AssumeAllWritten() {
  assume_all_written_ = true;
  for (const std::shared_ptr<Allocation>& allocation : allocations_.All()) {
    if (!allocation->freed_on_stream) AssumeWritten(*allocation);
  }
}

void Shadows::AssumeWritten(Allocation& allocation) {
  Drop(allocation.planes, allocation.planes.written);
  allocation.planes.tracks_writes = false;
  SetState(allocation, Written::kEverything);
  Relist(allocation);
}

void Shadows::ShareWritten(Allocation& allocation, uint8_t* plane) {
  Planes& planes = allocation.planes;
  if (!planes.tracks_writes) return;
  Drop(planes, planes.written);
  planes.shares_written = true;
  planes.written = {.data = plane, .size = allocation.size};
  SetState(allocation, Written::kUnknown);
  Relist(allocation);
}

void Shadows::Remove(Allocation& allocation) {
  Unlist(allocation);
  not_all_written_.erase(&allocation);
  nothing_written_.erase(&allocation);
  with_written_ranges_.erase(&allocation);
  Drop(allocation.planes, allocation.planes.written);
  for (ShadowPool::Block* plane : RacePlanesOf(allocation.planes)) Drop(allocation.planes, *plane);
}

void Shadows::Unlist(Allocation& allocation) {
  for (PerDevice& mine : per_device_) {
    mine.unlisted.erase(&allocation);
    mine.unprepared.erase(&allocation);
  }
  UnlistPiece(allocation.begin);
  for (const auto& [begin, piece] : allocation.pieces) UnlistPiece(begin);
}

void Shadows::Relist(Allocation& allocation) {
  for (const std::unique_ptr<Device>& device : devices_) {
    if (!allocation.IsReachedBy(*device)) continue;
    per_device_[device->index()].unlisted.insert(&allocation);
    per_device_[device->index()].unprepared.insert(&allocation);
  }
}

void Shadows::UnlistPiece(uint64_t begin) {
  for (const std::unique_ptr<Device>& device : devices_) {
    if (device->IsOpen()) device->table().Erase(begin);
  }
}

void Shadows::RelistPiece(Allocation& allocation, uint64_t begin) {
  UnlistPiece(begin);
  if (!allocation.pieces.contains(begin)) return;
  for (const std::unique_ptr<Device>& device : devices_) {
    PerDevice& mine = per_device_[device->index()];
    if (!allocation.IsReachedBy(*device) || mine.unlisted.contains(&allocation)) continue;
    mine.unlisted_pieces.emplace_back(allocations_.Find(begin, false), begin);
  }
}

Failure Shadows::Hide(Allocation& allocation, Stream& stream) {
  const auto hide = [&](uint64_t begin) -> Failure {
    for (const std::unique_ptr<Device>& device : devices_) {
      void* size = device->IsOpen() ? device->table().SizeOnDevice(begin) : nullptr;
      if (size != nullptr)
        DEVSAN_PASS_ON(stream.Fill(size, 0, sizeof(uint64_t), 1, sizeof(uint64_t)));
    }
    return std::nullopt;
  };
  for (const auto& [begin, piece] : allocation.pieces) DEVSAN_PASS_ON(hide(begin));
  return hide(allocation.begin);
}

void Shadows::SetState(Allocation& allocation, Written state) {
  if (allocation.planes.shares_written) state = Written::kUnknown;
  allocation.planes.state = state;
  if (state == Written::kNothing) {
    nothing_written_.insert(&allocation);
  } else {
    nothing_written_.erase(&allocation);
  }
  if (state != Written::kEverything) {
    not_all_written_.insert(&allocation);
    return;
  }
  not_all_written_.erase(&allocation);
  for (PerDevice& mine : per_device_) mine.unprepared.insert(&allocation);
}

Failure Shadows::AddPlane(Allocation& allocation, ShadowPool::Block& plane, uint64_t size) {
  Result<ShadowPool::Block> block = allocation.planes.owner->pool().Allocate(size + kSlack);
  if (!block) {
    if (block.error().kind != ErrorKind::kOutOfMemory) return block.error();
    return Error{ErrorKind::kOutOfMemory,
                 "the device has too little memory for " + std::to_string(size) +
                     " more bytes of shadow, for an allocation of " +
                     std::to_string(allocation.size) +
                     " bytes; use a smaller input, or run one tool at a time: --tool memcheck "
                     "needs no shadow, and --tool initcheck one byte for each byte"};
  }
  plane = *block;
  Relist(allocation);
  return std::nullopt;
}

void Shadows::Drop(const Planes& planes, ShadowPool::Block& plane) {
  if (!plane) return;
  if (!planes.shares_written || &plane != &planes.written) {
    graveyard_.Bury([owner = planes.owner, block = plane] { owner->pool().Free(block); });
  }
  plane = {};
}

Failure Shadows::MakeWrittenPlane(Allocation& allocation) {
  Planes& planes = allocation.planes;
  if (planes.written) return std::nullopt;
  DEVSAN_PASS_ON(AddPlane(allocation, planes.written, allocation.begin % 32 + allocation.size));
  DeviceAccess& access = planes.owner->access();
  if (planes.state == Written::kEverything) {
    DEVSAN_PASS_ON(access.Fill(allocation.WrittenAt(allocation.begin), kAllBits, allocation.size));
  }
  return access.Flush();
}

void Shadows::StartEpoch(uint32_t epoch, const std::vector<std::shared_ptr<Marker>>& pending,
                         bool replace) {
  epoch_ = epoch;
  replace_old_planes_ = replace;
  for (PerDevice& mine : per_device_) mine.clearing_waits_for = pending;
}

Result<Stream*> Shadows::ClearingStream(Device& device) {
  PerDevice& mine = per_device_[device.index()];
  if (!mine.clearing) {
    Result<std::unique_ptr<Stream>> stream =
        device.backend().CreateStream(StreamKind::kNonBlocking);
    if (!stream) return stream.error();
    mine.clearing = std::move(*stream);
  }
  for (const std::shared_ptr<Marker>& marker : std::exchange(mine.clearing_waits_for, {})) {
    if (Failure failure = mine.clearing->WaitFor(marker)) return *failure;
  }
  mine.cleared_more = true;
  return mine.clearing.get();
}

Failure Shadows::PrepareRacePlanes(Allocation& allocation, const Need& need) {
  Planes& planes = allocation.planes;
  const auto race_planes = RacePlanesOf(planes);
  const bool view_is_final = allocation.freed_on_stream && planes.writes;
  if (need.cell_shift < planes.cell_shift && !view_is_final) {
    for (ShadowPool::Block* plane : race_planes) Drop(planes, *plane);
    planes.cell_shift = need.cell_shift;
  }
  const bool is_old = std::exchange(planes.stamp_epoch, epoch_) != epoch_ && planes.writes;
  if (is_old && replace_old_planes_ && !view_is_final) {
    for (ShadowPool::Block* plane : race_planes) Drop(planes, *plane);
    Relist(allocation);
  } else if (is_old) {
    Result<Stream*> clearing = ClearingStream(*planes.owner);
    if (!clearing) return clearing.error();
    for (const ShadowPool::Block* plane : race_planes) {
      if (*plane) DEVSAN_PASS_ON((*clearing)->Fill(plane->data, 0, plane->size, 1, plane->size));
    }
  }
  const uint64_t cells =
      (allocation.End() >> planes.cell_shift) - (allocation.begin >> planes.cell_shift) + 1;
  for (int i = 0; i < need.race_planes; ++i) {
    if (!*race_planes[i]) {
      DEVSAN_PASS_ON(AddPlane(allocation, *race_planes[i], cells * sizeof(uint64_t)));
    }
  }
  return std::nullopt;
}

Failure Shadows::Prepare(Allocation& allocation, Device& device, const Need& need) {
  Planes& planes = allocation.planes;
  if (allocation.IsHostVisible() && need.race_planes != 0 && !CanUse(device, planes)) {
    for (ShadowPool::Block* plane : RacePlanesOf(planes)) Drop(planes, *plane);
    Relist(allocation);
  }
  if (allocation.IsHostVisible() && !planes.writes) planes.owner = &device;
  if (!CanUse(device, planes)) return std::nullopt;
  if (planes.tracks_writes &&
      (need.changes_written || (need.sees_written && planes.state == Written::kNothing))) {
    DEVSAN_PASS_ON(MakeWrittenPlane(allocation));
    if (planes.state != Written::kUnknown) SetState(allocation, Written::kUnknown);
  }
  // The table shows every plane, so one that this launch does not need must be up to date too.
  if (need.race_planes == 0 && !planes.writes) return std::nullopt;
  return PrepareRacePlanes(allocation, need);
}

Failure Shadows::PrepareAll(Device& device, const Need& need) {
  PerDevice& mine = per_device_[device.index()];
  const Need before = mine.need_of_all;
  mine.need_of_all.Add(need);
  if (mine.need_of_all != before || std::exchange(mine.epoch_of_all, epoch_) != epoch_) {
    for (const std::shared_ptr<Allocation>& allocation : allocations_.All()) {
      mine.unprepared.insert(allocation.get());
    }
  }
  for (Allocation* allocation : std::vector(mine.unprepared.begin(), mine.unprepared.end())) {
    if (allocation->IsReachedBy(device) && !allocation->freed_on_stream) {
      DEVSAN_PASS_ON(Prepare(*allocation, device, mine.need_of_all));
    }
  }
  mine.unprepared = std::unordered_set<Allocation*>();  // `clear` would keep a million buckets.
  return std::nullopt;
}

void Shadows::PrepareForStrayStores(Device& device) {
  for (Allocation* allocation : std::vector(nothing_written_.begin(), nothing_written_.end())) {
    if (!allocation->IsReachedBy(device) || allocation->freed_on_stream) continue;
    if (!CanUse(device, allocation->planes) || MakeWrittenPlane(*allocation)) continue;
    SetState(*allocation, Written::kUnknown);
  }
}

abi::ObjectView Shadows::ViewOf(const Allocation& allocation, const Object& object,
                                const Device& device, const Need& need) {
  const Planes& planes = allocation.planes;
  abi::ObjectView view{.begin = object.begin,
                       .size = object.size,
                       .data = allocation.DataAt(object.begin),
                       .cell_shift = planes.cell_shift};
  SetRules(view, allocation, device);
  if (!CanUse(device, planes)) return view;
  if (planes.written &&
      (need.changes_written || (need.sees_written && planes.state != Written::kEverything))) {
    view.written = allocation.WrittenAt(object.begin);
  }
  const uint64_t first_cell =
      (object.begin >> planes.cell_shift) - (allocation.begin >> planes.cell_shift);
  const std::array shown = {&view.writes, &view.reads, &view.second_reads};
  for (int i = 0; i < need.race_planes; ++i) {
    const ShadowPool::Block& plane = *RacePlanesOf(planes)[i];
    if (plane) *shown[i] = reinterpret_cast<uint64_t*>(plane.data) + first_cell;
  }
  return view;
}

Failure Shadows::List(Allocation& allocation, const Object& object, Device& device) {
  // A new view would bring back an object that is being hidden.
  if (allocation.freed_on_stream) return std::nullopt;
  return device.table().Set(ViewOf(allocation, object, device, kWhatExists));
}

Failure Shadows::PrepareForAll(Allocation& allocation, Device& device) {
  return Prepare(allocation, device, per_device_[device.index()].need_of_all);
}

Failure Shadows::PublishTable(Device& device) {
  PerDevice& mine = per_device_[device.index()];
  for (Allocation* allocation : mine.unlisted) {
    if (!allocation->has_pool) DEVSAN_PASS_ON(List(*allocation, *allocation, device));
    for (const auto& [begin, piece] : allocation->pieces) {
      DEVSAN_PASS_ON(List(*allocation, piece, device));
    }
  }
  if (!mine.unlisted.empty()) mine.unlisted = std::unordered_set<Allocation*>();
  for (const auto& [holder, begin] : std::exchange(mine.unlisted_pieces, {})) {
    const std::shared_ptr<Allocation> allocation = holder.lock();
    if (allocation && !allocation->IsFreed() && allocation->pieces.contains(begin)) {
      DEVSAN_PASS_ON(List(*allocation, allocation->pieces.at(begin), device));
    }
  }
  DEVSAN_PASS_ON(device.table().Upload(device.access()));
  DEVSAN_PASS_ON(device.access().Flush());
  graveyard_.Bury(device.table().TakeGarbage());
  return std::nullopt;
}

Failure Shadows::Publish(Device& device, Stream& stream) {
  DEVSAN_PASS_ON(PublishTable(device));
  for (PerDevice& owner : per_device_) {
    if (std::exchange(owner.cleared_more, false)) {
      Result<std::shared_ptr<Marker>> marker = owner.clearing->Mark(false);
      if (!marker) return marker.error();
      owner.cleared = *marker;
    }
    if (owner.cleared && owner.cleared->Reached()) owner.cleared = nullptr;
    if (owner.cleared) DEVSAN_PASS_ON(stream.WaitFor(owner.cleared));
  }
  return std::nullopt;
}

void Shadows::NoteStores(Allocation& allocation, const Object& object) {
  ForgetRanges(allocation.planes, {object.begin, object.size});
}

void Shadows::NoteStoresAnywhere() {
  for (Allocation* allocation : with_written_ranges_) allocation->planes.written_ranges.clear();
  with_written_ranges_.clear();
}

Failure Shadows::MarkUnwritten(Allocation& allocation, const Region& region) {
  Planes& planes = allocation.planes;
  ForgetRanges(planes, region);
  if (!planes.tracks_writes || planes.state == Written::kNothing) return std::nullopt;
  DEVSAN_PASS_ON(MakeWrittenPlane(allocation));
  SetState(allocation, Written::kUnknown);
  DeviceAccess& access = planes.owner->access();
  DEVSAN_PASS_ON(access.Fill(allocation.WrittenAt(region.begin), 0, region.width));
  return access.Flush();
}

Failure Shadows::MarkWritten(Allocation& allocation, const Region& region, Stream& stream) {
  if (allocation.IsWritten(region)) return std::nullopt;
  if (allocation.has_pool && region.IsContiguous()) {
    ForgetRanges(allocation.planes, region);
    allocation.planes.written_ranges[region.begin] = region.End();
    with_written_ranges_.insert(&allocation);
  }
  const bool whole = IsWhole(allocation, region);
  if (!whole) DEVSAN_PASS_ON(MakeWrittenPlane(allocation));
  SetState(allocation, whole ? Written::kEverything : Written::kUnknown);
  if (!allocation.planes.written) return std::nullopt;
  return FillWritten(allocation, region, kAllBits, stream);
}

Failure Shadows::MarkAllWritten(const Device& device, Stream& stream, Tick writer) {
  last_unseen_writer_ = writer;
  for (Allocation* allocation : std::vector(not_all_written_.begin(), not_all_written_.end())) {
    if (allocation->IsReachedBy(device)) {
      DEVSAN_PASS_ON(MarkWritten(*allocation, Whole(*allocation), stream));
    }
  }
  return std::nullopt;
}

Failure Shadows::CarryWritten(Allocation& to, const Region& to_region, Allocation& from,
                              const Region& from_region, Stream& stream) {
  const Written source = from.planes.state;
  if (from.IsWritten(from_region)) return MarkWritten(to, to_region, stream);
  if (!to.planes.tracks_writes) return std::nullopt;
  ForgetRanges(to.planes, to_region);
  if (source == Written::kNothing && to.planes.state == Written::kNothing) return std::nullopt;
  DEVSAN_PASS_ON(MakeWrittenPlane(to));
  SetState(to, Written::kUnknown);
  if (source == Written::kNothing) return FillWritten(to, to_region, 0, stream);
  return stream.Copy({.to = to.WrittenAt(to_region.begin),
                      .from = from.WrittenAt(from_region.begin),
                      .width = to_region.width,
                      .height = to_region.height,
                      .to_pitch = to_region.pitch,
                      .from_pitch = from_region.pitch});
}

Failure Shadows::SetWritten(Allocation& allocation, const Region& region, const uint8_t* bits,
                            Stream& stream) {
  if (!allocation.planes.tracks_writes) return std::nullopt;
  DEVSAN_PASS_ON(MakeWrittenPlane(allocation));
  SetState(allocation, Written::kUnknown);
  ForgetRanges(allocation.planes, region);
  return stream.Copy({allocation.WrittenAt(region.begin), bits, region.width, region.height,
                      region.pitch, region.pitch});
}

Failure Shadows::SwapWritten(Allocation& one, const Region& one_region, Allocation& other,
                             const Region& other_region, Stream& stream) {
  if (one.planes.state == Written::kEverything) {
    DEVSAN_PASS_ON(CarryWritten(one, one_region, other, other_region, stream));
    return MarkWritten(other, other_region, stream);
  }
  if (!other.planes.tracks_writes) return MarkWritten(one, one_region, stream);
  DEVSAN_PASS_ON(MakeWrittenPlane(one));
  DEVSAN_PASS_ON(MakeWrittenPlane(other));
  const uint64_t width = one_region.width;
  const uint64_t height = one_region.height;
  ShadowPool::Block kept;
  DEVSAN_PASS_ON(AddPlane(one, kept, width * height));
  DEVSAN_PASS_ON(one.planes.owner->access().Flush());
  DEVSAN_PASS_ON(stream.Copy(
      {kept.data, one.WrittenAt(one_region.begin), width, height, width, one_region.pitch}));
  DEVSAN_PASS_ON(CarryWritten(one, one_region, other, other_region, stream));
  SetState(other, Written::kUnknown);
  ForgetRanges(other.planes, other_region);
  DEVSAN_PASS_ON(stream.Copy(
      {other.WrittenAt(other_region.begin), kept.data, width, height, other_region.pitch, width}));
  Drop(one.planes, kept);
  return std::nullopt;
}

}  // namespace devsan
