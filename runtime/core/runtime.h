// The state that the program's calls act on. It knows no vendor's API: the calls are in
// memory_calls.h, transfer_calls.h, launch_calls.h, stream_calls.h and graph_calls.h.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/allocations.h"
#include "runtime/core/collector.h"
#include "runtime/core/graveyard.h"
#include "runtime/core/kernel_loader.h"
#include "runtime/core/kernel_manager.h"
#include "runtime/core/pinned_sources.h"
#include "runtime/core/reports.h"
#include "runtime/core/retirer.h"
#include "runtime/core/shadows.h"
#include "runtime/core/stamp_ranges.h"
#include "runtime/core/status.h"
#include "runtime/core/stream_races.h"
#include "runtime/core/timeline.h"
#include "runtime/options/runtime_options.h"

namespace devsan {

struct Condition;

// Host callbacks tell the program how far a stream has come. They run on the back end's threads,
// which may not wait for the runtime's lock, so they leave word here.
struct CallbackNews {
  std::mutex mutex;
  VectorClock reached;
  std::atomic<bool> any = false;
  std::atomic<int> pending_callbacks = 0;
};

class Runtime {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Runtime(const RuntimeOptions& run_options, std::vector<std::unique_ptr<Backend>> backends,
          KernelLoader::Generate generate, Reports& sink);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // The runtime's lock. It is held while work is enqueued, but never while it is waited for.
  Lock Enter();

  bool Checks(abi::Checks check) const { return (options.checks & check) != 0; }
  // Turns a failure of the back end's into the call's status, and reports it if that is not enough.
  Status Fail(const Error& error, Device& device);
  Status Try(const Failure& failure, Device& device) {
    return failure ? Fail(*failure, device) : Status();
  }
  // For the work of the checks, whose failure must not read as the program's own.
  Status TryChecks(Device& device, Failure failure);

  // These need the lock.
  Status Open(Device& device);
  // Every operation on a stream lies between these two.
  Status Begin(const std::shared_ptr<Queue>& queue, Moment& moment, const Horizon* after = nullptr);
  Status End(Queue& queue, PendingWork work = {});
  // Whether a library that we cannot see may be using the GPU's memory and streams.
  bool HasUnseenCode();
  bool HasSearchingLaunches();
  // Takes an allocation out of use, and gives its memory back once pending work allows.
  void Release(const std::shared_ptr<Allocation>& allocation);
  // These give the lock up for a while. All but the first order nothing.
  Status HostWait(Lock& lock, const Horizon& horizon, Device& device);
  Status Drain(Lock& lock, const Queue& queue);
  void AwaitAll(Lock& lock);
  void AwaitSearchingLaunches(Lock& lock);
  void Throttle(Lock& lock, const Queue& queue);
  // Gives back buried memory, if that needs no wait.
  void ReleaseUnused();
  // Gives back all that has been freed and is not in use, even if races with the free are missed.
  void Reclaim();

  // Waits for all work and reports what it shows, without ordering it with later calls.
  void ReportPending();
  // At exit: finishes and checks pending work. A GPU's driver is about to go, so on a GPU no later
  // call reaches a back end.
  void Finish();
  bool IsUnloading() const { return unloading_; }
  // For one device, or for all if that is null.
  void ReportLeaks(const Device* device);

  // NOLINTBEGIN(misc-non-private-member-variables-in-classes): the calls share these.
  const RuntimeOptions options;
  Reports& reports;
  const Devices devices;
  CodeWords code_words;  // Set before the first launch.

  // These have locks of their own.
  KernelLoader loader;
  KernelManager kernels;
  Allocations allocations;
  PinnedSources pinned_sources;
  CallbackNews callbacks;
  Collector collector;
  Retirer retirer;

  // These need the lock.
  Timeline timeline;
  Graveyard graveyard;
  Shadows shadows;
  StampRanges stamps;
  StreamRaces races;
  uint32_t launches = 0;
  // By stream, the end of the last launch that may look objects up in the table.
  std::map<StreamId, std::shared_ptr<Marker>> searching_launches;
  Tick last_unseen_writer = 0;  // The last that may write anywhere, and leave no sign of it.
  std::map<std::pair<std::string, const Device*>, std::shared_ptr<Allocation>> lent_strings;
  std::map<const Device*, std::shared_ptr<Queue>> default_queues;
  uint64_t captures = 0;
  std::vector<std::shared_ptr<Queue>> capturing_queues;
  std::map<uint64_t, std::shared_ptr<const Condition>> conditions;  // By handle.
  Horizon announced;  // The records of events that other processes can wait for.
  std::vector<std::shared_ptr<Allocation>> freed_on_streams;
  // By module and device, in the order of the module's description.
  std::map<std::pair<const Module*, const Device*>, std::vector<std::shared_ptr<Allocation>>>
      variables;
  std::map<std::pair<const Module*, size_t>, std::shared_ptr<Allocation>> managed_variables;
  std::map<std::pair<const Symbol*, const Device*>, uint32_t> dynamic_shared_limits;
  // NOLINTEND(misc-non-private-member-variables-in-classes)

 private:
  void Await(Lock& lock, const std::vector<std::shared_ptr<Marker>>& markers);
  void LearnOrder(const VectorClock& clock);
  void ReleaseFreedOnStreams(const VectorClock& ended, Tick enqueued);

  std::mutex mutex_;
  std::atomic<bool> unloading_ = false;
  bool unseen_code_ = false;
  // Launches up to the first tick can be forgotten once the host has waited for the second.
  std::pair<Tick, Tick> forgettable_{};
};

}  // namespace devsan
