#include "runtime/analysis/knowledge.h"

#include <bit>

namespace devsan {

// A leaf has no `bit`, and its `prefix` is an agent. Below any other node, all agents start with
// `prefix`, and `bit` is the highest in which they differ.
struct Knowledge::Node {
  uint64_t prefix = 0;
  uint64_t bit = 0;
  uint32_t time = 0;
  std::shared_ptr<const Node> low;
  std::shared_ptr<const Node> high;
};

namespace {

using Node = Knowledge::Node;
using Tree = std::shared_ptr<const Node>;

uint64_t Above(uint64_t key, uint64_t bit) { return key & ~(bit | (bit - 1)); }

Tree Branch(uint64_t prefix, uint64_t bit, Tree low, Tree high) {
  return std::make_shared<const Node>(Node{prefix, bit, 0, std::move(low), std::move(high)});
}

bool HasChildren(const Tree& node, const Tree& low, const Tree& high) {
  return node->low == low && node->high == high;
}

// Returns one of its arguments wherever that already holds the result, to keep nodes shared.
Tree Merge(const Tree& a, const Tree& b) {
  if (a == b || b == nullptr) return a;
  if (a == nullptr) return b;
  if (a->bit < b->bit) return Merge(b, a);

  if (a->bit == b->bit && a->prefix == b->prefix) {
    if (a->bit == 0) return a->time > b->time ? a : b;
    Tree low = Merge(a->low, b->low);
    Tree high = Merge(a->high, b->high);
    if (HasChildren(b, low, high)) return b;
    if (HasChildren(a, low, high)) return a;
    return Branch(a->prefix, a->bit, std::move(low), std::move(high));
  }
  if (a->bit > b->bit && Above(b->prefix, a->bit) == a->prefix) {
    const bool goes_high = (b->prefix & a->bit) != 0;
    Tree low = goes_high ? a->low : Merge(a->low, b);
    Tree high = goes_high ? Merge(a->high, b) : a->high;
    return HasChildren(a, low, high) ? a
                                     : Branch(a->prefix, a->bit, std::move(low), std::move(high));
  }
  const uint64_t bit = std::bit_floor(a->prefix ^ b->prefix);
  const bool a_is_high = (a->prefix & bit) != 0;
  return Branch(Above(a->prefix, bit), bit, a_is_high ? b : a, a_is_high ? a : b);
}

}  // namespace

uint32_t Knowledge::TimeOf(uint64_t agent) const {
  const Node* node = root_.get();
  while (node != nullptr && node->bit != 0)
    node = ((agent & node->bit) != 0 ? node->high : node->low).get();
  return node != nullptr && node->prefix == agent ? node->time : 0;
}

void Knowledge::Learn(uint64_t agent, uint32_t time) {
  if (time > TimeOf(agent)) {
    root_ = Merge(root_, std::make_shared<const Node>(Node{.prefix = agent, .time = time}));
  }
}

void Knowledge::Learn(const Knowledge& other) {
  if (other.root_ != nullptr && other.root_ != root_) root_ = Merge(root_, other.root_);
}

}  // namespace devsan
