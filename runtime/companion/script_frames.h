// The places in a script that this process's host stacks name.
#pragma once

#include <cstddef>
#include <cstdint>

#include "findings/source_frame.h"
#include "runtime/companion/protocol.h"

// Any thread may call these.
namespace devsan::companion {

// The word that stands for `frame` in a HostStack, for as long as the process and its forks live.
uint64_t WordFor(const SourceFrame& frame);
// Those that have a word, apart from the `known` oldest.
ScriptFrames ScriptFramesAfter(size_t known);

}  // namespace devsan::companion
