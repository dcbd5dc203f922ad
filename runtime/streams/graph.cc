#include "runtime/streams/graph.h"

#include <mutex>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace devsan {
namespace {

struct Existing {
  std::mutex mutex;
  std::unordered_set<const GraphNode*> nodes;
};

Existing& AllNodes() {
  static auto& existing = *new Existing;
  return existing;
}

// For each node, its type and then the positions of its dependencies.
std::vector<std::vector<size_t>> ShapeOf(const Graph& graph) {
  std::unordered_map<const GraphNode*, size_t> positions;
  std::vector<std::vector<size_t>> shape;
  for (const std::unique_ptr<GraphNode>& node : graph.nodes) {
    positions.emplace(node.get(), shape.size());
    std::vector<size_t>& entry = shape.emplace_back(1, node->operations.front().index());
    for (const GraphNode* earlier : node->dependencies) entry.push_back(positions[earlier]);
  }
  return shape;
}

}  // namespace

bool GraphNode::Exists(const GraphNode* node) {
  const std::scoped_lock lock(AllNodes().mutex);
  return AllNodes().nodes.contains(node);
}

GraphNode::GraphNode(Graph& owner) : graph(&owner) {
  const std::scoped_lock lock(AllNodes().mutex);
  AllNodes().nodes.insert(this);
}

GraphNode::~GraphNode() {
  const std::scoped_lock lock(AllNodes().mutex);
  AllNodes().nodes.erase(this);
}

std::vector<const Graph*> GraphNode::InnerGraphs() const {
  std::vector<const Graph*> inner;
  if (const auto* child = std::get_if<std::shared_ptr<const Graph>>(&operations.front())) {
    inner.push_back(child->get());
  } else if (const auto* branch = std::get_if<Branch>(&operations.front())) {
    for (const std::shared_ptr<Graph>& body : branch->bodies) inner.push_back(body.get());
  }
  return inner;
}

GraphNode& Graph::Add(const CallSite& call, std::vector<Operation> operations,
                      std::vector<GraphNode*> dependencies) {
  GraphNode& node = *nodes.emplace_back(std::make_unique<GraphNode>(*this));
  node.operations = std::move(operations);
  node.call = call;
  node.dependencies = std::move(dependencies);
  return node;
}

bool Graph::UpdateFrom(const Graph& other) {
  if (ShapeOf(*this) != ShapeOf(other)) return false;
  conditions = other.conditions;
  user_objects = other.user_objects;
  for (size_t index = 0; index < nodes.size(); ++index) {
    nodes[index]->operations = other.nodes[index]->operations;
    nodes[index]->call = other.nodes[index]->call;
    nodes[index]->pieces = other.nodes[index]->pieces;
  }
  return true;
}

void Graph::Remove(const GraphNode* node) {
  for (const std::unique_ptr<GraphNode>& other : nodes) std::erase(other->dependencies, node);
  std::erase_if(nodes, [&](const auto& other) { return other.get() == node; });
}

GraphNode* Graph::FindCloneOf(const GraphNode* original) const {
  for (const std::unique_ptr<GraphNode>& node : nodes) {
    if (node->original == original) return node.get();
    for (const Graph* inner : node->InnerGraphs()) {
      if (GraphNode* clone = inner->FindCloneOf(original)) return clone;
    }
  }
  return nullptr;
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
    for (const GraphNode* earlier : node->dependencies)
      progress[earlier].dependents.push_back(node);
    if (node->dependencies.empty()) ready.push(index);
  }

  auto graph = std::make_shared<Graph>();
  graph->conditions = conditions;
  graph->user_objects = user_objects;
  while (!ready.empty()) {
    const GraphNode* node = nodes[ready.top()].get();
    ready.pop();
    GraphNode& clone = graph->Add(node->call, node->operations, node->dependencies);
    clone.original = node;
    clone.hints = node->hints;
    clone.pieces = node->pieces;
    // The program can reach a child graph, and change it.
    if (auto* child = std::get_if<std::shared_ptr<const Graph>>(&clone.operations.front())) {
      *child = (*child)->Clone();
      if (!*child) return nullptr;
    }
    if (auto* branch = std::get_if<Branch>(&clone.operations.front())) {
      for (std::shared_ptr<Graph>& body : branch->bodies) {
        body = body->Clone();
        if (!body) return nullptr;
      }
    }
    for (GraphNode*& earlier : clone.dependencies) earlier = progress[earlier].clone;
    progress[node].clone = &clone;
    for (const GraphNode* later : progress[node].dependents) {
      if (--progress[later].unmet == 0) ready.push(progress[later].index);
    }
  }
  return graph->nodes.size() == nodes.size() ? graph : nullptr;
}

}  // namespace devsan
