// Checks an access against the object that its pointer came from.
#pragma once

#include "runtime/device/objects.h"
#include "runtime/device/report.h"

namespace devsan::device {

// One access. All but the site, the address and the root are constants once this is inlined.
struct Access {
  uint64_t address;
  uint64_t root;  // The pointer that it came from, or zero.
  uint32_t size;
  abi::AccessInfo info;
  AccessFlags flags;
  uint32_t site;

  DEVSAN_INLINE bool Has(AccessFlags flag) const { return (flags & flag) != 0; }
};

DEVSAN_INLINE bool Fits(const abi::ObjectView& view, uint64_t address, uint64_t size,
                        uint64_t alignment) {
  const bool aligned = (address & (alignment - 1)) == 0;
  const bool inside = Holds(view, address, size);
  return aligned && inside;
}

// A skipped store must not lead to reports of unwritten memory.
DEVSAN_INLINE void MarkOverlapWritten(uint64_t address, uint32_t size, uint64_t begin,
                                      uint64_t object_size, uint8_t* written) {
#pragma nounroll
  for (uint64_t offset = address - begin; size != 0; ++offset, --size) {
    if (offset < object_size) written[offset] = 0xFF;
  }
}

DEVSAN_COLD void ReportBadAccess(const abi::Launch* launch, Lane* lane, uint64_t address,
                                 uint64_t root, uint32_t size, abi::Space space, uint32_t site,
                                 uint64_t begin, uint64_t object_size, uint8_t* written) {
  if (written != nullptr) MarkOverlapWritten(address, size, begin, object_size, written);
  Event event = At(lane, root != 0 ? root : address,
                   {.kind = (address & (size - 1)) != 0 ? abi::RecordKind::kMisaligned
                                                        : abi::RecordKind::kBadAddress,
                    .site = site,
                    .detail = static_cast<uint32_t>(object_size)});
  if (space == abi::Space::kShared) event.flags = abi::kInSharedMemory;
  const uint64_t base =
      event.flags == abi::kInSharedMemory ? SharedWindow(lane) + SharedOrigin() : 0;
  event.address = address - base;
  event.operand = root != 0 ? root - base : abi::kNoRoot;
  // The host tells an overrun, a freed object and a wild pointer apart, so those must not merge.
  event.merge_key = object_size != 0 ? 0 : address < abi::kNullPageSize ? 1 : 2;
  Send({launch, lane}, event);
}

// Returns whether the access may go ahead. If so, `view` is the object that holds it.
DEVSAN_INLINE bool CheckBounds(const Thread& thread, const Access& access, abi::ObjectView& view) {
  if (access.Has(kInBounds)) return true;
  if (__builtin_expect(Fits(view, access.address, access.size, access.size), 1)) return true;

  // Shared and local objects lie side by side, so a pointer found in one may be its neighbour's
  // end. Only a global object binds the pointers that are found in it.
  const abi::Space space = access.info.space;
  const bool bound = access.Has(kFixedObject) ||
                     (view.size != 0 && (space == abi::Space::kGlobal ||
                                         (!IsShared(thread.shared_window, view.begin) &&
                                          !IsLocal(thread.context.lane, view.begin))));
  uint64_t root = access.root;
  if (!bound) {
    const abi::ObjectView landed = FindObject(thread, access.address, space);
    if (Fits(landed, access.address, access.size, access.size)) {
      view = landed;
      return true;
    }
    if (view.size == 0) view = landed;
    if (view.size != 0) root = view.begin;
  }
  const bool marks_written = Enabled(abi::kCheckUnwritten) && access.info.Writes();
  ReportBadAccess(thread.context.launch, thread.context.lane, access.address, root, access.size,
                  space, access.site, view.begin, view.size,
                  marks_written ? view.written : nullptr);
  return false;
}

}  // namespace devsan::device
