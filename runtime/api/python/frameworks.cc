// What the adapters in python/devsan tell the runtime about a framework's memory and operators.
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/api/common/errors.h"
#include "runtime/calls/framework_kernels.h"
#include "runtime/calls/frameworks/operators.h"
#include "runtime/calls/frameworks/tensors.h"
#include "runtime/calls/session.h"
#include "runtime/calls/streams.h"
#include "runtime/companion/client.h"

namespace devsan::api {
namespace {

using calls::Call;
using calls::Handle;

// The adapter raises an exception, so the thread's last error stays as it is.
constexpr calls::Api kFramework = {.words = kWords<CudaErrorName>, .sets_last_error = false};

struct Kept {
  std::mutex mutex;
  std::set<std::string, std::less<>> names;
  std::vector<int64_t> dropped_operators;  // No graph holds them any longer.
};

Kept& TheKept() {
  static auto& kept = *new Kept;
  return kept;
}

const char* KeepName(std::string_view name) {
  const std::scoped_lock lock(TheKept().mutex);
  return TheKept().names.emplace(name).first->c_str();
}

CallSite SiteOf(const char* name) {
  const CallSite* replayed = calls::ReplayedCall();
  return replayed != nullptr ? *replayed : CallSite::InScript(name, &kFramework.words);
}

// `serve` takes the call and its operands. Gives a CUDA status.
int ServeOperator(const char* name, int device, int64_t* words, int64_t count, const auto& serve) {
  return calls::Serve({kFramework, name}, [&](Call& call) {
    DEVSAN_TRY(call.ActOn(device));
    return serve(call, calls::SplitOperands({words, static_cast<size_t>(count)}));
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// A copy of the text that lasts as long as the process.
const char* devsan_keep_name_v1(const char* name) { return KeepName(name); }

bool devsan_checks_framework_v1() { return companion::Options().check_framework; }

// The framework compiles kernels of its own, whose names start with this.
void devsan_framework_kernels_v1(const char* prefix) { calls::AddFrameworkKernels(prefix); }

// The kernels so far, of the files with this in their path, are a framework's own.
void devsan_trust_kernels_v1(const char* part) { calls::TheModules().Trust(part); }

bool devsan_maps_memory_v1() {
  const Runtime* runtime = calls::TheRuntime();
  return runtime != nullptr && runtime->devices.front()->capabilities().maps_files;
}

// Says what the framework needs and devsan lacks, and ends the process.
void devsan_refuse_v1(const char* text) { calls::Refuse(text); }

// A pool has handed this memory out, for use on `stream`.
void devsan_framework_allocated_v1(uint64_t address, uint64_t size, const char* framework,
                                   Handle stream) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    calls::NoteTensor(*runtime, CallSite::InScript(KeepName(framework)), {address, size}, stream);
  }
}

// The framework uses memory of a pool for graphs again, which the pool may hold to be free.
void devsan_framework_restored_v1(uint64_t address, uint64_t size, const char* framework) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    AddTensor(*runtime, CallSite::InScript(KeepName(framework)),
              {address, size, NewTensor::Start::kRestored, true});
  }
}

void devsan_framework_freed_v1(uint64_t address) {
  if (Runtime* runtime = calls::RunningRuntime()) {
    FreeTensor(*runtime, CallSite::InScript("free"), address);
  }
}

// Gives OperatorStart as bits, or else the negative of a CUDA status. Names come from keep_name.
// If the operands needed buffers, a last word gets what is to be passed to free_buffers.
int devsan_begin_operator_v1(const char* name, int device, Handle stream, int64_t* words,
                             int64_t count) {
  calls::OperatorStart start;
  const int status = ServeOperator(
      name, device, words, count - 1,
      [&](Call& call, const auto& all) { return calls::BeginOperator(call, stream, all, start); });
  if (status != 0) return -status;
  if (!start.buffers.empty()) {
    words[count - 1] =
        reinterpret_cast<int64_t>(new calls::OperandBuffers(std::move(start.buffers)));
  }
  return int{start.is_captured} | int{start.has_rivals} << 1 | int{start.has_unwritten} << 2;
}

void devsan_free_buffers_v1(const calls::OperandBuffers* buffers) { delete buffers; }

// With `waits`, the host then waits for the stream, as it does for that operator on a GPU.
int devsan_end_operator_v1(const char* name, int device, Handle stream, int64_t* words,
                           int64_t count, bool waits) {
  return ServeOperator(name, device, words, count, [&](Call& call, const auto& all) {
    call.SetSite(SiteOf(name));
    DEVSAN_TRY(calls::EndOperator(call, stream, all));
    return waits ? calls::SynchronizeStream(call, stream) : Status();
  });
}

// Each launch of the graph calls `run(id)`.
int devsan_capture_operator_v1(const char* name, int device, Handle stream, int64_t* words,
                               int64_t count, void (*run)(int64_t), int64_t id) {
  // A graph may be destroyed where Python cannot be called, so Python comes to ask.
  const std::shared_ptr<void> held(nullptr, [id](void*) {
    const std::scoped_lock lock(TheKept().mutex);
    TheKept().dropped_operators.push_back(id);
  });
  return ServeOperator(name, device, words, count, [&](Call& call, const auto& all) {
    call.SetSite(SiteOf(name));
    return calls::CaptureOperator(call, stream, all, [run, id, held] { run(id); });
  });
}

// The id of a captured operator that will never run again, or zero.
int64_t devsan_take_dropped_operator_v1() {
  const std::scoped_lock lock(TheKept().mutex);
  std::vector<int64_t>& dropped = TheKept().dropped_operators;
  if (dropped.empty()) return 0;
  const int64_t id = dropped.back();
  dropped.pop_back();
  return id;
}

// An operator has raised an exception in a graph, where its kernel would have failed an assertion.
void devsan_operator_failed_v1(const char* name, const char* text) {
  calls::TheReports().Report(SiteOf(name).NewUndefinedCall(text));
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace devsan::api
