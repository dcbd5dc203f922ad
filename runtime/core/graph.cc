#include "runtime/core/graph.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

namespace devsan {

GraphNode& Graph::Add(const CallSite& call, std::vector<Operation> operations,
                      std::vector<GraphNode*> dependencies) {
  return *nodes.emplace_back(std::make_unique<GraphNode>(GraphNode{
      .operations = std::move(operations), .call = call, .dependencies = std::move(dependencies)}));
}

void Graph::Remove(const GraphNode* node) {
  for (const std::unique_ptr<GraphNode>& other : nodes) std::erase(other->dependencies, node);
  std::erase_if(nodes, [&](const auto& other) { return other.get() == node; });
}

bool Graph::Has(const GraphNode* node) const {
  // Programs mostly name the nodes that they have just added.
  return std::any_of(nodes.rbegin(), nodes.rend(),
                     [&](const auto& other) { return other.get() == node; });
}

GraphNode* Graph::FindCloneOf(const GraphNode* original) const {
  const auto clone = std::ranges::find(nodes, original, &GraphNode::original);
  return clone == nodes.end() ? nullptr : clone->get();
}

std::shared_ptr<Graph> Graph::Clone() const {
  struct Progress {
    size_t index = 0;
    size_t unmet = 0;
    std::vector<const GraphNode*> dependents;
    GraphNode* clone = nullptr;
  };
  std::unordered_map<const GraphNode*, Progress> progress;
  // Of the nodes that are ready, the oldest goes first.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const GraphNode* node = nodes[index].get();
    progress[node].index = index;
    progress[node].unmet = node->dependencies.size();
    for (const GraphNode* earlier : node->dependencies) progress[earlier].dependents.push_back(node);
    if (node->dependencies.empty()) ready.push(index);
  }

  auto graph = std::make_shared<Graph>();
  while (!ready.empty()) {
    const GraphNode* node = nodes[ready.top()].get();
    ready.pop();
    GraphNode& clone = graph->Add(node->call, node->operations, node->dependencies);
    clone.original = node;
    for (GraphNode*& earlier : clone.dependencies) earlier = progress[earlier].clone;
    progress[node].clone = &clone;
    for (const GraphNode* later : progress[node].dependents) {
      if (--progress[later].unmet == 0) ready.push(progress[later].index);
    }
  }
  return graph->nodes.size() == nodes.size() ? graph : nullptr;
}

}  // namespace devsan
