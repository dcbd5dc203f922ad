#include "runtime/calls/operations/launch_setup.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/clusters.h"
#include "runtime/calls/operations/notes/element_types.h"
#include "runtime/calls/operations/notes/observed_work.h"
#include "runtime/calls/operations/table_readers.h"
#include "runtime/calls/operations/variables.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/host/host_process.h"

namespace devsan {
namespace {

class LaunchSetup {
 public:
  LaunchSetup(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
              const KernelLaunch& request, const CompiledKernel& kernel, abi::Checks checks)
      : runtime_(runtime),
        call_(call),
        queue_(queue),
        device_(*queue->device),
        request_(request),
        kernel_(kernel),
        description_(*kernel.description),
        checks_(checks) {}

  // Nothing if it lacked shadow and got some memory back, so that another try may succeed.
  std::optional<Status> Run(bool selected, bool may_reclaim, std::shared_ptr<KernelCalls>& parent) {
    Runtime::Lock lock = runtime_.Enter();
    Throttle(runtime_, lock, *queue_);
    DEVSAN_TRY(LoadVariables(runtime_, lock, *request_.kernel->module, *kernel_.module, device_,
                             variables_));
    if (request_.cooperative) DEVSAN_TRY(MakeGridWorkspace(lock));
    ClusterMemory cluster(runtime_, call_);
    DEVSAN_TRY(cluster.Prepare(lock, device_, request_, kernel_, parameters_));
    DEVSAN_TRY(runtime_.Begin(queue_, launch_->moment));
    launch_->selected = selected;
    FindRoots();
    PassSpoilageOn();
    if (const Failure failure = PrepareShadow()) {
      DEVSAN_TRY(runtime_.End(*queue_));
      if (failure->kind != ErrorKind::kOutOfMemory) return runtime_.Fail(*failure, device_);
      if (!may_reclaim) return ReportUnchecked(runtime_, call_, *request_.kernel, *failure);
      AwaitAll(runtime_, lock);
      runtime_.reclaimer.GiveBackAll();
      return std::nullopt;
    }
    Status status = Start(parent);
    cluster.HandTo(launch_->moment);
    return status;
  }

 private:
  struct Target {
    std::shared_ptr<Allocation> allocation;
    const Object* object = nullptr;  // The allocation, or its piece. Null for none.
  };

  Status MakeGridWorkspace(Runtime::Lock& lock) {
    std::shared_ptr<Allocation>& workspace = queue_->grid_workspace;
    if (workspace && !workspace->IsFreed()) return {};
    return NewFilledAllocation(runtime_, lock, device_, InternalFacts("the grid's workspace", 256),
                               "", workspace);
  }

  Target FindTarget(uint64_t pointer) {
    std::shared_ptr<Allocation> allocation = FindAllocation(runtime_, device_, pointer, true);
    if (!allocation || !allocation->IsReachedBy(device_)) return {};
    const std::optional<StreamPoint>& freed = allocation->freed_on_stream;
    if (freed && launch_->moment.past.Holds(*freed)) return {};
    const Object* object =
        allocation->has_pool ? FindPiece(*allocation, pointer) : allocation.get();
    return {std::move(allocation), object};
  }

  abi::Usage& UsageOf(const std::shared_ptr<Allocation>& allocation) {
    for (auto& [known, usage] : footprint_.roots) {
      if (known == allocation) return usage;
    }
    return footprint_.roots.emplace_back(allocation, abi::Usage()).second;
  }

  // The kernel may find that a parameter belongs to another object; see device/bounds.h.
  void NoteDoubts(const abi::Root& root, const Target& target, uint64_t pointer) {
    if (target.object == nullptr) return;
    if (pointer != target.object->begin) {
      may_store_astray_ |= root.usage.Modifies();
    } else if (root.may_be_end && target.allocation->has_pool) {
      may_look_up_piece_ = true;
    }
  }

  void FindRoots() {
    footprint_.everywhere = description_.other_objects;
    for (const abi::Root& root : description_.roots) {
      Target& target = targets_.emplace_back();
      uint64_t pointer = 0;
      if (root.kind == abi::Root::Kind::kVariable) {
        target.allocation = variables_->at(root.index);
        target.object = target.allocation.get();
      } else if (root.index + sizeof pointer <= parameters_.size()) {
        std::memcpy(&pointer, &parameters_[root.index], sizeof pointer);
        target = FindTarget(pointer);
        NoteDoubts(root, target, pointer);
      }
      if (target.object != nullptr) {
        UsageOf(target.allocation).Add(root.usage);
        if (root.usage.Modifies()) Shadows::NoteStores(*target.allocation, *target.object);
      } else if (pointer != 0) {
        footprint_.everywhere.Add(root.usage);
      }
    }
    launch_->modifies_any = footprint_.everywhere.Modifies();
    if (launch_->modifies_any) runtime_.shadows.NoteStoresAnywhere();
    for (const auto& [allocation, usage] : footprint_.roots) {
      if (usage.Modifies()) launch_->modified.push_back(allocation->begin);
    }
    if (!footprint_.everywhere.Any()) return;
    for (auto& [allocation, usage] : footprint_.roots) usage.Add(footprint_.everywhere);
  }

