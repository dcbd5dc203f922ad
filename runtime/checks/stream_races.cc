#include "runtime/checks/stream_races.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace devsan {
namespace {

InspectShadow InspectAtOnce(const Allocation& allocation) {
  return [&access = allocation.planes.owner->access()](const uint8_t* data, uint64_t size,
                                                       const Inspector::Visitor& visit) {
    const Failure failure = access.Inspect(data, size, visit);
    return failure ? failure : access.Flush();
  };
}

VectorClock Everything() {
  VectorClock clock;
  clock.RaiseFloor(kNever - 1);
  return clock;
}

bool StoreTheSame(const HostAccess& one, const HostAccess& other) {
  return one.content && one.content == other.content &&
         (one.content->is_one_byte_repeated || one.region == other.region);
}

}  // namespace

void StreamRaces::NoteStream(StreamId stream) {
  many_streams_ |= only_stream_ != 0 && only_stream_ != stream;
  only_stream_ = stream;
}

void StreamRaces::Note(LaunchesByStream& launches, const Moment& launch, const abi::Usage& usage) {
  const auto append = [&](std::deque<Tick>& ticks) {
    ticks.push_back(launch.tick);
    if (ticks.size() > kMaxRemembered) ticks.pop_front();
  };
  if (usage.Any()) append(launches[launch.stream].touching);
  if (usage.Modifies()) append(launches[launch.stream].modifying);
}

void StreamRaces::Forget(LaunchesByStream& launches, const VectorClock& host) {
  for (auto next = launches.begin(); next != launches.end();) {
    auto& [stream, mine] = *next;
    for (std::deque<Tick>* ticks : {&mine.touching, &mine.modifying}) {
      ticks->erase(ticks->begin(), std::ranges::upper_bound(*ticks, host.Get(stream)));
    }
    next = mine.touching.empty() ? launches.erase(next) : std::next(next);
  }
}

void StreamRaces::FindRivals(Watched& watched, const LaunchesByStream& launches) {
  const HostAccess& access = *watched.access;
  for (const auto& [stream, mine] : launches) {
    const std::deque<Tick>& ticks = access.Writes() ? mine.touching : mine.modifying;
    const auto first = std::ranges::upper_bound(ticks, access.moment.past.Get(stream));
    if (first == ticks.end()) continue;
    Rivals& rivals = watched.rivals.try_emplace(stream, Rivals{kNever, 0}).first->second;
    rivals = {std::min(rivals.first, *first), std::max(rivals.last, ticks.back())};
  }
}

void StreamRaces::ReportConflict(const Allocation& allocation, const HostAccess& earlier,
                                 const HostAccess& later) {
  if (!earlier.Writes() && !later.Writes()) return;
  const std::optional<uint64_t> address = FirstShared(later.Parts(), earlier.Parts());
  if (!address) return;
  Finding finding = later.call.NewFinding(FindingKind::kStreamRace, Cause::kMissingEvent);
  if (StoreTheSame(earlier, later)) {
    finding.severity = Severity::kWarning;
    finding.cause = Cause::kSameValue;
  }
  finding.accesses = {later.Describe(*address), earlier.Describe(*address)};
  finding.object = allocation.InfoAt(*address, earlier.moment.tick);
  if (finding.object->freed) finding.cause = Cause::kReusedTooEarly;
  reports_.Report(finding);
  for (const HostAccess* access : {&earlier, &later}) {
    if (access->unwritten) access->unwritten->Raced();
  }
}

Failure StreamRaces::Add(Allocation& allocation, std::shared_ptr<const HostAccess> access) {
  const Moment& moment = access->moment;
  NoteStream(moment.stream);
  Uses& uses = uses_[&allocation];
  for (const auto& [stream, earlier] : uses.accesses) {
    for (auto other = earlier.rbegin();
         other != earlier.rend() && !other->access->moment.IsIn(moment.past); ++other) {
      ReportConflict(allocation, *other->access, *access);
    }
  }

  std::deque<Watched>& mine = uses.accesses[moment.stream];
  mine.push_back({std::move(access), {}});
  FindRivals(mine.back(), uses.launches);
  FindRivals(mine.back(), everywhere_);
  next_to_prune_.Lower(&allocation, moment.stream, moment.tick);
  last_accesses_.Raise(&allocation, moment.stream, moment.tick);
  if (!mine.back().rivals.empty()) with_rivals_.insert(&allocation);
  if (mine.size() <= kMaxRemembered) return std::nullopt;
  // Stamps are evidence whenever they are read, and by now its rivals have probably run.
  const Failure failure = Settle(allocation, mine.front(), Everything(), InspectAtOnce(allocation));
  mine.pop_front();
  return failure;
}

