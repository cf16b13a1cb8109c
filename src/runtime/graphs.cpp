#include "runtime/graphs.h"

#include <cstring>

namespace warplens::runtime {
namespace {

// Each version of a kernel node's parameters begins with the one before it.
static_assert(offsetof(CUDA_KERNEL_NODE_PARAMS, kern) == sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS) == sizeof(CUDA_KERNEL_NODE_PARAMS_v3));

/// Returns an edit that is concluded when the call returns.
std::shared_ptr<GraphExec::Edit> edit_during(ApiCall& call, const std::shared_ptr<GraphExec>& exec,
                                             std::shared_ptr<const void> kept_alive = nullptr) {
  auto edit = std::make_shared<GraphExec::Edit>();
  call.on_return = [exec, edit, kept = std::move(kept_alive)](CUresult status) {
    exec->conclude(*edit, status == CUDA_SUCCESS);
  };
  return edit;
}

}  // namespace

std::shared_ptr<GraphExec> Graphs::find(CUgraphExec handle) const {
  const std::lock_guard lock(known_->mutex);
  const auto found = known_->execs.find(handle);
  return found == known_->execs.end() ? nullptr : found->second;
}

std::optional<GraphSurvey> Graphs::survey(CUgraph graph) {
  Result<GraphSurvey> surveyed = survey_graph(tracer_.driver(), known_->bodies, graph);
  if (!surveyed.ok()) {
    tracer_.report_unseen("a graph runs natively and unlogged: " + surveyed.error().message());
    return std::nullopt;
  }
  if (surveyed->has_hidden_bodies) {
    tracer_.report_unseen(
        "the body of a conditional graph node runs natively and unlogged: it was not seen being "
        "added");
  }
  return *std::move(surveyed);
}

void Graphs::on_add_node(ApiCall& call, const CUgraphNode* node, const CUgraphNodeParams* params) {
  if (!params || params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  call.on_return = [this, node, params](CUresult status) {
    const CUgraph* bodies = params->conditional.phGraph_out;
    if (status != CUDA_SUCCESS || !bodies) return;
    known_->bodies.remember(*node, {bodies, bodies + params->conditional.size});
  };
}

void Graphs::on_instantiate(ApiCall& call, const CUgraphExec* handle, CUgraph graph,
                            uint64_t flags) {
  const RelaxedCapture relaxed(tracer_.driver());
  const std::optional<GraphSurvey> surveyed = survey(graph);
  const bool from_device = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0;
  if (from_device && !tracer_.settings().results_dir.empty()) {
    tracer_.report_unseen("a graph can be launched from the device, where its kernels run unseen");
  }
  const auto exec = std::make_shared<GraphExec>(
      tracer_, surveyed.value_or(GraphSurvey{}),
      from_device ? "its graph can be launched from the device, where we would not see it" : "");
  const auto edit = std::make_shared<GraphExec::Edit>();
  call.on_return = [this, handle, exec, edit, graph, flags](CUresult status) {
    exec->conclude(*edit, status == CUDA_SUCCESS);
    if (status != CUDA_SUCCESS) return exec->release();
    exec->make_native_twin(graph, flags);
    const std::lock_guard lock(known_->mutex);
    known_->execs[*handle] = exec;
  };
  if (surveyed) exec->patch_graph(*surveyed, std::nullopt, call.context, *edit);
}

void Graphs::on_update(ApiCall& call, CUgraphExec handle, CUgraph graph) {
  const auto exec = find(handle);
  if (!exec) return;
  const RelaxedCapture relaxed(tracer_.driver());
  const std::optional<GraphSurvey> surveyed = survey(graph);
  // The driver will refuse another topology.
  if (!surveyed || surveyed->kernels.size() != exec->size()) return;
  exec->patch_graph(*surveyed, std::nullopt, call.context, *edit_during(call, exec));
}

void Graphs::on_set_child(ApiCall& call, CUgraphExec handle, CUgraphNode node, CUgraph child) {
  const auto exec = find(handle);
  const auto slots = exec ? exec->slots_of(node) : std::nullopt;
  if (!slots) return;
  const RelaxedCapture relaxed(tracer_.driver());
  const std::optional<GraphSurvey> surveyed = survey(child);
  if (!surveyed || surveyed->kernels.size() != slots->count) return;
  exec->patch_graph(*surveyed, slots->first, call.context, *edit_during(call, exec));
}

template <typename Params, typename KernelPart>
Params* Graphs::patched_copy(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                             const Params& params, KernelPart kernel) {
  const auto exec = find(handle);
  const auto slots = exec ? exec->slots_of(node) : std::nullopt;
  if (!slots) return nullptr;
  const RelaxedCapture relaxed(tracer_.driver());
  const auto copy = std::make_shared<Params>(params);
  auto& part = kernel(*copy);
  CUDA_KERNEL_NODE_PARAMS common{};
  std::memcpy(&common, &part, sizeof part);
  exec->patch_params(slots->first, common, call.context, *edit_during(call, exec, copy));
  std::memcpy(&part, &common, sizeof part);
  return copy.get();
}

void Graphs::on_set_kernel(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                           const CUDA_KERNEL_NODE_PARAMS_v1*& params) {
  if (!params) return;
  if (const auto* copy = patched_copy(call, handle, node, *params, std::identity())) params = copy;
}

void Graphs::on_set_kernel(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                           const CUDA_KERNEL_NODE_PARAMS*& params) {
  if (!params) return;
  if (const auto* copy = patched_copy(call, handle, node, *params, std::identity())) params = copy;
}

void Graphs::on_set_node(ApiCall& call, CUgraphExec handle, CUgraphNode node,
                         CUgraphNodeParams*& params) {
  if (!params) return;
  if (params->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    on_set_child(call, handle, node, params->graph.graph);
  } else if (params->type == CU_GRAPH_NODE_TYPE_KERNEL) {
    const auto kernel = [](CUgraphNodeParams & all) -> auto& { return all.kernel; };
    if (auto* copy = patched_copy(call, handle, node, *params, kernel)) params = copy;
  }
}

void Graphs::on_set_enabled(ApiCall& call, CUgraphExec handle, CUgraphNode node, bool enabled) {
  const auto exec = find(handle);
  const auto slots = exec ? exec->slots_of(node) : std::nullopt;
  if (!slots) return;
  call.on_return = [exec, slot = slots->first, enabled](CUresult status) {
    if (status == CUDA_SUCCESS) exec->set_enabled(slot, enabled);
  };
}

void Graphs::on_edit(CUgraphExec handle) {
  if (const auto exec = find(handle)) exec->drop_native_twin();
}

void Graphs::on_launch(ApiCall& call, CUgraphExec& handle, CUstream stream) {
  const auto exec = find(handle);
  if (!exec || tracer_.is_capturing(call.explicit_stream(stream))) return;
  if (!exec->belongs_to(tracer_)) {
    tracer_.report_unseen(
        "a CUDA graph ran without probes, since it was instantiated before this region; capture it "
        "inside the region");
  }
  exec->replay(call, handle, stream);
}

/// Before the call, since another thread may be given the same handle as soon as it is free.
void Graphs::on_destroy(CUgraphExec handle) {
  std::unique_lock lock(known_->mutex);
  const auto exec = known_->execs.extract(handle);
  lock.unlock();
  if (exec) exec.mapped()->release();
}

}  // namespace warplens::runtime
