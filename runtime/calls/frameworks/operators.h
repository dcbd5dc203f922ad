// A framework's operators as trusted operations. The framework computes each on the calling thread,
// between BeginOperator and EndOperator. That wait orders nothing, so it hides no race.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/calls/call.h"
#include "runtime/calls/frameworks/operand_words.h"

namespace devsan::calls {

using OperandsInWords = std::span<OperandWords* const>;

// Stand-ins for memory that the host does not reach.
using OperandBuffers = std::vector<std::vector<uint8_t>>;

struct OperatorStart {
  bool is_captured = false;  // Then nothing was done; see CaptureOperator.
  bool has_rivals = false;   // There are other streams, so regions should be exact.
  bool has_unwritten = false;
  OperandBuffers buffers;  // They must outlive the operator.
};

// Waits for the stream, and sets each operand's `host`, and `written` for those that are only
// moved. A bad operand gets zeros.
Status BeginOperator(Call& call, Handle stream, OperandsInWords operands, OperatorStart& start);
// Checks the operands, and takes each result from its `host` and `written`.
Status EndOperator(Call& call, Handle stream, OperandsInWords operands);

// Each launch of the graph calls `run`. The operators that it begins are then the node's, whatever
// stream they name.
Status CaptureOperator(Call& call, Handle stream, OperandsInWords operands,
                       std::function<void()> run);
// The call that captured the operator which this thread is running for a graph, or null.
const CallSite* ReplayedCall();

}  // namespace devsan::calls
