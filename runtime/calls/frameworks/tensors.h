// The tensors and arrays that a framework cuts from its pools.
#pragma once

#include "runtime/calls/call.h"
#include "runtime/calls/operations/pool_pieces.h"

namespace devsan::calls {

// If `stream` is being captured, each launch of the graph makes the tensor again. `call` is named
// after the framework.
void NoteTensor(Runtime& runtime, const CallSite& call, NewTensor tensor, Handle stream);

}  // namespace devsan::calls
