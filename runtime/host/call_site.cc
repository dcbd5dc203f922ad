#include "runtime/host/call_site.h"

#include <unwind.h>

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "runtime/host/host_thread.h"
#include "runtime/host/interpreter.h"

namespace devsan {
namespace {

constexpr size_t kMaxNativeFrames = 48;
constexpr size_t kMaxRememberedStacks = 1 << 16;

std::atomic<const Interpreter*> the_interpreter = nullptr;

SharedStack Share(HostStack stack) {
  // Never destroyed: the program may call us from its own destructors.
  static auto& mutex = *new std::mutex;
  static auto& stacks = *new std::map<HostStack, SharedStack>;
  const std::scoped_lock lock(mutex);
  if (stacks.size() == kMaxRememberedStacks) stacks.clear();
  auto [entry, added] = stacks.try_emplace(std::move(stack));
  if (added) entry->second = std::make_shared<const HostStack>(entry->first);
  return entry->second;
}

SharedStack ScriptStack() {
  const Interpreter* interpreter = the_interpreter;
  return interpreter != nullptr ? interpreter->script_stack() : nullptr;
}

// Up to the first frame in `interpreter`, if that is not null.
HostStack NativeStack(const Interpreter* interpreter) {
  struct Walk {
    const Interpreter* interpreter;
    HostStack frames;
  } walk{interpreter, {}};
  walk.frames.reserve(kMaxNativeFrames / 3);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& [last, frames] = *static_cast<Walk*>(argument);
        int has_faulted = 0;
        const uint64_t address = _Unwind_GetIPInfo(context, &has_faulted);
        if (last != nullptr && has_faulted == 0 && last->begin <= address && address < last->end)
          return _URC_END_OF_STACK;
        if (address != 0) frames.push_back(address);
        return frames.size() < kMaxNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return std::move(walk.frames);
}

}  // namespace

void SetInterpreter(const Interpreter* interpreter) { the_interpreter = interpreter; }

HostStack CaptureHostStack() {
  const SharedStack script = ScriptStack();
  if (!script) return NativeStack(nullptr);
  HostStack stack = NativeStack(the_interpreter);
  stack.insert(stack.end(), script->begin(), script->end());
  return stack;
}

CallSite CallSite::Here(const char* function, const CodeWords* words) {
  return {function, Share(CaptureHostStack()), ThisThread(), words};
}

CallSite CallSite::InScript(const char* function, const CodeWords* words) {
  SharedStack script = ScriptStack();
  if (!script) return Here(function, words);
  return {function, std::move(script), ThisThreadLately(), words};
}

Finding CallSite::NewFinding(FindingKind kind, Cause cause) const {
  return {.kind = kind,
          .cause = cause,
          .call = function,
          .host_stack = Frames(stack),
          .host_thread = Thread()};
}

Finding CallSite::NewUndefinedCall(std::string text, Severity severity) const {
  Finding finding = NewFinding(FindingKind::kApiError, Cause::kUndefinedCall);
  finding.severity = severity;
  finding.text = std::move(text);
  return finding;
}

Access CallSite::NewAccess(AccessType type, uint64_t address, uint64_t size) const {
  return {.type = type,
          .size = size,
          .address = address,
          .call = function,
          .host_stack = Frames(stack)};
}

}  // namespace devsan
