// A graph holds addresses, and does not keep a tensor alive. Once the pool has given a freed
// tensor's address to another, a launch of the graph would look right to every other check.
#pragma once

#include <memory>
#include <vector>

#include "runtime/devices/runtime.h"

namespace devsan {

using CapturedPieces = std::vector<std::shared_ptr<const Object>>;

// The pieces of frameworks' pools that the operations point into. Needs the runtime's lock.
CapturedPieces CapturePieces(Runtime& runtime, const std::vector<Operation>& operations);

// Call before the node runs. A piece that has gone is reported, unless its pool is for graphs,
// which share memory on purpose: then it is brought back. Takes the lock.
void FindPiecesAgain(Runtime& runtime, const GraphNode& node);

}  // namespace devsan
