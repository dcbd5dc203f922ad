#include "runtime/calls/operations/captured_pieces.h"

#include <algorithm>
#include <variant>

#include "runtime/calls/operations/pool_pieces.h"

namespace devsan {
namespace {

// Any word of a kernel's parameters may be one.
std::vector<uint64_t> PointersOf(const Operation& operation) {
  if (const auto* launch = std::get_if<KernelLaunch>(&operation)) {
    std::vector<uint64_t> words(launch->parameters.size() / sizeof(uint64_t));
    launch->parameters.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint64_t));
    return words;
  }
  if (const auto* copy = std::get_if<Copy>(&operation)) return {copy->to.begin, copy->from.begin};
  if (const auto* fill = std::get_if<Fill>(&operation)) return {fill->to.begin};
  if (const auto* replay = std::get_if<Replay>(&operation)) return replay->pointers;
  return {};
}

std::shared_ptr<Allocation> FindPool(const Runtime& runtime, uint64_t address) {
  std::shared_ptr<Allocation> pool = runtime.allocations.Find(address, false);
  return pool && pool->is_frameworks ? pool : nullptr;
}

Finding UseAfterFree(const GraphNode& node, const Object& piece) {
  Finding finding = node.call.NewFinding(FindingKind::kUseAfterFree, Cause::kFreedUnderGraph);
  finding.accesses = {node.call.NewAccess(AccessType::kUse, piece.begin, piece.size)};
  finding.object = piece.Info();
  if (const auto* launch = std::get_if<KernelLaunch>(&node.operations.front())) {
    finding.kernel = launch->kernel->name;
    finding.grid = launch->grid;
    finding.block = launch->block;
  }
  return finding;
}

}  // namespace

CapturedPieces CapturePieces(Runtime& runtime, const std::vector<Operation>& operations) {
  CapturedPieces pieces;
  for (const Operation& operation : operations) {
    for (const uint64_t pointer : PointersOf(operation)) {
      const std::shared_ptr<Allocation> pool = FindPool(runtime, pointer);
      const Object* piece = pool ? FindPiece(*pool, pointer) : nullptr;
      if (piece == nullptr || !piece->Holds(pointer)) continue;
      std::shared_ptr<Object>& copy = pool->captured_pieces[piece->begin];
      if (!copy) copy = std::make_shared<Object>(*piece);
      if (std::ranges::count(pieces, copy) == 0) pieces.push_back(copy);
    }
  }
  return pieces;
}

void FindPiecesAgain(Runtime& runtime, const GraphNode& node) {
  for (const std::shared_ptr<const Object>& piece : node.pieces) {
    Runtime::Lock lock = runtime.Enter();
    const std::shared_ptr<Allocation> pool =
        piece->IsFreed() ? FindPool(runtime, piece->begin) : nullptr;
    if (!pool) continue;
    if (pool->is_graphs) {
      lock.unlock();
      AddTensor(runtime, {.function = piece->name.c_str(), .stack = piece->allocated_at},
                {piece->begin, piece->size, NewTensor::Start::kRestored});
      continue;
    }
    // While it is still known as freed, the node's own checks say more.
    const auto freed = pool->freed_pieces.find(piece->begin);
    if (freed == pool->freed_pieces.end() || freed->second.allocated_at != piece->allocated_at) {
      runtime.reports.Report(UseAfterFree(node, *piece));
    }
  }
}

}  // namespace devsan
