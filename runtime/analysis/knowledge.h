// A vector clock over millions of threads: for each agent, the time before which its accesses are
// known to have happened.
//
// It is an immutable radix tree, and copies share their nodes. A lock that passes through n threads
// then costs n log n, where plain vectors would cost n squared.
#pragma once

#include <cstdint>
#include <memory>

namespace devsan {

class Knowledge {
 public:
  bool empty() const { return root_ == nullptr; }

  // Zero if nothing is known.
  uint32_t TimeOf(uint64_t agent) const;
  // Neither ever lowers a time.
  void Learn(uint64_t agent, uint32_t time);
  void Learn(const Knowledge& other);

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace devsan
