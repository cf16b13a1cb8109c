// Handlers for the calls that make, change and launch executable graphs. The program's own graphs
// hold our clones only for the length of such a call.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/graph_exec.h"

namespace warplens::runtime {

class Graphs {
 public:
  explicit Graphs(Tracer& tracer) : tracer_(tracer) {}

  /// Graphs outlast regions. Call it before anything else.
  void share_with(const Graphs& other) { known_ = other.known_; }

  void on_add_node(ApiCall& call, const CUgraphNode* node, const CUgraphNodeParams* params);
  void on_instantiate(ApiCall& call, const CUgraphExec* handle, CUgraph graph, uint64_t flags);
  void on_update(ApiCall& call, CUgraphExec handle, CUgraph graph);
  void on_set_child(ApiCall& call, CUgraphExec handle, CUgraphNode node, CUgraph child);

  /// These point `params` at a patched copy.
  void on_set_kernel(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                     const CUDA_KERNEL_NODE_PARAMS_v1*& params);
  void on_set_kernel(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                     const CUDA_KERNEL_NODE_PARAMS*& params);
  void on_set_node(ApiCall& call, CUgraphExec handle, CUgraphNode node, CUgraphNodeParams*& params);

  void on_set_enabled(ApiCall& call, CUgraphExec handle, CUgraphNode node, bool enabled);

  /// For every call that changes an executable graph, besides its own handler.
  void on_edit(CUgraphExec handle);

  void on_launch(ApiCall& call, CUgraphExec& handle, CUstream stream);
  void on_destroy(CUgraphExec handle);

 private:
  struct Known {
    ConditionalBodies bodies;
    std::mutex mutex;
    std::map<CUgraphExec, std::shared_ptr<GraphExec>> execs;
  };

  std::shared_ptr<GraphExec> find(CUgraphExec handle) const;
  std::optional<GraphSurvey> survey(CUgraph graph);

  /// Patches a copy of `params`, which lives until the call returns; `kernel` is the part of the
  /// copy that describes the launch.
  template <typename Params, typename KernelPart>
  Params* patched_copy(ApiCall& call, CUgraphExec handle, CUgraphNode node, const Params& params,
                       KernelPart kernel);

  Tracer& tracer_;
  std::shared_ptr<Known> known_ = std::make_shared<Known>();
};

}  // namespace warplens::runtime
