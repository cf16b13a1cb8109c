// Lists what a graph holds, child graphs and conditional bodies included.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/clone.h"
#include "runtime/driver.h"

namespace warplens::runtime {

/// The driver shows a conditional node's bodies only to the call that adds the node.
class ConditionalBodies {
 public:
  void remember(CUgraphNode node, std::vector<CUgraph> bodies);
  std::optional<std::vector<CUgraph>> of(CUgraphNode node) const;

 private:
  mutable std::mutex mutex_;
  std::map<CUgraphNode, std::vector<CUgraph>> bodies_;
};

struct GraphSurvey {
  struct KernelNode {
    CUgraphNode node = nullptr;
    bool conditional = false;
  };

  /// A run of `kernels`.
  struct Slots {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  /// Dependencies come first. The order follows from the topology as cuGraphExecUpdate sees it,
  /// so the nodes that an update pairs have the same index in their two graphs.
  std::vector<KernelNode> kernels;
  std::map<CUgraphNode, Slots> slots;  ///< Of kernel nodes and child graph nodes.
  std::vector<AddressRange> written;   ///< By copy and fill nodes.
  bool has_hidden_bodies = false;
};

Result<GraphSurvey> survey_graph(const Driver& driver, const ConditionalBodies& bodies,
                                 CUgraph graph);

}  // namespace warplens::runtime