Failure StreamRaces::Settle(Allocation& allocation, Watched& watched, const VectorClock& clock,
                            const InspectShadow& inspect) {
  bool due = false;
  for (auto next = watched.rivals.begin(); next != watched.rivals.end();) {
    auto& [stream, rivals] = *next;
    const Tick ended = clock.Get(stream);
    due |= rivals.first <= ended;
    rivals.first = std::max(rivals.first, ended + 1);
    next = rivals.first > rivals.last ? watched.rivals.erase(next) : std::next(next);
  }
  if (!due) return std::nullopt;
  return ScanStamps(allocation, watched.access, atomics_, owners_, reports_, inspect);
}

Failure StreamRaces::Meet(Allocation& allocation, Uses& uses, const Moment& launch,
                          const abi::Usage& usage, const InspectShadow& inspect) {
  if (!many_streams_ || !usage.Any()) return std::nullopt;
  bool has_rivals = false;
  for (auto& [stream, accesses] : uses.accesses) {
    const Tick ordered = launch.past.Get(stream);
    for (Watched& watched : accesses) {
      if (watched.access->moment.tick <= ordered) {
        DEVSAN_PASS_ON(Settle(allocation, watched, launch.past, inspect));
      } else if (usage.Modifies() || watched.access->Writes()) {
        watched.rivals.try_emplace(launch.stream, Rivals{launch.tick, 0}).first->second.last =
            launch.tick;
      }
      has_rivals |= !watched.rivals.empty();
    }
  }
  if (has_rivals) {
    with_rivals_.insert(&allocation);
  } else {
    with_rivals_.erase(&allocation);
  }
  return std::nullopt;
}

Failure StreamRaces::Add(const Moment& launch, const Footprint& footprint,
                         const InspectShadow& inspect) {
  NoteStream(launch.stream);
  atomics_ |= footprint.everywhere.atomics;
  for (const auto& [allocation, usage] : footprint.roots) {
    atomics_ |= usage.atomics;
    Uses& uses = uses_[allocation.get()];
    DEVSAN_PASS_ON(Meet(*allocation, uses, launch, usage, inspect));
    Note(uses.launches, launch, usage);
    next_to_prune_.Lower(allocation.get(), launch.stream, launch.tick);
  }
  Note(everywhere_, launch, footprint.everywhere);
  if (!many_streams_ || !footprint.everywhere.Any()) return std::nullopt;
  std::vector<Allocation*> concerned = last_accesses_.NotIn(launch.past);
  concerned.insert(concerned.end(), with_rivals_.begin(), with_rivals_.end());
  for (Allocation* allocation : concerned) {
    DEVSAN_PASS_ON(Meet(*allocation, uses_.at(allocation), launch, footprint.everywhere, inspect));
  }
  return std::nullopt;
}

Failure StreamRaces::Prune(Allocation& allocation, Uses& uses, const VectorClock& host) {
  Forget(uses.launches, host);
  for (auto& [stream, accesses] : uses.accesses) {
    const auto awaited = [&](const Watched& watched) { return watched.access->moment.IsIn(host); };
    for (Watched& watched : accesses) {
      if (!awaited(watched)) break;
      // While a rival is still to come, the scan can wait for it.
      const auto is_pending = [&](const auto& rival) {
        return rival.second.last > host.Get(rival.first);
      };
      if (std::ranges::any_of(watched.rivals, is_pending)) continue;
      DEVSAN_PASS_ON(Settle(allocation, watched, host, InspectAtOnce(allocation)));
    }
    std::erase_if(accesses, [&](const Watched& watched) {
      return awaited(watched) && watched.rivals.empty();
    });
  }
  std::erase_if(uses.accesses, [](const auto& entry) { return entry.second.empty(); });
  return std::nullopt;
}

