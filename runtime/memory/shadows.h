// Gives allocations the shadow planes that launches need, and keeps the object tables in step.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_set>
#include <vector>

#include "runtime/abi/object.h"
#include "runtime/abi/program.h"
#include "runtime/memory/allocations.h"
#include "runtime/memory/device.h"
#include "runtime/memory/graveyard.h"
#include "runtime/memory/region.h"

namespace devsan {

// Which planes a launch needs of an object.
struct Need {
  static Need Of(const abi::Usage& usage, abi::Checks checks, bool launches_can_overlap);

  bool sees_written = false;
  bool changes_written = false;
  int race_planes = 0;  // Counted in the order of abi::ObjectView.
  uint8_t cell_shift = 2;

  bool operator==(const Need&) const = default;
  void Add(const Need& other);
};

// A pending launch may find an object's new view in the table at any moment, so every change of a
// view keeps its meaning. What does change the meaning is done in stream order, inside the planes.
// Needs the runtime's lock.
class Shadows {
 public:
  // See Graveyard for `now`.
  Shadows(const Devices& devices, const Allocations& allocations, const Tick& now);

  // Old planes wait here, and so does the memory that they shadowed.
  Graveyard& graveyard() { return graveyard_; }

  void Add(Allocation& allocation);
  void Remove(Allocation& allocation);
  // Call around a change of the devices that reach it.
  void Unlist(Allocation& allocation);
  void Relist(Allocation& allocation);
  // Call after a piece that begins here has come, gone or changed.
  void RelistPiece(Allocation& allocation, uint64_t begin);
  // Kernels that `stream` runs from now on no longer find it.
  Failure Hide(Allocation& allocation, Stream& stream);

  // From now on, all global memory counts as written.
  void AssumeAllWritten();
  void AssumeWritten(Allocation& allocation);
  // From now on its `written` plane is this host memory, which the allocation's backing keeps.
  void ShareWritten(Allocation& allocation, uint8_t* plane);

  // Stamps start again. As planes are needed they are replaced, or else cleared once `pending` has
  // ended.
  void StartEpoch(uint32_t epoch, const std::vector<std::shared_ptr<Marker>>& pending,
                  bool replace);

  // A launch takes these steps in order.
  Failure Prepare(Allocation& allocation, Device& device, const Need& need);
  Failure PrepareAll(Device& device, const Need& need);
  // For a launch that may store to an object which it was not prepared for. Memory that counts as
  // wholly unwritten gets a plane to note that in, as far as there is room.
  void PrepareForStrayStores(Device& device);
  Failure Publish(Device& device, Stream& stream);
  // For an object that appears while kernels run, in place of those steps.
  Failure PrepareForAll(Allocation& allocation, Device& device);
  Failure PublishTable(Device& device);
  // `object` is the allocation, or a piece of it.
  static abi::ObjectView ViewOf(const Allocation& allocation, const Object& object,
                                const Device& device, const Need& need);

  // A launch may copy unwritten bytes into the object, or into any.
  static void NoteStores(Allocation& allocation, const Object& object);
  void NoteStoresAnywhere();

  // At once, so no pending work may use the region, which is contiguous.
  Failure MarkUnwritten(Allocation& allocation, const Region& region);

  // These act in the order of `stream`.
  Failure MarkWritten(Allocation& allocation, const Region& region, Stream& stream);
  Failure MarkAllWritten(const Device& device, Stream& stream, Tick writer);
  Failure CarryWritten(Allocation& to, const Region& to_region, Allocation& from,
                       const Region& from_region, Stream& stream);
  // `bits` is host memory that is laid out as the region is.
  Failure SetWritten(Allocation& allocation, const Region& region, const uint8_t* bits,
                     Stream& stream);
  Failure SwapWritten(Allocation& one, const Region& one_region, Allocation& other,
                      const Region& other_region, Stream& stream);

  // The last operation that may write anywhere, and leave no sign of it; see MarkAllWritten.
  Tick last_unseen_writer() const { return last_unseen_writer_; }

 private:
  struct PerDevice {
    std::unordered_set<Allocation*> unlisted;  // The table's view is missing or old.
    std::vector<std::pair<std::weak_ptr<Allocation>, uint64_t>> unlisted_pieces;

    // Every object that is not `unprepared` meets `need_of_all`.
    Need need_of_all;
    uint32_t epoch_of_all = 0;
    std::unordered_set<Allocation*> unprepared;

    std::unique_ptr<Stream> clearing;
    std::vector<std::shared_ptr<Marker>> clearing_waits_for;
    bool cleared_more = false;
    std::shared_ptr<Marker> cleared;
  };

  void UnlistPiece(uint64_t begin);
  Failure AddPlane(Allocation& allocation, ShadowPool::Block& plane, uint64_t size);
  void Drop(const Planes& planes, ShadowPool::Block& plane);
  Failure MakeWrittenPlane(Allocation& allocation);
  Failure PrepareRacePlanes(Allocation& allocation, const Need& need);
  Result<Stream*> ClearingStream(Device& device);
  void SetState(Allocation& allocation, Planes::Written state);
  Failure List(Allocation& allocation, const Object& object, Device& device);

  const Devices& devices_;
  const Allocations& allocations_;
  Graveyard graveyard_;
  std::vector<PerDevice> per_device_;
  std::unordered_set<Allocation*> not_all_written_;
  std::unordered_set<Allocation*> nothing_written_;
  std::unordered_set<Allocation*> with_written_ranges_;
  bool assume_all_written_ = false;
  Tick last_unseen_writer_ = 0;
  uint32_t epoch_ = 1;
  bool replace_old_planes_ = false;
};

}  // namespace devsan
