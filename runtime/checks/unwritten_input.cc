#include "runtime/checks/unwritten_input.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace devsan {
namespace {

constexpr uint8_t kAllBits = 0xff;

bool IsWritten(std::span<const uint8_t> written) {
  uint8_t all = kAllBits;
  for (const uint8_t bits : written) all &= bits;
  return all == kAllBits;
}

// Finds the first run of unwritten bytes.
class Search {
 public:
  Search(const Allocation& source, std::shared_ptr<const HostAccess> read, Reports& reports)
      : read_(std::move(read)),
        object_(source.InfoAt(read_->region.begin)),
        device_(*source.device),
        reports_(reports) {}

  void Found(uint64_t address, uint64_t size) {
    is_over_ = true;
    // A kernel that was cut short has been reported, and explains it.
    if (!device_.Health().ok()) return;
    Finding finding = read_->call.NewFinding(FindingKind::kUninitializedRead, Cause::kNone);
    finding.accesses = {read_->Describe(address)};
    finding.accesses[0].size = size;
    finding.object = object_;
    reports_.Report(finding);
  }

  void Visit(uint64_t offset, std::span<const uint8_t> written) {
    const uint64_t begin = read_->region.begin + offset;
    const uint64_t end = begin + written.size();
    for (const Region& part : EndingAfter(read_->Parts(), begin)) {
      if (part.begin >= end) break;
      const uint64_t first_row = begin > part.begin ? (begin - part.begin) / part.pitch : 0;
      for (uint64_t row = first_row; row < part.height && part.Row(row) < end && !is_over_; ++row) {
        const uint64_t from = std::max(part.Row(row), begin);
        const uint64_t to = std::min(part.Row(row) + part.width, end);
        if (from < to) VisitRow(from, written.subspan(from - begin, to - from));
      }
    }
  }

 private:
  void VisitRow(uint64_t address, std::span<const uint8_t> written) {
    if (IsWritten(written)) return;
    const auto run = std::ranges::find_if(written, [](uint8_t bits) { return bits != kAllBits; });
    Found(address + (run - written.begin()), std::find(run, written.end(), kAllBits) - run);
  }

  std::shared_ptr<const HostAccess> read_;
  ObjectInfo object_;
  const Device& device_;
  Reports& reports_;
  bool is_over_ = false;
};

}  // namespace

Failure CheckInput(const Allocation& source, const std::shared_ptr<const HostAccess>& read,
                   Inspector& inspector, Reports& reports) {
  if (source.IsWritten(read->region) || source.spoiled) return std::nullopt;
  const auto search = std::make_shared<Search>(source, read, reports);
  if (source.planes.state == Planes::Written::kNothing) {
    search->Found(read->Parts().front().begin, read->Parts().front().width);
    return std::nullopt;
  }
  return inspector.Inspect(
      source.WrittenAt(read->region.begin), read->region.Span(),
      [search](uint64_t offset, std::span<const uint8_t> bytes) { search->Visit(offset, bytes); });
}

}  // namespace devsan
