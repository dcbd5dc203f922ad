#include "runtime/calls/operations/mapped_memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <utility>
#include <vector>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/waits.h"

namespace devsan {
namespace {

constexpr uint64_t kLargestReservation = uint64_t{1} << 44;

Status CheckGranules(uint64_t start, uint64_t size) {
  if (size != 0 && (start | size) % MappedMemory::kGranule == 0) return {};
  return {Code::kInvalidValue, "sizes, offsets and addresses must be multiples of 2 MiB"};
}

// From the devices that may only read each granule, to the granules that each may only read.
std::map<int, std::vector<uint8_t>> ByDevice(const std::vector<DeviceSet>& readers) {
  std::map<int, std::vector<uint8_t>> granules;
  for (size_t granule = 0; granule < readers.size(); ++granule) {
    for (DeviceSet rest = readers[granule]; rest != 0; rest &= rest - 1) {
      granules.try_emplace(std::countr_zero(rest), readers.size()).first->second[granule] = 1;
    }
  }
  return granules;
}

// A pool that grows or shrinks stays one.
void KeepPieces(const Allocation& old, Allocation& run) {
  if (old.End() <= run.begin || run.End() <= old.begin) return;
  run.has_pool = true;
  run.is_frameworks |= old.is_frameworks;
  run.is_graphs |= old.is_graphs;
  const auto keep = [&](const auto& from, auto& to) {
    to.insert(from.lower_bound(run.begin), from.lower_bound(run.End()));
  };
  keep(old.pieces, run.pieces);
  keep(old.freed_pieces, run.freed_pieces);
  keep(old.captured_pieces, run.captured_pieces);
  std::erase_if(run.pieces, [&](const auto& piece) { return piece.second.End() > run.End(); });
}

}  // namespace

Status MappedMemory::Create(Device& device, uint64_t size, PhysicalMemory& physical) {
  const Runtime::Lock lock = runtime_.Enter();

  DEVSAN_TRY(CheckGranules(0, size));
  physical.device = &device;
  DEVSAN_TRY(HoldMemory(runtime_, device, size, physical.charge));
  return MappableMemory::Create(size, physical.bytes);
}

Status MappedMemory::Reserve(uint64_t size, uint64_t alignment, uint64_t& address) {
  DEVSAN_TRY(CheckGranules(0, size));
  if (std::popcount(alignment) > 1) return {Code::kInvalidValue, "the alignment is no power of 2"};
  if (std::max(size, alignment) > kLargestReservation) {
    return {Code::kOutOfMemory, "the virtual device reserves at most 16 TiB at once"};
  }
  alignment = std::max(alignment, kGranule);
  Reservation reservation;
  DEVSAN_TRY(AddressRange::Reserve(size + alignment + 2 * kGranule, reservation.addresses));
  DEVSAN_TRY(AddressRange::Reserve(size, reservation.data));
  DEVSAN_TRY(AddressRange::ReservePlane(size, reservation.plane));
  const uint64_t lowest = reinterpret_cast<uint64_t>(reservation.addresses->data()) + kGranule;
  address = reservation.begin = RoundUp(lowest, alignment);
  const std::scoped_lock lock(mutex_);
  reservations_[address] = std::move(reservation);
  return {};
}

Status MappedMemory::FindReservation(uint64_t address, uint64_t size, Reservation*& reservation) {
  DEVSAN_TRY(CheckGranules(address, size));
  if (const auto above = reservations_.upper_bound(address); above != reservations_.begin()) {
    reservation = &std::prev(above)->second;
    const uint64_t end = reservation->begin + reservation->data->size();
    if (address < end && size <= end - address) return {};
  }
  return {Code::kInvalidValue, "the range is not inside one reservation"};
}

Status MappedMemory::Unreserve(uint64_t address, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  Reservation* reservation = nullptr;
  DEVSAN_TRY(FindReservation(address, size, reservation));
  if (size != reservation->data->size() || !reservation->mappings.empty()) {
    return {Code::kInvalidValue, "the range is not a whole reservation, or is still mapped"};
  }
  reservations_.erase(address);
  return {};
}

Status MappedMemory::Map(uint64_t address, uint64_t size, const PhysicalMemory& physical,
                         uint64_t offset) {
  const std::scoped_lock lock(mutex_);
  Reservation* reservation = nullptr;
  DEVSAN_TRY(FindReservation(address, size, reservation));
  DEVSAN_TRY(CheckGranules(offset, size));
  if (offset > physical.bytes->size() || size > physical.bytes->size() - offset) {
    return {Code::kInvalidValue, "the mapping is larger than its physical memory"};
  }
  Mappings& mappings = reservation->mappings;
  if (const auto after = mappings.lower_bound(address + size);
      after != mappings.begin() &&
      std::prev(after)->first + std::prev(after)->second.size > address) {
    return {Code::kInvalidValue, "a part of the range is mapped already"};
  }
  const uint64_t place = address - reservation->begin;
  DEVSAN_TRY(physical.bytes->MapAt(reservation->data->data() + place, offset, size));
  DEVSAN_TRY(physical.bytes->MapPlaneAt(reservation->plane->data() + place, offset, size));
  mappings[address] = {size, physical.device, physical.charge};
  return {};
}

Status MappedMemory::FindMappings(uint64_t address, uint64_t size, Reservation*& reservation,
                                  std::ranges::subrange<Mappings::iterator>& mappings) {
  DEVSAN_TRY(FindReservation(address, size, reservation));
  mappings = {reservation->mappings.lower_bound(address),
              reservation->mappings.lower_bound(address + size)};
  uint64_t next = address;
  for (const auto& [begin, mapping] : mappings) next += begin == next ? mapping.size : 0;
  if (next == address + size) return {};
  return {Code::kInvalidValue, "the range does not consist of whole mappings"};
}

Status MappedMemory::Unmap(const CallSite& call, uint64_t address, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  Reservation* reservation = nullptr;
  std::ranges::subrange<Mappings::iterator> mappings;
  DEVSAN_TRY(FindMappings(address, size, reservation, mappings));
  reservation->mappings.erase(mappings.begin(), mappings.end());
  DEVSAN_TRY(Rebuild(call, *reservation, address, address + size));
  DEVSAN_TRY(reservation->plane->Clear(address - reservation->begin, size));
  return reservation->data->Clear(address - reservation->begin, size);
}

Status MappedMemory::SetAccess(const CallSite& call, uint64_t address, uint64_t size,
                               const Device& user, bool allowed, bool read_only) {
  const std::scoped_lock lock(mutex_);
  Reservation* reservation = nullptr;
  std::ranges::subrange<Mappings::iterator> mappings;
  DEVSAN_TRY(FindMappings(address, size, reservation, mappings));
  const DeviceSet one = OnlyDevice(user.index());
  for (auto& [begin, mapping] : mappings) {
    mapping.users = (mapping.users & ~one) | (allowed ? one : 0);
    mapping.readers = (mapping.readers & ~one) | (read_only ? one : 0);
  }
  return Rebuild(call, *reservation, address, address + size);
}

Status MappedMemory::Rebuild(const CallSite& call, const Reservation& reservation, uint64_t begin,
                             uint64_t end) {
  Runtime::Lock lock = runtime_.Enter();
  const auto find_old = [&] {
    return runtime_.allocations.FindOverlapping(begin - 1, end - begin + 2);
  };
  if (find_old()) AwaitAll(runtime_, lock);
  uint64_t first = begin;
  uint64_t last = end;
  std::vector<std::shared_ptr<Allocation>> pools;
  while (const std::shared_ptr<Allocation> old = find_old()) {
    first = std::min(first, old->begin);
    last = std::max(last, old->End());
    FreeNow(runtime_, call, old);
    if (old->has_pool) pools.push_back(old);
  }

  const auto stop = reservation.mappings.lower_bound(last);
  for (auto next = reservation.mappings.lower_bound(first); next != stop;) {
    if (next->second.users == 0) {
      ++next;
      continue;
    }
    Device& device = *next->second.device;
    Memory memory{.address = next->first,
                  .data = reservation.data->data() + (next->first - reservation.begin)};
    DeviceSet users = 0;
    std::vector<DeviceSet> readers;
    for (; next != stop && next->first == memory.address + memory.size && next->second.users != 0;
         ++next) {
      memory.size += next->second.size;
      users |= next->second.users;
      readers.resize(memory.size / kGranule, next->second.readers);
    }
    Allocation facts = FactsOf(call, ObjectKind::kDeviceAllocation, memory.size);
    facts.origin = Allocation::Origin::kMapped;
    facts.backing = std::make_shared<std::array<std::shared_ptr<AddressRange>, 2>>(
        std::array{reservation.data, reservation.plane});
    facts.peers = users;
    facts.read_only_granules = ByDevice(readers);
    DEVSAN_TRY(runtime_.Open(device));
    facts.begin = memory.address;
    for (const std::shared_ptr<Allocation>& pool : pools) KeepPieces(*pool, facts);
    runtime_.shadows.ShareWritten(*Adopt(runtime_, device, std::move(facts), memory),
                                  reservation.plane->data() + (memory.address - reservation.begin));
  }
  return {};
}

}  // namespace devsan
