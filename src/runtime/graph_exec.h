// Our side of one executable graph. Kernel node i always reads control block i, whose address is
// baked into its arguments; each replay gives the blocks fresh tags.
//
// When only some launches are chosen, a second executable graph with no probes runs the replays in
// which none is. It is given up when the program edits the first.
//
// Like the driver's own graph objects, it is for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/api_call.h"
#include "runtime/graph_survey.h"
#include "runtime/tracer.h"

namespace warplens::runtime {

class GraphExec : public std::enable_shared_from_this<GraphExec> {
 public:
  /// Changes that take effect only if the driver accepts the call that they were made for.
  struct Edit {
    struct Patch {
      CUgraphNode node = nullptr;  ///< Null when no node of the program's was changed.
      CUDA_KERNEL_NODE_PARAMS original{};
      std::unique_ptr<Arguments> arguments;
    };

    std::vector<std::pair<uint32_t, std::optional<LaunchPlan>>> plans;  ///< By slot.
    std::vector<Patch> patches;
  };

  /// With a `native_reason`, no node is ever patched.
  GraphExec(Tracer& tracer, const GraphSurvey& survey, std::string native_reason);

  bool belongs_to(const Tracer& tracer) const { return &tracer == &tracer_; }
  uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }
  std::optional<GraphSurvey::Slots> slots_of(CUgraphNode node) const;

  /// Points the surveyed graph's selected nodes at their clones, in the program's own graph. It
  /// stands for the child graph whose nodes start at `child_slot`, or else for the whole.
  void patch_graph(const GraphSurvey& survey, std::optional<uint32_t> child_slot, CUcontext current,
                   Edit& edit);

  /// Does the same to new parameters for one node of the executable graph.
  void patch_params(uint32_t slot, CUDA_KERNEL_NODE_PARAMS& params, CUcontext current, Edit& edit);

  /// Puts the program's graph back as it was.
  void conclude(Edit& edit, bool accepted);

  void set_enabled(uint32_t slot, bool enabled) { nodes_[slot].enabled = enabled; }

  /// `graph` is the program's own again. The driver refuses if it allocates memory or has
  /// conditions.
  void make_native_twin(CUgraph graph, uint64_t flags);
  void drop_native_twin();

  /// May point `handle` at the twin.
  void replay(ApiCall& call, CUgraphExec& handle, CUstream stream);

  /// For when the program destroys the executable graph.
  void release();

 private:
  struct Node {
    std::optional<LaunchPlan> plan;  ///< None if the driver would not describe the kernel.
    bool conditional = false;
    bool enabled = true;
  };
  struct Replay;

  std::optional<LaunchPlan> plan_node(const CUDA_KERNEL_NODE_PARAMS& params, CUcontext context,
                                      const LaunchConfig& config);
  Result<std::unique_ptr<Arguments>> redirect(uint32_t slot, const LaunchPlan& plan,
                                              CUDA_KERNEL_NODE_PARAMS& params);
  Status patch_node(CUgraphNode node, uint32_t slot, const LaunchPlan& plan,
                    const CUDA_KERNEL_NODE_PARAMS& params, Edit& edit);
  Status ensure_controls(CUcontext context);
  Status begin(Replay& replay, std::vector<Submission::Member> members);
  void end(const Replay& replay, CUresult status);

  const std::shared_ptr<const void> owner_of_tracer_;
  Tracer& tracer_;
  const Driver& driver_;
  const std::string native_reason_;
  const std::map<CUgraphNode, GraphSurvey::Slots> slots_;
  std::vector<Node> nodes_;
  std::vector<AddressRange> written_;

  // Made when the first node is patched.
  std::shared_ptr<Channel> channel_;
  Controls controls_;
  CUevent last_replay_ = nullptr;
  CUgraphExec native_twin_ = nullptr;
};

}  // namespace warplens::runtime
