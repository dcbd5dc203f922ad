// Who called the runtime, and from where.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "findings/finding.h"
#include "runtime/host/status.h"

namespace devsan {

// Equal stacks are stored once, however many allocations hold them. May be null.
using SharedStack = std::shared_ptr<const HostStack>;

inline HostStack Frames(const SharedStack& stack) { return stack ? *stack : HostStack(); }

HostStack CaptureHostStack();

// A context that the program created, by its handle. Null stands for a device's primary context.
using ContextId = const void*;

struct CallSite {
  // `function` must live for ever.
  static CallSite Here(const char* function, const CodeWords* words = nullptr);
  // The same, for a call that a framework makes for a script. It may leave out the native frames,
  // which are the framework's and are slow to find.
  static CallSite InScript(const char* function, const CodeWords* words = nullptr);

  HostThread Thread() const { return thread ? *thread : HostThread(); }
  Finding NewFinding(FindingKind kind, Cause cause) const;
  // `text` goes on from the function's name.
  Finding NewUndefinedCall(std::string text, Severity severity = Severity::kError) const;
  Access NewAccess(AccessType type, uint64_t address, uint64_t size) const;

  const char* function = "";
  SharedStack stack;
  std::shared_ptr<const HostThread> thread;  // May be null.
  const CodeWords* words = nullptr;  // Those of its API. Null for a call that has no status.
  ContextId context = nullptr;
};

}  // namespace devsan
