#include "runtime/calls/operations/operand_list.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/calls/operations/allocating.h"
#include "runtime/calls/operations/waits.h"
#include "runtime/memory/sorted_regions.h"

namespace devsan {

const Moment& OperandList::Begin() {
  if (!moment_) {
    Status begun = runtime_.Begin(queue_, moment_.emplace());
    if (status_.ok()) status_ = std::move(begun);
  }
  return *moment_;
}

void OperandList::Report(Finding finding, const char* name) {
  are_good_ = false;
  if (!finding.accesses.empty()) finding.accesses[0].argument = name;
  runtime_.reports.Report(finding);
}

std::optional<Finding> OperandList::Check(const Operand& operand, const RegionUse& use) {
  const auto finding = [&](FindingKind kind, Cause cause) {
    Finding made = call_.NewFinding(kind, cause);
    made.accesses = {call_.NewAccess(use.type, use.region.begin, operand.element_size)};
    made.object = use.allocation->InfoAt(use.region.begin);
    return made;
  };
  if (auto bad = CheckRegion(runtime_.allocations, call_, Begin().past, use)) return bad;
  if (operand.is_on_host) return std::nullopt;
  if (use.region.begin % operand.element_size != 0) {
    return finding(FindingKind::kMisalignedAccess, Cause::kNone);
  }
  if (use.type == AccessType::kWrite && use.allocation->kind == ObjectKind::kConstantVariable) {
    return finding(FindingKind::kInvalidAddress, Cause::kReadOnlyMemory);
  }
  if (use.allocation->IsReachedBy(*queue_->device)) return std::nullopt;
  Finding unreached = finding(FindingKind::kInvalidAddress, Cause::kWildPointer);
  unreached.text = "the memory is another device's, and this one has no peer access to it";
  return unreached;
}

std::vector<Region>& OperandList::RegionsOf(const Operand& operand,
                                            const std::shared_ptr<Allocation>& allocation,
                                            bool is_bad) {
  are_sorted_ = false;
  const Object* piece = FindPiece(*allocation, reinterpret_cast<uint64_t>(operand.pointer));
  const uint64_t object = piece != nullptr ? piece->begin : allocation->begin;
  const auto [entry, is_new] =
      positions_.try_emplace({operand.name, operand.use, object, is_bad}, touches_.size());
  if (is_new) touches_.push_back({operand.name, operand.use, allocation, object, is_bad, {}});
  return touches_[entry->second].regions;
}

void* OperandList::Add(const Operand& operand) {
  Begin();
  if (operand.shape.IsEmpty() || !status_.ok()) return nullptr;
  const auto pointer = reinterpret_cast<uint64_t>(operand.pointer);
  const bool writes = operand.use != Use::kRead && operand.use != Use::kMove;
  RegionUse use{writes ? AccessType::kWrite : AccessType::kRead,
                operand.shape.Bounds(pointer, operand.element_size), !operand.is_on_host};
  const Region& bounds = use.region;
  use.allocation = FindAllocation(runtime_, *queue_->device, bounds.begin, false);
  std::optional<Finding> finding = Check(operand, use);
  // An offset that is wrong by enough leads into another allocation.
  if (!finding && use.allocation && !use.allocation->Holds(pointer)) {
    if (const auto own = FindAllocation(runtime_, *queue_->device, pointer, false)) {
      finding = Overrun(call_, use, *own);
    }
  }
  if (finding) {
    Report(std::move(*finding), operand.name);
    if (use.allocation && writes) {
      RegionsOf(operand, use.allocation, true)
          .push_back({bounds.begin, std::min(bounds.width, use.allocation->End() - bounds.begin)});
    }
    return nullptr;
  }
  if (use.allocation) {
    operand.shape.List(pointer, operand.element_size, RegionsOf(operand, use.allocation, false));
  }
  return use.Data() + (pointer - bounds.begin);
}

std::vector<uint8_t> OperandList::FetchBytes(const char* name, const void* pointer,
                                             uint64_t element_size, int64_t count) {
  const void* data = Add({name, Use::kRead, pointer, element_size, Shape::Elements(count)});
  if (data == nullptr || !are_good_) return {};
  std::vector<uint8_t> bytes(element_size * count);
  // A GPU's driver would wait for the stream under the lock, since the target is pageable.
  const auto finish = [&] {
    DEVSAN_TRY(runtime_.End(*queue_));
    moment_.reset();
    return Drain(runtime_, lock_, *queue_);
  };
  status_ = finish();
  // Meanwhile another thread may have freed it.
  data = Add({name, Use::kRead, pointer, element_size, Shape::Elements(count)});
  if (data == nullptr) return {};
  status_ = runtime_.Try(queue_->stream->Copy({bytes.data(), data, bytes.size()}), *queue_->device);
  if (status_.ok()) status_ = finish();
  return status_.ok() ? std::move(bytes) : std::vector<uint8_t>();
}

void OperandList::Reject(const std::string& text) { Report(call_.NewUndefinedCall(text), ""); }

void OperandList::KeepApart(const char* output, const char* input) {
  std::map<uint64_t, const Touch*> outputs;
  for (const Touch& touch : Touches()) {
    if (std::strcmp(touch.name, output) == 0) outputs[touch.object] = &touch;
  }
  for (const Touch& touch : touches_) {
    const auto other = outputs.find(touch.object);
    if (std::strcmp(touch.name, input) != 0 || other == outputs.end()) continue;
    if (are_good_ && FirstShared(touch.regions, other->second->regions)) {
      runtime_.reports.Report(
          call_.NewUndefinedCall(std::string("writes ") + output + " over its input " + input));
      return;
    }
  }
}

void OperandList::KeepBatchApart(const char* output, uint64_t count, uint64_t size) {
  if (count < 2 || !are_good_ || !status_.ok()) return;
  uint64_t bytes = 0;
  for (const Touch& touch : Touches()) {
    // An array of pointers, which is only read, has the name of its matrices.
    if (touch.use == Use::kRead || std::strcmp(touch.name, output) != 0) continue;
    bytes += CountBytes(touch.regions);
  }
  if (bytes / count >= size) return;
  runtime_.reports.Report(
      call_.NewUndefinedCall(std::string("writes matrices of ") + output + " that overlap"));
}

bool OperandList::Carry(const Move& move) {
  if (!are_good_ || !status_.ok()) return false;
  const auto is_sound = [&](const Region& region) {
    const Allocation& holder = HolderOf(region);
    return holder.planes.state == Planes::Written::kEverything && !holder.spoiled;
  };
  if (moves_.empty() && is_sound(move.from) && (!move.is_exchange || is_sound(move.to))) {
    return false;
  }
  moves_.push_back(move);
  return true;
}

Allocation& OperandList::HolderOf(const Region& region) const {
  const auto holds = [&](const Touch& touch) { return touch.allocation->Holds(region.begin); };
  return *std::ranges::find_if(touches_, holds)->allocation;
}

const std::vector<OperandList::Touch>& OperandList::Touches() {
  if (!std::exchange(are_sorted_, true)) {
    for (Touch& touch : touches_) touch.regions = Sort(std::move(touch.regions));
  }
  return touches_;
}

}  // namespace devsan
