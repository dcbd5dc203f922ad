// Operations, and which must wait for which.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "runtime/host/call_site.h"
#include "runtime/streams/hints.h"
#include "runtime/streams/operation.h"

namespace devsan {

struct Object;

struct GraphNode {
  // The program names nodes by their addresses.
  static bool Exists(const GraphNode* node);

  explicit GraphNode(Graph& owner);
  GraphNode(const GraphNode&) = delete;
  GraphNode& operator=(const GraphNode&) = delete;
  ~GraphNode();

  template <typename... Kinds>
  bool Is() const {
    return (std::holds_alternative<Kinds>(operations.front()) || ...);
  }
  // Its child graph, or its branch's bodies.
  std::vector<const Graph*> InnerGraphs() const;

  Graph* graph;
  // Several where the program sees one node, such as the layers of a 3-D copy.
  std::vector<Operation> operations;
  CallSite call;  // Findings blame the call that made the node.
  std::vector<GraphNode*> dependencies;
  std::vector<std::shared_ptr<const Object>> pieces;  // See captured_pieces.h.
  const GraphNode* original = nullptr;                // If it is a clone.
  bool enabled = true;
  Hints hints;
  std::shared_ptr<void> lent_array;  // One that the program got among the node's parameters.
};

// Not thread-safe, as in the vendors' APIs.
struct Graph {
  // Keeps a resource of the program's.
  struct Reference {
    std::shared_ptr<const void> resource;
    uint64_t count = 0;
  };

  GraphNode& Add(const CallSite& call, std::vector<Operation> operations,
                 std::vector<GraphNode*> dependencies);
  void Remove(const GraphNode* node);
  // Whether one of its own nodes is of one of these kinds.
  template <typename... Kinds>
  bool Has() const {
    return std::ranges::any_of(nodes,
                               [](const auto& node) { return node->template Is<Kinds...>(); });
  }
  GraphNode* FindCloneOf(const GraphNode* original) const;
  // The clone has its nodes in an order in which they can run. Null if the edges form a cycle.
  std::shared_ptr<Graph> Clone() const;
  // Takes what the nodes do from another clone, if that has the same shape.
  bool UpdateFrom(const Graph& other);

  std::vector<std::unique_ptr<GraphNode>> nodes;
  std::vector<std::shared_ptr<const Condition>> conditions;  // Those that were made for it.
  std::map<const void*, Reference> user_objects;             // By their handles.
  std::weak_ptr<const void> last_instance;
};

}  // namespace devsan
