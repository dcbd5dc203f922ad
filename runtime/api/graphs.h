// What the entry points for graphs, their nodes and stream capture share.
#pragma once

#include <memory>
#include <vector>

#include "runtime/api/call.h"

namespace devsan::api {

// A graph's handle is its address, and so is a node's.
cudaGraph_t AddGraph(const std::shared_ptr<Graph>& graph);
Status FindGraph(cudaGraph_t handle, std::shared_ptr<Graph>& graph);
Status FindNode(cudaGraphNode_t handle, GraphNode*& node);
// They must be nodes of `graph`, and all different.
Status FindNodes(const Graph& graph, const cudaGraphNode_t* handles, size_t count,
                 std::vector<GraphNode*>& nodes);
// The instance's own copy of a node of the graph that it was made from.
Status FindInstanceNode(cudaGraphExec_t instance, cudaGraphNode_t original, GraphNode*& node);

inline cudaGraphNode_t HandleOf(GraphNode* node) { return reinterpret_cast<cudaGraphNode_t>(node); }

}  // namespace devsan::api