void StreamRaces::Index(Allocation& allocation, const Uses& uses, const VectorClock& host) {
  for (const auto& [stream, mine] : uses.launches) {
    next_to_prune_.Lower(&allocation, stream, mine.touching.front());
  }
  for (const auto& [stream, accesses] : uses.accesses) {
    last_accesses_.Raise(&allocation, stream, accesses.back().access->moment.tick);
    for (const Watched& watched : accesses) {
      if (!watched.rivals.empty()) with_rivals_.insert(&allocation);
      const Moment& moment = watched.access->moment;
      if (!moment.IsIn(host)) next_to_prune_.Lower(&allocation, stream, moment.tick);
      for (const auto& [other, rivals] : watched.rivals) {
        if (rivals.last > host.Get(other)) next_to_prune_.Lower(&allocation, other, rivals.last);
      }
    }
  }
}

void StreamRaces::Unindex(Allocation& allocation) {
  next_to_prune_.Erase(&allocation);
  last_accesses_.Erase(&allocation);
  with_rivals_.erase(&allocation);
}

Failure StreamRaces::HostWaitedFor(const VectorClock& host) {
  Forget(everywhere_, host);
  for (Allocation* allocation : next_to_prune_.In(host)) {
    const auto entry = uses_.find(allocation);
    if (entry == uses_.end()) continue;
    Uses& uses = entry->second;
    DEVSAN_PASS_ON(Prune(*allocation, uses, host));
    Unindex(*allocation);
    Index(*allocation, uses, host);
    if (uses.accesses.empty() && uses.launches.empty()) uses_.erase(entry);
  }
  return std::nullopt;
}

Failure StreamRaces::Flush(const VectorClock& ended) {
  for (auto& [allocation, uses] : uses_) {
    for (auto& [stream, accesses] : uses.accesses) {
      for (Watched& watched : accesses) {
        DEVSAN_PASS_ON(Settle(*allocation, watched, ended, InspectAtOnce(*allocation)));
        const HostAccess& access = *watched.access;
        if (access.unwritten && access.moment.IsIn(ended)) access.unwritten->Report();
      }
    }
  }
  return std::nullopt;
}

Failure StreamRaces::Remove(Allocation& allocation) {
  auto entry = uses_.extract(&allocation);
  if (entry.empty()) return std::nullopt;
  Unindex(allocation);
  for (auto& [stream, accesses] : entry.mapped().accesses) {
    for (Watched& watched : accesses) {
      DEVSAN_PASS_ON(Settle(allocation, watched, Everything(), InspectAtOnce(allocation)));
    }
  }
  return std::nullopt;
}

bool StreamRaces::MayBeWritten(Allocation& allocation, const Region& region) const {
  const auto modifies = [](const auto& entry) { return !entry.second.modifying.empty(); };
  if (std::ranges::any_of(everywhere_, modifies)) return true;
  const auto uses = uses_.find(&allocation);
  if (uses == uses_.end()) return false;
  if (std::ranges::any_of(uses->second.launches, modifies)) return true;
  for (const auto& [stream, accesses] : uses->second.accesses) {
    for (const Watched& watched : accesses) {
      if (watched.access->Writes() && FirstShared({&region, 1}, watched.access->Parts()))
        return true;
    }
  }
  return false;
}

std::vector<Tick> StreamRaces::FamiliarLaunches(const Moment& launch,
                                                const Footprint& footprint) const {
  std::vector<Tick> familiar;
  if (!many_streams_) return familiar;
  const auto add_latest = [&](const LaunchesByStream& launches) {
    for (const auto& [stream, mine] : launches) {
      const Tick ordered = std::min(launch.past.Get(stream), launch.tick - 1);
      for (const std::deque<Tick>* ticks : {&mine.touching, &mine.modifying}) {
        const auto after = std::ranges::upper_bound(*ticks, ordered);
        if (after != ticks->begin()) familiar.push_back(*std::prev(after));
      }
    }
  };
  add_latest(everywhere_);
  for (const auto& [allocation, usage] : footprint.roots) {
    if (const auto uses = uses_.find(allocation.get()); uses != uses_.end()) {
      add_latest(uses->second.launches);
    }
  }
  return familiar;
}

}  // namespace devsan
