#include "runtime/calls/frameworks/operators.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/submit.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/memory/sorted_regions.h"

namespace devsan::calls {
namespace {

constexpr uint8_t kAllBits = 0xff;

struct Replaying {
  const CallSite* call = nullptr;
  const std::shared_ptr<Queue>* queue = nullptr;
};
thread_local Replaying replaying;

bool ReachesDirectly(const Queue& queue) {
  return queue.device->capabilities().shadow_is_host_memory;
}

Status FindQueue(const Call& call, Handle stream, std::shared_ptr<Queue>& queue) {
  if (replaying.queue == nullptr) return call.FindQueue(stream, queue);
  queue = *replaying.queue;
  return {};
}

Failure Finish(Stream& stream) {
  Result<std::shared_ptr<Marker>> marker = stream.Mark(false);
  return marker ? (*marker)->Wait() : marker.error();
}

std::vector<Region> RegionsOf(const Operand& operand) {
  std::vector<Region> regions;
  operand.shape.List(AddressOf(operand.pointer), operand.element_size, regions);
  return Sort(std::move(regions));
}

// Gives the host one operand, on a stream that is idle.
class Lender {
 public:
  Lender(Runtime& runtime, Queue& queue, OperandBuffers& buffers)
      : runtime_(runtime), queue_(queue), buffers_(buffers) {}

  Failure Lend(OperandWords& words) {
    const Operand operand = words.ToOperand();
    if (operand.shape.IsEmpty()) return std::nullopt;
    const Region bounds = operand.shape.Bounds(words.pointer, words.element_size);
    const auto holder = FindAllocation(runtime_, *queue_.device, bounds.begin, false);
    if (!holder || !MayUse(*holder, bounds)) {
      words.host = NewBuffer(bounds.width);
      return std::nullopt;
    }
    if (operand.use == Use::kMove && !holder->IsWritten(bounds) && !holder->spoiled) {
      DEVSAN_PASS_ON(LendWritten(words, operand, *holder, bounds));
    }
    words.host = holder->DataAt(bounds.begin);
    if (ReachesDirectly(queue_)) return std::nullopt;
    const uint8_t* data = std::exchange(words.host, NewBuffer(bounds.width));
    if (operand.use == Use::kWrite) return std::nullopt;
    DEVSAN_PASS_ON(queue_.stream->Copy({words.host, data, bounds.width}));
    return Finish(*queue_.stream);
  }

 private:
  uint8_t* NewBuffer(uint64_t size) { return buffers_.emplace_back(size).data(); }

  static bool MayUse(const Allocation& holder, const Region& bounds) {
    const Object* object = holder.has_pool ? FindPiece(holder, bounds.begin) : &holder;
    return object != nullptr && !holder.IsFreed() && bounds.width <= object->End() - bounds.begin;
  }

  Failure LendWritten(OperandWords& words, const Operand& operand, const Allocation& holder,
                      const Region& bounds) {
    if (holder.planes.state == Planes::Written::kNothing) {
      words.written = NewBuffer(bounds.width);
      return std::nullopt;
    }
    uint8_t* bits = holder.WrittenAt(bounds.begin);
    if (!ReachesDirectly(queue_)) {
      const uint8_t* plane = std::exchange(bits, NewBuffer(bounds.width));
      DEVSAN_PASS_ON(queue_.stream->Copy({bits, plane, bounds.width}));
      DEVSAN_PASS_ON(Finish(*queue_.stream));
    }
    uint8_t all = kAllBits;
    for (const Region& region : RegionsOf(operand)) {
      for (uint64_t row = 0; row < region.height && all == kAllBits; ++row) {
        const uint8_t* first = bits + (region.Row(row) - bounds.begin);
        for (const uint8_t byte : std::span(first, region.width)) all &= byte;
      }
    }
    if (all != kAllBits) words.written = bits;
    return std::nullopt;
  }