  // What it finds in spoiled memory would be our fault, and not the program's.
  void PassSpoilageOn() {
    const auto reads_spoiled = [](const auto& root) {
      return root.first->spoiled && (root.second.reads || root.second.atomics);
    };
    if (std::ranges::none_of(footprint_.roots, reads_spoiled)) return;
    for (const auto& [allocation, usage] : footprint_.roots)
      allocation->spoiled |= usage.Modifies();
    if (!std::exchange(launch_->selected, false)) return;
    static_cast<void>(ReportUnchecked(
        runtime_, call_, *request_.kernel,
        {ErrorKind::kUnsupported, "it reads the results of an earlier launch, which did not run"}));
  }

  Need NeedOf(const abi::Usage& usage) const {
    return Need::Of(usage, checks_, runtime_.timeline.CanOverlap());
  }

  // The host can learn from such a kernel how far the stream has come, without a call.
  bool MayWriteHostMemory() const {
    return footprint_.everywhere.Modifies() ||
           std::ranges::any_of(footprint_.roots, [](const auto& root) {
             return root.second.Modifies() && root.first->IsHostVisible();
           });
  }

  Failure JoinRaceChecks() {
    header_.stamps =
        ChooseStampLayout(description_, request_.grid, request_.block).value_or(abi::StampLayout());
    if (!runtime_.Checks(abi::kCheckRaces)) return std::nullopt;
    const Moment& moment = launch_->moment;
    const auto inspect = [this](const uint8_t* data, uint64_t size,
                                const Inspector::Visitor& visit) {
      return queue_->inspector->Inspect(data, size, visit);
    };
    // Even a launch that is left out tells later copies that their source may still change.
    DEVSAN_PASS_ON(runtime_.checks.races.Add(moment, footprint_, inspect));
    if ((checks_ & abi::kCheckRaces) == 0) return std::nullopt;
    const uint32_t epoch = runtime_.checks.stamps.epoch();
    runtime_.checks.stamps.Assign(
        moment, runtime_.checks.races.FamiliarLaunches(moment, footprint_), header_);
    launch_->stamp_epoch = runtime_.checks.stamps.epoch();
    if (launch_->stamp_epoch != epoch) {
      // Clearing a plane must wait for its users, and one of another stream may be waiting for us.
      // New planes need no wait, but a launch that searches the table would find them.
      const auto pending = runtime_.timeline.HorizonOf(nullptr).markers;
      const bool replace = pending.size() > 1 && !HasTableReaders(runtime_);
      runtime_.shadows.StartEpoch(launch_->stamp_epoch, pending, replace);
    }
    return std::nullopt;
  }

  // A launch that does not keep the `written` planes may have written all that it can reach.
  Failure AssumeWrites() {
    Shadows& shadows = runtime_.shadows;
    Stream& stream = *queue_->stream;
    if (footprint_.everywhere.Modifies()) {
      return shadows.MarkAllWritten(device_, stream, launch_->moment.tick);
    }
    for (const auto& [allocation, usage] : footprint_.roots) {
      if (!usage.Modifies()) continue;
      DEVSAN_PASS_ON(
          shadows.MarkWritten(*allocation, {allocation->begin, allocation->size}, stream));
    }
    return std::nullopt;
  }

  Failure PrepareShadow() {
    Shadows& shadows = runtime_.shadows;
    if (MayWriteHostMemory()) runtime_.checks.pinned_sources.DeviceWillWriteAnywhere();
    DEVSAN_PASS_ON(JoinRaceChecks());
    if ((checks_ & abi::kCheckUnwritten) == 0) {
      DEVSAN_PASS_ON(AssumeWrites());
    } else {
      NoteElementTypes(runtime_, *kernel_.signature, parameters_);
    }
    if (const Need need = NeedOf(footprint_.everywhere); need != Need()) {
      DEVSAN_PASS_ON(shadows.PrepareAll(device_, need));
    }
    for (const auto& [allocation, usage] : footprint_.roots) {
      DEVSAN_PASS_ON(shadows.Prepare(*allocation, device_, NeedOf(usage)));
    }
    if (may_store_astray_) shadows.PrepareForStrayStores(device_);
    return shadows.Publish(device_, *queue_->stream);
  }

  std::string Arguments() {
    std::string arguments;
    arguments.reserve(description_.ParametersOffset() + parameters_.size());
    arguments.append(reinterpret_cast<const char*>(&header_), sizeof header_);
    for (const Target& target : targets_) {
      abi::ObjectView view{};
      if (target.object != nullptr) {
        view = Shadows::ViewOf(*target.allocation, *target.object, device_,
                               NeedOf(UsageOf(target.allocation)));
      }
      arguments.append(reinterpret_cast<const char*>(&view), sizeof view);
    }
    arguments += parameters_;
    return arguments;
  }

