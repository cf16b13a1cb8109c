#include "runtime/graph_survey.h"

#include <algorithm>
#include <set>

namespace warplens::runtime {
namespace {

using Nodes = std::vector<CUgraphNode>;

Result<Nodes> nodes_of(const Driver& driver, CUgraph graph) {
  size_t count = 0;
  WL_TRY(WL_CUDA(driver, cuGraphGetNodes, graph, nullptr, &count));
  Nodes nodes(count);
  if (count > 0) WL_TRY(WL_CUDA(driver, cuGraphGetNodes, graph, nodes.data(), &count));
  return nodes;
}

Result<Nodes> dependencies_of(const Driver& driver, CUgraphNode node) {
  size_t count = 0;
  WL_TRY(WL_CUDA(driver, cuGraphNodeGetDependencies, node, nullptr, nullptr, &count));
  Nodes nodes(count);
  std::vector<CUgraphEdgeData> edges(count);  // Without it, programmatic edges are an error.
  if (count > 0) {
    WL_TRY(WL_CUDA(driver, cuGraphNodeGetDependencies, node, nodes.data(), edges.data(), &count));
  }
  return nodes;
}

/// Depth first from the sinks. Not recursive, since a captured chain can be very long.
Result<Nodes> in_dependency_order(const Driver& driver, CUgraph graph) {
  WL_ASSIGN(const Nodes nodes, nodes_of(driver, graph));
  std::map<CUgraphNode, Nodes> dependencies;
  std::set<CUgraphNode> depended_on;
  for (CUgraphNode node : nodes) {
    WL_ASSIGN(dependencies[node], dependencies_of(driver, node));
    depended_on.insert(dependencies[node].begin(), dependencies[node].end());
  }
  Nodes ordered;
  std::set<CUgraphNode> seen;
  std::vector<std::pair<CUgraphNode, size_t>> path;
  for (CUgraphNode sink : nodes) {
    if (!depended_on.contains(sink)) path.emplace_back(sink, 0);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      const Nodes& before = dependencies[node];
      if (next == before.size()) {
        ordered.push_back(node);
        path.pop_back();
      } else if (CUgraphNode dependency = before[next++]; seen.insert(dependency).second) {
        path.emplace_back(dependency, 0);
      }
    }
  }
  return ordered;
}

AddressRange written_by(const CUDA_MEMCPY3D& copy) {
  const bool to_host = copy.dstMemoryType == CU_MEMORYTYPE_HOST;
  const CUdeviceptr base = to_host ? reinterpret_cast<CUdeviceptr>(copy.dstHost) : copy.dstDevice;
  const size_t last_row = (copy.dstZ + std::max<size_t>(copy.Depth, 1) - 1) * copy.dstHeight +
                          copy.dstY + std::max<size_t>(copy.Height, 1) - 1;
  const CUdeviceptr begin = base + copy.dstXInBytes;
  return {begin, begin + last_row * copy.dstPitch + copy.WidthInBytes};
}

AddressRange written_by(const CUDA_MEMSET_NODE_PARAMS& fill) {
  const size_t last_row = std::max<size_t>(fill.height, 1) - 1;
  return {fill.dst, fill.dst + last_row * fill.pitch + fill.width * fill.elementSize};
}

class Surveyor {
 public:
  Surveyor(const Driver& driver, const ConditionalBodies& bodies, GraphSurvey& survey)
      : driver_(driver), bodies_(bodies), survey_(survey) {}

  Status visit_graph(CUgraph graph, bool conditional) {
    WL_ASSIGN(const Nodes nodes, in_dependency_order(driver_, graph));
    for (CUgraphNode node : nodes) {
      const auto first = static_cast<uint32_t>(survey_.kernels.size());
      WL_TRY(visit_node(node, conditional));
      const auto count = static_cast<uint32_t>(survey_.kernels.size()) - first;
      if (count > 0) survey_.slots[node] = {first, count};
    }
    return {};
  }

 private:
  Status visit_node(CUgraphNode node, bool conditional) {
    CUgraphNodeType type{};
    WL_TRY(WL_CUDA(driver_, cuGraphNodeGetType, node, &type));
    switch (type) {
      case CU_GRAPH_NODE_TYPE_KERNEL: survey_.kernels.push_back({node, conditional}); return {};
      case CU_GRAPH_NODE_TYPE_GRAPH: return visit_child(node, conditional);
      case CU_GRAPH_NODE_TYPE_CONDITIONAL: return visit_bodies(node);
      case CU_GRAPH_NODE_TYPE_MEMCPY:
        return note_write<CUDA_MEMCPY3D>(node, driver_.cuGraphMemcpyNodeGetParams);
      case CU_GRAPH_NODE_TYPE_MEMSET:
        return note_write<CUDA_MEMSET_NODE_PARAMS>(node, driver_.cuGraphMemsetNodeGetParams);
      default: return {};
    }
  }

  Status visit_child(CUgraphNode node, bool conditional) {
    CUgraph child = nullptr;
    WL_TRY(WL_CUDA(driver_, cuGraphChildGraphNodeGetGraph, node, &child));
    return visit_graph(child, conditional);
  }

  Status visit_bodies(CUgraphNode node) {
    const std::optional<std::vector<CUgraph>> bodies = bodies_.of(node);
    if (!bodies) survey_.has_hidden_bodies = true;
    for (CUgraph body : bodies.value_or(std::vector<CUgraph>{})) WL_TRY(visit_graph(body, true));
    return {};
  }

  /// A node that the driver will not describe may write anywhere.
  template <typename Params>
  Status note_write(CUgraphNode node, CUresult (*get_params)(CUgraphNode, Params*)) {
    Params params{};
    const bool known = get_params(node, &params) == CUDA_SUCCESS;
    survey_.written.push_back(known ? written_by(params) : AddressRange{0, ~CUdeviceptr{0}});
    return {};
  }

  const Driver& driver_;
  const ConditionalBodies& bodies_;
  GraphSurvey& survey_;
};

}  // namespace

void ConditionalBodies::remember(CUgraphNode node, std::vector<CUgraph> bodies) {
  const std::lock_guard lock(mutex_);
  bodies_[node] = std::move(bodies);
}

std::optional<std::vector<CUgraph>> ConditionalBodies::of(CUgraphNode node) const {
  const std::lock_guard lock(mutex_);
  const auto found = bodies_.find(node);
  return found == bodies_.end() ? std::nullopt : std::optional(found->second);
}

Result<GraphSurvey> survey_graph(const Driver& driver, const ConditionalBodies& bodies,
                                 CUgraph graph) {
  GraphSurvey survey;
  WL_TRY(Surveyor(driver, bodies, survey).visit_graph(graph, false));
  return survey;
}

}  // namespace warplens::runtime
