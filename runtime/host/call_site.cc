#include "runtime/host/call_site.h"

#include <unwind.h>

#include <map>
#include <mutex>
#include <utility>

#include "runtime/host/host_thread.h"

namespace devsan {
namespace {

constexpr size_t kMaxFrames = 48;
constexpr size_t kMaxRememberedStacks = 1 << 16;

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

}  // namespace

HostStack CaptureHostStack() {
  HostStack stack;
  stack.reserve(kMaxFrames / 3);
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& frames = *static_cast<HostStack*>(argument);
        const uint64_t address = _Unwind_GetIP(context);
        if (address != 0) frames.push_back(address);
        return frames.size() < kMaxFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &stack);
  return stack;
}

CallSite CallSite::Here(const char* function, const CodeWords* words) {
  return {function, Share(CaptureHostStack()), ThisThread(), words};
}

CallSite CallSite::InScript(const char* function, const CodeWords* words) {
  return Here(function, words);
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
