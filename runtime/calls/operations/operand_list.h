// The operands of one run of a trusted operation, with the checks of each by itself.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/checks/regions.h"
#include "runtime/devices/runtime.h"
#include "runtime/streams/trusted.h"

namespace devsan {

// Needs the runtime's lock, which a fetch gives up for a while.
class OperandList final : public Operands {
 public:
  // All that one argument touches in one allocation, or in one piece of a pool.
  struct Touch {
    const char* name;
    Use use;
    std::shared_ptr<Allocation> allocation;
    uint64_t object;  // Where that begins.
    bool is_bad;      // Then it is the part of an output that lies inside the allocation.
    std::vector<Region> regions;
  };

  OperandList(Runtime& runtime, Runtime::Lock& lock, const CallSite& call,
              const std::shared_ptr<Queue>& queue)
      : runtime_(runtime), lock_(lock), call_(call), queue_(queue) {}

  void* Add(const Operand& operand) override;
  std::vector<uint8_t> FetchBytes(const char* name, const void* pointer, uint64_t element_size,
                                  int64_t count) override;
  void Reject(const std::string& text) override;
  void KeepApart(const char* output, const char* input) override;
  void KeepBatchApart(const char* output, uint64_t count, uint64_t size) override;
  bool Carry(const Move& move) override;

  // A failure of the device or of devsan. A bad operand is none.
  const Status& status() const { return status_; }
  bool AreGood() const { return are_good_; }
  // What the operation comes after. Its first use begins an operation on the stream.
  const Moment& Begin();
  // With sorted regions.
  const std::vector<Touch>& Touches();
  const std::vector<Move>& moves() const { return moves_; }
  // Of one end of a move.
  Allocation& HolderOf(const Region& region) const;

 private:
  void Report(Finding finding, const char* name);
  std::optional<Finding> Check(const Operand& operand, const RegionUse& use);
  std::vector<Region>& RegionsOf(const Operand& operand,
                                 const std::shared_ptr<Allocation>& allocation, bool is_bad);

  Runtime& runtime_;
  Runtime::Lock& lock_;
  const CallSite& call_;
  const std::shared_ptr<Queue>& queue_;
  std::optional<Moment> moment_;
  std::vector<Touch> touches_;
  std::vector<Move> moves_;
  std::map<std::tuple<const char*, Use, uint64_t, bool>, size_t> positions_;
  bool are_sorted_ = true;
  bool are_good_ = true;
  Status status_;
};

}  // namespace devsan
