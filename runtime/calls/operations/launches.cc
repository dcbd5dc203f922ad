#include "runtime/calls/operations/launches.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>

#include "runtime/calls/operations/clusters.h"
#include "runtime/calls/operations/kernel_limits.h"
#include "runtime/calls/operations/launch_setup.h"
#include "runtime/calls/operations/variables.h"
#include "runtime/checks/launch_shape.h"
#include "runtime/trace/recorder.h"

namespace devsan {
namespace {

Status CompileAndStart(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                       const KernelLaunch& given, bool selected,
                       std::shared_ptr<KernelCalls>& parent) {
  Device& device = *queue->device;
  abi::Checks checks = selected ? runtime.options.checks : abi::kCheckMemory;
  const trace::Recorder* recorder = runtime.reports.recorder();
  if (recorder != nullptr && !recorder->WantsAccesses()) checks &= ~abi::kTraceAccesses;
  Result<const CompiledKernel*> kernel = runtime.loader.Compile(*given.kernel, device, checks);
  if (!kernel) return ReportUnchecked(runtime, call, *given.kernel, kernel.error());
  const KernelLimits limits(runtime, *given.kernel, device, **kernel);
  const std::optional<KernelLaunch> completed = CompleteShape(given, limits.Required());
  const KernelLaunch& launch = completed ? *completed : given;
  DEVSAN_TRY(limits.Check(launch));
  if (const Failure obstacle = FindClusterObstacle(launch, **kernel, device)) {
    return ReportUnchecked(runtime, call, *launch.kernel, *obstacle);
  }

  if ((checks & abi::kCheckRaces) != 0 &&
      !ChooseStampLayout(*(*kernel)->description, launch.grid, launch.block)) {
    static_cast<void>(
        ReportUnchecked(runtime, call, *launch.kernel,
                        {ErrorKind::kInvalidValue,
                         "the grid " + Text(launch.grid) +
                             " is too large to be checked for races; use a smaller input"}));
    checks &= ~(abi::kCheckRaces | abi::kExactRaces);
    kernel = runtime.loader.Compile(*launch.kernel, device, checks);
    if (!kernel) return ReportUnchecked(runtime, call, *launch.kernel, kernel.error());
  }
  return StartLaunch(runtime, call, queue, launch, **kernel, checks, selected, parent);
}

// A launch that failed causes no further findings, so all that it might have written counts as
// written.
Status SkipLaunch(Runtime& runtime, const std::shared_ptr<Queue>& queue, Status why) {
  const Runtime::Lock lock = runtime.Enter();
  Moment moment;
  if (!queue->capture && runtime.Begin(queue, moment).ok()) {
    runtime.shadows.MarkAllWritten(*queue->device, *queue->stream, moment.tick);
    static_cast<void>(runtime.End(*queue));
  }
  return why;
}

// What a kernel that we could not run might write: its module's variables, and what it is given.
void Spoil(Runtime& runtime, const KernelLaunch& launch, const Device& device) {
  const Runtime::Lock lock = runtime.Enter();
  if (const Variables* loaded = FindVariables(runtime, *launch.kernel->module, device)) {
    for (const std::shared_ptr<Allocation>& variable : *loaded) {
      if (variable && variable->kind == ObjectKind::kDeviceVariable) variable->spoiled = true;
    }
  }
  uint64_t pointer = 0;
  for (size_t at = 0; at + sizeof pointer <= launch.parameters.size(); at += sizeof pointer) {
    std::memcpy(&pointer, &launch.parameters[at], sizeof pointer);
    if (const auto allocation = runtime.allocations.Find(pointer, false))
      allocation->spoiled = true;
  }
}

}  // namespace

Status PackParameters(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
                      const void* const* arguments, KernelLaunch& launch,
                      std::optional<std::string_view> packed) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  Result<const abi::KernelSignature*> found =
      runtime.loader.Signature(*launch.kernel, *queue->device);
  if (!found) {
    runtime.reports.SelectLaunch(launch.kernel->name);
    Error why = found.error();
    if (launch.kernel->module->is_trusted && why.kind == ErrorKind::kUnsupported) {
      why.message =
          "the kernel is a framework's own, has no PTX that devsan can run, and belongs to no "
          "operator that it knows; leave that part of the program out of this run";
    }
    return SkipLaunch(runtime, queue, ReportUnchecked(runtime, call, *launch.kernel, why));
  }
  const abi::KernelSignature& signature = **found;
  if (packed) {
    launch.parameters = packed->substr(0, signature.parameter_size);
    if (packed->size() >= signature.parameter_size) return {};
    return {Code::kInvalidValue, "the kernel takes " + std::to_string(signature.parameter_size) +
                                     " bytes of arguments, but was given " +
                                     std::to_string(packed->size())};
  }
  if (arguments == nullptr && !signature.parameters.empty()) {
    return {Code::kInvalidValue, "the kernel has parameters, but no arguments were given"};
  }
  launch.parameters.assign(signature.parameter_size, 0);
  for (const abi::Parameter& parameter : signature.parameters) {
    std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.size);
  }
  return {};
}

Status Enqueue(Runtime& runtime, const CallSite& call, const std::shared_ptr<Queue>& queue,
               const KernelLaunch& launch, std::shared_ptr<KernelCalls>& parent) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  if (Status health = queue->device->Health(); !health.ok()) {
    runtime.reports.Report(LaunchAfterFault());
    return health;
  }
  const bool selected = runtime.reports.SelectLaunch(launch.kernel->name);
  Status status = CompileAndStart(runtime, call, queue, launch, selected, parent);
  if (status.ok()) return status;
  // One that was filtered, or reported as unchecked, already does not count as checked.
  if (selected && !status.reported) runtime.reports.DiscountLaunch();
  if (status.code == Code::kNoKernelImage) {
    // Its signature was found, so the module can be described.
    static_cast<void>(LoadModule(runtime, *launch.kernel->module, *queue->device));
    Spoil(runtime, launch, *queue->device);
  }
  return SkipLaunch(runtime, queue, status);
}

Status InspectKernel(Runtime& runtime, const Symbol& kernel, Device& device,
                     const CompiledKernel*& compiled) {
  if (runtime.IsUnloading()) return Status::Reported(Code::kUnloading);
  Result<const CompiledKernel*> result =
      runtime.loader.Compile(kernel, device, runtime.options.checks);
  if (result) {
    compiled = *result;
    return {};
  }
  const bool unsupported = result.error().kind == ErrorKind::kUnsupported;
  runtime.reports.Report(
      Notice{.kind = unsupported ? NoticeKind::kUnsupportedCall : NoticeKind::kToolFailure,
             .text = result.error().message,
             .kernel = kernel.name,
             .host_stack = CaptureHostStack()});
  return Status::Reported(Code::kNoKernelImage);
}

}  // namespace devsan
