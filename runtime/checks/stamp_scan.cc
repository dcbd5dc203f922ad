#include "runtime/checks/stamp_scan.h"

#include <map>
#include <utility>

namespace devsan {
namespace {

// A flag that a kernel polls, or raises after a fence, is how it talks to the host while it runs.
bool IsHandshake(const abi::Site& site) {
  return site.Info().strength != abi::Strength::kPlain &&
         (site.polls || site.after_fence || site.before_fence || site.Info().Acquires() ||
          site.Info().Releases());
}

struct Scan {
  // Called on a thread of the back end's.
  void operator()(uint64_t offset, std::span<const uint8_t> bytes) const {
    std::map<std::pair<uint32_t, uint32_t>, Finding> findings;  // By launch and site.
    std::shared_ptr<const Launch> owner;
    bool is_rival = false;
    for (uint64_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
      const uint64_t stamp =
          __atomic_load_n(reinterpret_cast<const uint64_t*>(&bytes[at]), __ATOMIC_RELAXED);
      if (stamp < oldest_stamp) continue;
      if (!owner || !owner->facts.Owns(stamp)) {
        owner = owners->FindOwner(stamp_epoch, stamp);
        is_rival = owner && !owner->moment.IsOrderedWith(access->moment);
      }
      if (!is_rival) continue;

      const uint64_t cell = (first_cell + (offset + at) / sizeof(uint64_t)) << cell_shift;
      const std::optional<uint64_t> address =
          FirstIn(access->Parts(), cell, cell + (uint64_t{1} << cell_shift));
      const std::optional<Actor> actor = owner->facts.Decode(stamp);
      if (!address || !actor) continue;
      const abi::Site& site = owner->facts.description->sites[actor->site];
      if ((!access->Writes() && !site.Info().Writes()) || IsHandshake(site)) continue;
      const auto [entry, added] = findings.try_emplace({owner->facts.id, actor->site});
      if (added) {
        entry->second = Describe(*owner, *actor, *address);
      } else {
        ++entry->second.count;
      }
    }
    if (!findings.empty() && access->unwritten) access->unwritten->Raced();
    for (const auto& [key, finding] : findings) reports->Report(finding);
  }

  Finding Describe(const Launch& launch, const Actor& actor, uint64_t address) const {
    Finding finding = launch.facts.NewFinding(FindingKind::kStreamRace, Cause::kMissingEvent);
    finding.object = object;
    finding.accesses = {launch.facts.Describe(actor, address, abi::Space::kGlobal),
                        access->Describe(address)};
    if (launch.moment.tick < access->moment.tick) {
      std::swap(finding.accesses[0], finding.accesses[1]);
      finding.call = access->call.function;
      finding.host_stack = Frames(access->call.stack);
      finding.host_thread = access->call.Thread();
    }
    return finding;
  }

  std::shared_ptr<const HostAccess> access;
  ObjectInfo object;
  uint64_t first_cell;
  uint64_t cell_shift;
  uint32_t stamp_epoch;
  uint64_t oldest_stamp;
  const StampOwners* owners;
  Reports* reports;
};

}  // namespace

Failure ScanStamps(const Allocation& allocation, const std::shared_ptr<const HostAccess>& access,
                   bool atomics, const StampOwners& owners, Reports& reports,
                   const InspectShadow& inspect) {
  const Planes& planes = allocation.planes;
  const Region& region = access->region;
  const uint64_t first_cell = region.begin >> planes.cell_shift;
  const uint64_t cells = ((region.End() - 1) >> planes.cell_shift) - first_cell + 1;
  const uint64_t cells_before = first_cell - (allocation.begin >> planes.cell_shift);
  const Scan scan{.access = access,
                  .object = allocation.InfoAt(region.begin, access->moment.tick),
                  .first_cell = first_cell,
                  .cell_shift = planes.cell_shift,
                  .stamp_epoch = planes.stamp_epoch,
                  .oldest_stamp = owners.OldestStamp(planes.stamp_epoch),
                  .owners = &owners,
                  .reports = &reports};
  for (const ShadowPool::Block* plane : {&planes.writes, &planes.reads, &planes.second_reads}) {
    if (!*plane || (plane != &planes.writes && !access->Writes() && !atomics)) continue;
    DEVSAN_PASS_ON(
        inspect(plane->data + cells_before * sizeof(uint64_t), cells * sizeof(uint64_t), scan));
  }
  return std::nullopt;
}

}  // namespace devsan
