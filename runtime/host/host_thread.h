// What the program says about its own threads: their names, and the ranges that they are in.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "findings/finding.h"
#include "runtime/trace/recorder.h"

namespace devsan {

// Longer text of the program's is cut.
inline constexpr size_t kMaxLabelSize = 4096;
// A finding has this many of the innermost.
inline constexpr size_t kMaxShownRanges = 32;

uint32_t ThisThreadId();
// With the ranges that it has pushed, and those that any thread has started.
std::shared_ptr<const HostThread> ThisThread();
// The same with no system call, so it may have a name that the system no longer gives it.
std::shared_ptr<const HostThread> ThisThreadLately();
// It takes the place of the system's name.
void NameThread(uint32_t id, std::string name);

// In all of these, `recorder` may be null.
//
// A thread has a stack of ranges for each `domain`. These two give the range's depth there, from
// zero, or -1 for a pop with nothing to pop.
int PushRange(trace::Recorder* recorder, const void* domain, Range range);
int PopRange(trace::Recorder* recorder, const void* domain);
// Any thread may end such a range. Its id is never zero.
uint64_t StartRange(trace::Recorder* recorder, Range range);
void EndRange(trace::Recorder* recorder, uint64_t id);
void MarkMoment(trace::Recorder* recorder, const Range& label);

}  // namespace devsan