  Status Start(std::shared_ptr<KernelCalls>& parent) {
    const auto shared_size = static_cast<uint32_t>(request_.dynamic_shared_size);
    header_.device = runtime_.collector.ChannelOf(device_).state();
    header_.id = runtime_.kernels.NewId();
    header_.dynamic_shared_size = shared_size;
    header_.scratch_size = description_.ScratchSize(shared_size);
    launch_->facts = {.id = header_.id,
                      .kernel = request_.kernel->name,
                      .description = kernel_.description,
                      .checks = checks_,
                      .reported = runtime_.options.reported,
                      .grid = request_.grid,
                      .block = request_.block,
                      .dynamic_shared_size = shared_size,
                      .stamps = header_.stamps,
                      .device = device_.index(),
                      .stream = queue_->number,
                      .host_stack = Frames(call_.stack),
                      .host_thread = call_.Thread()};
    const auto on_record = [&collector = runtime_.collector, &device = device_,
                            id = header_.id](abi::Record record) {
      record.launch = id;
      collector.Add(device, record);
    };
    PendingWork work{.launch = launch_};
    if (description_.calls != 0) {
      const auto calls = std::make_shared<KernelCalls>(runtime_, call_, launch_,
                                                       *request_.kernel->module, *kernel_.module);
      header_.calls = calls.get();
      work.needs = calls;
      if ((description_.calls & abi::kCallsThatMakeWork) != 0) parent = calls;
    }
    if (runtime_.options.kernel_timeout_seconds > 0) {
      Result<std::shared_ptr<Marker>> start = queue_->stream->Mark(false);
      if (!start) return runtime_.Fail(start.error(), device_);
      work.start = *start;
    }

    const ObservedWork observed(runtime_.reports.recorder(), *queue_, *launch_, footprint_,
                                *kernel_.code);
    runtime_.kernels.Add(launch_);
    runtime_.reports.CountPendingLaunches(1);
    runtime_.collector.Wake();
    const Failure failure = queue_->stream->Launch(
        {.kernel = kernel_.code,
         .grid = request_.grid,
         .block = request_.block,
         .dynamic_shared_size = shared_size,
         .cooperative = request_.cooperative,
         .grid_workspace = request_.cooperative ? queue_->grid_workspace->begin : 0,
         .arguments = Arguments(),
         .on_record = on_record,
         .host_is_waiting = HostIsWaiting,
         .progress = &launch_->progress});
    observed.Finish();
    DEVSAN_TRY(runtime_.End(*queue_, std::move(work)));
    if (footprint_.everywhere.Any() || may_look_up_piece_) NoteTableReader(runtime_, *queue_);
    if (failure &&
        (failure->kind == ErrorKind::kUnsupported || failure->kind == ErrorKind::kOutOfMemory)) {
      return ReportUnchecked(runtime_, call_, *request_.kernel, *failure);
    }
    return runtime_.Try(failure, device_);
  }

  Runtime& runtime_;
  const CallSite& call_;
  const std::shared_ptr<Queue>& queue_;
  Device& device_;
  const KernelLaunch& request_;
  const CompiledKernel& kernel_;
  const abi::KernelDescription& description_;
  const abi::Checks checks_;

  std::string parameters_ = request_.parameters;
  const Variables* variables_ = nullptr;
  const std::shared_ptr<Launch> launch_ = std::make_shared<Launch>();
  abi::Launch header_{};
  std::vector<Target> targets_;  // One for each root.
  Footprint footprint_;
  bool may_store_astray_ = false;
  bool may_look_up_piece_ = false;
};

}  // namespace

Status ReportUnchecked(Runtime& runtime, const CallSite& call, const Symbol& kernel,
                       const Error& error) {
  const bool unsupported = error.kind == ErrorKind::kUnsupported;
  runtime.reports.Report(
      Notice{.kind = unsupported ? NoticeKind::kUnsupportedLaunch : NoticeKind::kUncheckedLaunch,
             .text = error.message,
             .kernel = kernel.name,
             .host_stack = Frames(call.stack)});
  return Status::Reported(error.kind == ErrorKind::kOutOfMemory ? Code::kOutOfMemory
                                                                : Code::kNoKernelImage);
}

Status StartLaunch(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                   const KernelLaunch& launch, const CompiledKernel& kernel, abi::Checks checks,
                   bool selected, std::shared_ptr<KernelCalls>& parent) {
  const auto attempt = [&](bool may_reclaim) {
    return LaunchSetup(runtime, call, queue, launch, kernel, checks)
        .Run(selected, may_reclaim, parent);
  };
  const std::optional<Status> status = attempt(true);
  return status ? *status : *attempt(false);
}

}  // namespace devsan
