#include "runtime/checks/copy_to_host.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

namespace devsan {
namespace {

// Tells whether the short runs of unwritten bytes in a copy are elements that an array lacks, and
// not padding or the unused part of a struct.
class MissingElements {
 public:
  MissingElements(ElementType type, const Region& region) : type_(type), region_(region) {}

  bool CanBeTold() const { return Size() >= FewestElements() * SmallestElement(); }

  void Add(uint64_t address, uint64_t size) {
    if (runs_++ == 0) first_ = {address, size};
    bytes_ += size;
    are_whole_numbers_ &= (address | size) % SmallestElement() == 0;
  }

  // The first of the runs, if they are such.
  std::optional<Region> Find() const {
    if (runs_ == 0) return std::nullopt;
    // A buffer with more left over was not meant to be filled.
    constexpr uint64_t kWholeToMissing = 4;
    if (type_.kind == ElementType::Kind::kNumber) {
      const bool holds = are_whole_numbers_ && bytes_ * kWholeToMissing < Size();
      return holds ? std::optional(first_) : std::nullopt;
    }
    // Padding repeats. A single run gives the size of an element, and must lie where one would.
    const uint64_t offset = first_.begin - region_.begin;
    const uint64_t column = region_.IsContiguous() ? offset : offset % region_.pitch;
    const uint64_t row = region_.IsContiguous() ? Size() : region_.width;
    const bool holds = runs_ == 1 && bytes_ >= SmallestElement() && column % bytes_ == 0 &&
                       row % bytes_ == 0 && Size() / bytes_ >= FewestElements();
    return holds ? std::optional(first_) : std::nullopt;
  }

 private:
  uint64_t Size() const { return region_.width * region_.height; }

  // Padding is mostly shorter than 8 bytes.
  uint64_t SmallestElement() const {
    return type_.kind == ElementType::Kind::kRecord ? 8 : std::max(type_.size, 1U);
  }

  // The less is known, the more it takes to tell an array from one struct.
  uint64_t FewestElements() const {
    if (type_.kind == ElementType::Kind::kUnknown) return 32;
    return type_.kind == ElementType::Kind::kRecord ? 16 : 8;
  }

  ElementType type_;
  Region region_;
  Region first_;
  uint64_t runs_ = 0;
  uint64_t bytes_ = 0;
  bool are_whole_numbers_ = true;
};

// Finds the first long run of unwritten bytes within one row, or else a missing element.
class RunFinder {
 public:
  RunFinder(const Allocation& source, const HostAccess& copy, const MissingElements& missing)
      : region_(copy.region),
        missing_(missing),
        device_(*source.device),
        result_(copy.unwritten),
        finding_(copy.call.NewFinding(FindingKind::kUninitializedRead, Cause::kCopiedToHost)) {
    finding_.severity = Severity::kWarning;
    finding_.accesses = {copy.Describe(region_.begin)};
    finding_.object = source.InfoAt(region_.begin);
  }

  void Found(uint64_t address, uint64_t size) {
    finding_.accesses[0].address = address;
    finding_.accesses[0].size = size;
    // A kernel that was cut short has been reported, and explains it.
    if (device_.Health().ok()) result_->Set(finding_);
    result_ = nullptr;
  }

  void Visit(uint64_t offset, std::span<const uint8_t> written) {
    const uint64_t piece_begin = region_.begin + offset;
    const uint64_t piece_end = piece_begin + written.size();
    std::optional<uint64_t> next = region_.FirstIn(piece_begin, piece_end);
    while (next && result_) {
      const uint64_t row_end =
          region_.IsContiguous() ? region_.End()
                                 : *next - (*next - region_.begin) % region_.pitch + region_.width;
      const uint64_t end = std::min(row_end, piece_end);
      Follow(*next, written.subspan(*next - piece_begin, end - *next));
      if (end == row_end) EndRun(end);
      next = region_.FirstIn(end, piece_end);
    }
    if (piece_end != region_.End() || !result_) return;
    if (const std::optional<Region> run = missing_.Find()) Found(run->begin, run->width);
    // The back end may hold on to us, and the report must not wait for that.
    result_ = nullptr;
  }

 private:
  void Follow(uint64_t address, std::span<const uint8_t> written) {
    const uint8_t* const begin = written.data();
    const uint8_t* const end = begin + written.size();
    for (const uint8_t* at = begin; at != end && result_;) {
      if (run_begin_ == 0) {
        at = static_cast<const uint8_t*>(std::memchr(at, 0, end - at));
        if (at == nullptr) return;
        run_begin_ = address + (at - begin);
      }
      at = std::find_if(at, end, [](uint8_t bits) { return bits != 0; });
      if (at != end) EndRun(address + (at - begin));
    }
  }

  void EndRun(uint64_t end) {
    const uint64_t begin = std::exchange(run_begin_, 0);
    if (!result_ || begin == 0) return;
    missing_.Add(begin, end - begin);
    if (end - begin >= kUnwrittenRunToReport) Found(begin, end - begin);
  }

  Region region_;
  MissingElements missing_;
  const Device& device_;
  std::shared_ptr<UnlessRaced> result_;  // Null once the search is over.
  Finding finding_;
  uint64_t run_begin_ = 0;
};

}  // namespace

Failure CheckCopyToHost(const Allocation& source, ElementType type, const HostAccess& copy,
                        Inspector& inspector) {
  const Region& region = copy.region;
  const uint64_t longest_run = region.IsContiguous() ? region.Span() : region.width;
  const MissingElements missing(type, region);
  const bool may_lack_elements =
      source.planes.state == Planes::Written::kUnknown && missing.CanBeTold();
  if (source.IsWritten(region) || (longest_run < kUnwrittenRunToReport && !may_lack_elements)) {
    return std::nullopt;
  }
  const auto finder = std::make_shared<RunFinder>(source, copy, missing);
  if (source.planes.state == Planes::Written::kNothing) {
    finder->Found(region.begin, longest_run);
    return std::nullopt;
  }
  return inspector.Inspect(
      source.WrittenAt(region.begin), region.Span(),
      [finder](uint64_t offset, std::span<const uint8_t> bytes) { finder->Visit(offset, bytes); });
}

}  // namespace devsan
