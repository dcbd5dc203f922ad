#include "runtime/calls/frameworks/tensors.h"

#include <memory>

#include "runtime/calls/operations/submit.h"

namespace devsan::calls {
namespace {

std::shared_ptr<Queue> FindCaptured(Runtime& runtime, Handle stream) {
  if (!runtime.captures.Any()) return nullptr;
  const std::shared_ptr<Queue> queue = HandlesOf<Queue>().Find(stream);
  const Runtime::Lock lock = runtime.Enter();
  return queue && queue->capture ? queue : nullptr;
}

}  // namespace

void NoteTensor(Runtime& runtime, const CallSite& call, NewTensor tensor, Handle stream) {
  const std::shared_ptr<Queue> captured = FindCaptured(runtime, stream);
  if (!captured) return AddTensor(runtime, call, tensor);
  // Nothing runs yet, so the bytes may still be those of a tensor that the graph will read first.
  tensor.is_graphs = true;
  tensor.start = NewTensor::Start::kRestored;
  AddTensor(runtime, call, tensor);
  tensor.start = NewTensor::Start::kReplayed;
  const auto again = [&runtime, tensor](const CallSite& node, const std::shared_ptr<Queue>&) {
    AddTensor(runtime, node, tensor);
    return Status();
  };
  // The framework hears of a spoiled capture from its next call.
  static_cast<void>(Submit(runtime, call, captured, {Replay{.run = again}}, Pace::kAsynchronous));
}

}  // namespace devsan::calls
