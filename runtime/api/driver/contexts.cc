#include "runtime/api/driver/contexts.h"

#include <cuda.h>

#include <array>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "runtime/api/common/real_driver.h"
#include "runtime/calls/devices.h"
#include "runtime/calls/libraries.h"
#include "runtime/calls/session.h"
#include "runtime/host/thread_state.h"

namespace devsan::api::driver {
namespace {

struct Context {
  int ordinal = 0;
  ContextId id = nullptr;
  uint64_t serial = 0;
  // These need `mutex`.
  unsigned flags = 0;  // Of a created context. A primary one has its device's.
  int retains = 0;     // Of a primary context.
  std::vector<Handle> modules{};
};

struct DeviceContexts {
  Handle primary = nullptr;
  Handle real = nullptr;
  bool has_any = false;
  int created = 0;  // And not yet destroyed.
};

std::mutex mutex;
std::array<DeviceContexts, Device::kMaxDevices> devices;
uint64_t contexts_made = 0;

// A thread's stack, without the current context.
struct Displaced : std::vector<Handle> {};

// On a GPU all work runs in the real primary context. The first context that the program gets on a
// device has that one's handle, so that a closed library can be given it. It needs `mutex`.
Handle AddContext(int ordinal, bool is_primary, unsigned flags) {
  DeviceContexts& device = devices[ordinal];
  const bool is_first = !std::exchange(device.has_any, true);
  if (void* retain = is_first ? FindInRealDriver("cuDevicePrimaryCtxRetain") : nullptr) {
    reinterpret_cast<decltype(&cuDevicePrimaryCtxRetain)>(retain)(
        reinterpret_cast<CUcontext*>(&device.real), ordinal);
  }
  Handle handle = is_first && device.real != nullptr ? device.real : NewHandle();
  const Context context{ordinal, is_primary ? nullptr : handle, ++contexts_made, flags};
  return HandlesOf<Context>().Add(std::make_shared<Context>(context), handle);
}

Handle PrimaryHandle(int ordinal) {
  const std::scoped_lock lock(mutex);
  Handle& primary = devices[ordinal].primary;
  if (primary == nullptr) primary = AddContext(ordinal, true, 0);
  return primary;
}

// It needs `mutex`.
void NoteSharedDevice(const DeviceContexts& device, bool runtime_uses_primary) {
  const std::shared_ptr<Context> primary = HandlesOf<Context>().Find(device.primary);
  const bool has_primary = runtime_uses_primary || (primary && primary->retains != 0);
  if (device.created < (has_primary ? 1 : 2)) return;
  TheReports().Report(
      Notice{.kind = NoticeKind::kNote,
             .text = "a device has several contexts; devsan cannot tell whether a pointer is used "
                     "in the wrong one, or whether their default streams race"});
}

Handle CurrentHandle(const Call& call) { return HandleOfContext(call.device(), call.context()); }

Status UnknownContext() {
  return {Code::kInvalidContext, "the context was destroyed, or never created"};
}

// Programs pass null where they have no context, and expect the failure.
int Reject(const char* function, Handle handle) {
  if (handle == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return Serve({kDriver, function}, [](Call& /*call*/) { return UnknownContext(); });
}

// Numba calls the forms that take a context without one, so any other value stands for null too.
Status FindOrCurrent(const Call& call, Handle handle, std::shared_ptr<Context>& context) {
  context = HandlesOf<Context>().Find(handle);
  if (context) return {};
  if (IsOwnHandle(handle)) return UnknownContext();
  DEVSAN_TRY(call.NeedContext());
  context = HandlesOf<Context>().Find(CurrentHandle(call));
  return context ? Status() : UnknownContext();
}

// That is how programs find out whether they have a context.
Status AskAbout(const Call& call, Handle handle, std::shared_ptr<Context>& context) {
  Status status = FindOrCurrent(call, handle, context);
  status.expected = !HasContext();
  return status;
}

Status FindPrimary(Call& call, int ordinal, std::shared_ptr<Context>& primary) {
  DEVSAN_TRY(call.ActOn(ordinal));
  primary = HandlesOf<Context>().Find(PrimaryHandle(ordinal));
  return {};
}

void MakeCurrent(Call& call, Handle handle) {
  const std::shared_ptr<Context> context = HandlesOf<Context>().Find(handle);
  // One that another thread has destroyed stays current, and fails when it is used.
  call.SetDevice(context ? *call.runtime().devices[context->ordinal] : call.device(),
                 context ? context->id : handle);
}

Status Push(Call& call, Handle context) {
  if (HasContext()) OfThisThread<Displaced>().push_back(CurrentHandle(call));
  MakeCurrent(call, context);
  return {};
}

Status Pop(Call& call) {
  DropContext();
  auto& displaced = OfThisThread<Displaced>();
  if (displaced.empty()) return {};
  MakeCurrent(call, displaced.back());
  displaced.pop_back();
  return {};
}

void End(Call& call, Context& context) {
  EndContext(call, *call.runtime().devices[context.ordinal], context.id);
  const std::scoped_lock lock(mutex);
  if (context.id != nullptr) --devices[context.ordinal].created;
  for (Handle module : std::exchange(context.modules, {})) {
    static_cast<void>(UnloadLibrary(call, module));  // The program may have done it.
  }
}

}  // namespace

Status RetainPrimary(Call& call, Handle* context, int ordinal) {
  DEVSAN_TRY(OpenDevice(call, ordinal, 0, 0));
  DEVSAN_TRY(Give(context, PrimaryHandle(ordinal)));
  const std::scoped_lock lock(mutex);
  ++HandlesOf<Context>().Find(*context)->retains;
  NoteSharedDevice(devices[ordinal], false);
  return {};
}

Status ReleasePrimary(Call& call, int ordinal) {
  std::shared_ptr<Context> primary;
  DEVSAN_TRY(FindPrimary(call, ordinal, primary));
  std::unique_lock lock(mutex);
  if (primary->retains == 0) {
    if (UsesRuntimeApi()) return {};
    return {Code::kInvalidContext, "the primary context has not been retained"};
  }
  if (--primary->retains != 0 || UsesRuntimeApi()) return {};
  lock.unlock();
  End(call, *primary);
  return {};
}

Status ResetPrimary(Call& call, int ordinal) {
  std::shared_ptr<Context> primary;
  DEVSAN_TRY(FindPrimary(call, ordinal, primary));
  End(call, *primary);
  return {};
}

Status SetPrimaryFlags(Call& call, int ordinal, unsigned flags) {
  DEVSAN_TRY(call.ActOn(ordinal));
  return SetDeviceFlags(call, flags);
}

// It must not make the context, which would open a GPU.
Status GetPrimaryState(Call& call, int ordinal, unsigned* flags, int* is_active) {
  Status found = call.ActOn(ordinal);
  found.expected |= found.code == Code::kNotInitialized;  // Libraries ask so before they fork.
  DEVSAN_TRY(found);
  DEVSAN_TRY(GetDeviceFlags(call, flags));
  *flags &= ~CU_CTX_MAP_HOST;
  if (UsesRuntimeApi() && IsInUse(call, call.device())) return Give(is_active, 1);
  const std::scoped_lock lock(mutex);
  const std::shared_ptr<Context> primary = HandlesOf<Context>().Find(devices[ordinal].primary);
  return Give(is_active, primary && primary->retains != 0);
}

Status CreateContext(Call& call, Handle* context, unsigned flags, int ordinal) {
  DEVSAN_TRY(NeedPointer(context));
  DEVSAN_TRY(NeedFlags(flags, CU_CTX_FLAGS_MASK));
  DEVSAN_TRY(call.ActOn(ordinal));
  const bool was_in_use = UsesRuntimeApi() && IsInUse(call, call.device());
  DEVSAN_TRY(OpenDevice(call, ordinal, 0, 0));
  std::unique_lock lock(mutex);
  *context = AddContext(ordinal, false, flags);
  ++devices[ordinal].created;
  NoteSharedDevice(devices[ordinal], was_in_use);
  lock.unlock();
  return Push(call, *context);
}

Status CreateWithAffinities(Call& call, Handle* context, const void* /*affinities*/, int count,
                            unsigned flags, int ordinal) {
  if (count != 0) Refuse("cuCtxCreate with an execution affinity is not supported; leave it out");
  return CreateContext(call, context, flags, ordinal);
}

Status CreateWithParameters(Call& call, Handle* context, const void* parameters, unsigned flags,
                            int ordinal) {
  const auto* given = static_cast<const CUctxCreateParams*>(parameters);
  if (given == nullptr) return CreateContext(call, context, flags, ordinal);
  if (given->cigParams != nullptr) Refuse("cuCtxCreate for CUDA in graphics is not supported");
  return CreateWithAffinities(call, context, given->execAffinityParams,
                              given->numExecAffinityParams, flags, ordinal);
}

Status GetContextDevice(Call& call, int* ordinal, Handle handle) {
  std::shared_ptr<Context> context;
  DEVSAN_TRY(AskAbout(call, handle, context));
  return Give(ordinal, context->ordinal);
}

Status GetContextId(Call& call, Handle handle, uint64_t* id) {
  std::shared_ptr<Context> context;
  DEVSAN_TRY(AskAbout(call, handle, context));
  return Give(id, context->serial);
}

Status GetContextVersion(Call& call, Handle handle, unsigned* version) {
  constexpr unsigned kWith64BitAddresses = 3020;
  std::shared_ptr<Context> context;
  DEVSAN_TRY(AskAbout(call, handle, context));
  return Give(version, kWith64BitAddresses);
}

Status AwaitContext(Call& call, Handle handle) {
  std::shared_ptr<Context> context;
  DEVSAN_TRY(FindOrCurrent(call, handle, context));
  DEVSAN_TRY(call.ActOn(context->ordinal));
  return SynchronizeContext(call, context->id);
}

Status GetContextFlags(Call& call, unsigned* flags) {
  std::shared_ptr<Context> context;
  DEVSAN_TRY(AskAbout(call, nullptr, context));
  if (context->id == nullptr) return GetDeviceFlags(call, flags);
  const std::scoped_lock lock(mutex);
  return Give(flags, context->flags);
}

Status SetContextFlags(Call& call, unsigned flags) {
  std::shared_ptr<Context> context;
  DEVSAN_TRY(FindOrCurrent(call, nullptr, context));
  if (context->id == nullptr) return SetDeviceFlags(call, flags);
  DEVSAN_TRY(NeedFlags(flags, CU_CTX_FLAGS_MASK));
  const std::scoped_lock lock(mutex);
  context->flags = flags;
  return {};
}

Status GetStreamContext(Call& call, Handle stream, Handle* context, Handle* green_context) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(call.FindQueue(stream, queue));
  if (green_context != nullptr) *green_context = nullptr;
  return Give(context, HandleOfContext(*queue->device, call.ContextOf(*queue)));
}

Status EnableContextAccess(Call& call, Handle peer, unsigned flags) {
  int ordinal = 0;
  DEVSAN_TRY(call.NeedContext());
  DEVSAN_TRY(FindOrdinal(peer, ordinal));
  return EnablePeerAccess(call, ordinal, flags);
}

Status DisableContextAccess(Call& call, Handle peer) {
  int ordinal = 0;
  DEVSAN_TRY(call.NeedContext());
  DEVSAN_TRY(FindOrdinal(peer, ordinal));
  return DisablePeerAccess(call, ordinal);
}

int GetContext(Handle* context) {
  if (!HasContext() && context != nullptr) {
    *context = nullptr;
    return CUDA_SUCCESS;
  }
  return Serve({kDriver, "cuCtxGetCurrent"},
               [&](Call& call) { return Give(context, CurrentHandle(call)); });
}

int DestroyContext(Handle handle) {
  constexpr const char* kName = "cuCtxDestroy";
  const std::shared_ptr<Context> context = HandlesOf<Context>().Find(handle);
  if (!context) return Reject(kName, handle);
  return Serve({kDriver, kName}, [&](Call& call) -> Status {
    if (context->id == nullptr) {
      return {Code::kInvalidContext, "a primary context must be released, and not destroyed"};
    }
    HandlesOf<Context>().Take(handle);
    End(call, *context);
    return call.context() == handle ? Pop(call) : Status();
  });
}

int PushContext(Handle context) {
  constexpr const char* kName = "cuCtxPushCurrent";
  if (!HandlesOf<Context>().Find(context)) return Reject(kName, context);
  return Serve({kDriver, kName}, [&](Call& call) { return Push(call, context); });
}

int PopContext(Handle* context) {
  if (!HasContext()) return CUDA_ERROR_INVALID_CONTEXT;
  return Serve({kDriver, "cuCtxPopCurrent"}, [&](Call& call) {
    if (context != nullptr) *context = CurrentHandle(call);
    return Pop(call);
  });
}

int SetContext(Handle context) {
  constexpr const char* kName = "cuCtxSetCurrent";
  if (context == nullptr) return HasContext() ? Serve({kDriver, kName}, Pop) : CUDA_SUCCESS;
  if (!HandlesOf<Context>().Find(context)) return Reject(kName, context);
  return Serve({kDriver, kName}, [&](Call& call) {
    MakeCurrent(call, context);
    return Status();
  });
}

Status FindOrdinal(Handle context, int& ordinal) {
  const std::shared_ptr<Context> found = HandlesOf<Context>().Find(context);
  if (!found) return UnknownContext();
  ordinal = found->ordinal;
  return {};
}

Handle HandleOfContext(const Device& device, ContextId context) {
  return context != nullptr ? const_cast<Handle>(context) : PrimaryHandle(device.index());
}

void TieToContext(const Call& call, Handle module) {
  const std::shared_ptr<Context> context = HandlesOf<Context>().Find(CurrentHandle(call));
  GiveLibraryToContext(call, module);
  const std::scoped_lock lock(mutex);
  if (context) context->modules.push_back(module);
}

Handle RealContextOf(Handle context) {
  const std::shared_ptr<Context> found = HandlesOf<Context>().Find(context);
  const std::scoped_lock lock(mutex);
  return found ? devices[found->ordinal].real : nullptr;
}

}  // namespace devsan::api::driver