  Runtime& runtime_;
  Queue& queue_;
  OperandBuffers& buffers_;
};

// Adds the operands, and lists the copies that bring the results to them.
std::vector<Transfer> AddOperands(Operands& use, OperandsInWords operands) {
  std::vector<Transfer> results;
  for (const OperandWords* words : operands) {
    const Operand operand = words->ToOperand();
    auto* data = static_cast<uint8_t*>(use.Add(operand));
    const bool is_result = operand.use == Use::kWrite || operand.use == Use::kUpdate;
    if (!is_result || data == nullptr || data == words->host) continue;
    for (const Region& region : RegionsOf(operand)) {
      const uint64_t offset = region.begin - words->pointer;
      results.push_back({data + offset, words->host + offset, region.width, region.height,
                         region.pitch, region.pitch});
    }
  }
  return results;
}

Status KeepUnwritten(Runtime& runtime, const std::shared_ptr<Queue>& queue,
                     const OperandWords& words) {
  const Operand operand = words.ToOperand();
  if (words.written == nullptr || operand.use != Use::kWrite) return {};
  Runtime::Lock lock = runtime.Enter();
  const std::shared_ptr<Allocation> holder = runtime.allocations.Find(words.pointer, false);
  if (!holder || holder->IsFreed()) return {};
  Moment moment;
  DEVSAN_TRY(runtime.Begin(queue, moment));
  for (const Region& region : RegionsOf(operand)) {
    if (region.End() > holder->End()) break;
    const uint8_t* bits = words.written + (region.begin - words.pointer);
    DEVSAN_TRY(runtime.TryChecks(
        *queue->device, runtime.shadows.SetWritten(*holder, region, bits, *queue->stream)));
  }
  DEVSAN_TRY(runtime.End(*queue));
  return Drain(runtime, lock, *queue);
}

}  // namespace

Status BeginOperator(Call& call, Handle stream, OperandsInWords operands, OperatorStart& start) {
  Runtime& runtime = call.runtime();
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(FindQueue(call, stream, queue));
  Runtime::Lock lock = runtime.Enter();
  start = {.is_captured = queue->capture != nullptr, .has_rivals = runtime.timeline.CanOverlap()};
  if (start.is_captured) return {};
  DEVSAN_TRY(runtime.captures.RefuseInCapture(*queue));
  // Only an operation takes on the default stream's implicit waits.
  if (start.has_rivals) {
    Moment moment;
    DEVSAN_TRY(runtime.Begin(queue, moment));
    DEVSAN_TRY(runtime.End(*queue));
  }
  if (queue->tail && !queue->tail->Reached()) DEVSAN_TRY(Drain(runtime, lock, *queue));
  DEVSAN_TRY(runtime.Open(*queue->device));
  Lender lender(runtime, *queue, start.buffers);
  for (OperandWords* words : operands) {
    DEVSAN_TRY(runtime.Try(lender.Lend(*words), *queue->device));
    start.has_unwritten |= words->written != nullptr;
  }
  return {};
}

Status EndOperator(Call& call, Handle stream, OperandsInWords operands) {
  std::shared_ptr<Queue> queue;
  DEVSAN_TRY(FindQueue(call, stream, queue));
  std::vector<Transfer> results;
  TrustedOperation operation{.plan = [&](Operands& use) -> Body {
    results = AddOperands(use, operands);
    if (ReachesDirectly(*queue)) std::ranges::for_each(std::exchange(results, {}), CopyOnHost);
    return nullptr;
  }};
  if (!ReachesDirectly(*queue)) {
    operation.enqueue = [&](Stream& target) -> Failure {
      for (const Transfer& result : results) DEVSAN_PASS_ON(target.Copy(result));
      return Finish(target);
    };
  }
  const Pace pace = replaying.queue != nullptr ? Pace::kGraph : Pace::kAsynchronous;
  DEVSAN_TRY(Submit(call.runtime(), call.site(), queue, {std::move(operation)}, pace));
  for (const OperandWords* words : operands) {
    if (words->written != nullptr) DEVSAN_TRY(KeepUnwritten(call.runtime(), queue, *words));
  }
  return {};
}

Status CaptureOperator(Call& call, Handle stream, OperandsInWords operands,
                       std::function<void()> run) {
  Replay replay{
      .run = [run = std::move(run)](const CallSite& node, const std::shared_ptr<Queue>& queue) {
        const Replaying outer = std::exchange(replaying, {&node, &queue});
        run();
        replaying = outer;
        return Status();
      }};
  for (const OperandWords* words : operands) replay.pointers.push_back(words->pointer);
  return call.Submit(stream, {std::move(replay)});
}

const CallSite* ReplayedCall() { return replaying.call; }

}  // namespace devsan::calls
