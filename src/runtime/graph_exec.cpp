#include "runtime/graph_exec.h"

#include <algorithm>
#include <set>

namespace warplens::runtime {
namespace {

LaunchConfig config_of_node(const Driver& driver, CUgraphNode node,
                            const CUDA_KERNEL_NODE_PARAMS& params) {
  LaunchConfig config = config_of(params);
  for (const auto id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
    CUlaunchAttributeValue value{};
    if (driver.cuGraphKernelNodeGetAttribute(node, id, &value) != CUDA_SUCCESS) continue;
    apply_attribute(id, value, config);
  }
  return config;
}

}  // namespace

struct GraphExec::Replay {
  struct NativeNode {
    std::shared_ptr<LaunchTrace> trace;
    const Kernel* kernel;
    std::string reason;
  };

  CUstream stream = nullptr;
  std::vector<NativeNode> native;
  std::optional<Channel::Begun> begun;
  bool runs_twin = false;
};

GraphExec::GraphExec(Tracer& tracer, const GraphSurvey& survey, std::string native_reason)
    : owner_of_tracer_(tracer.owner()),
      tracer_(tracer),
      driver_(tracer.driver()),
      native_reason_(std::move(native_reason)),
      slots_(survey.slots) {
  for (const auto& kernel : survey.kernels) nodes_.push_back({.conditional = kernel.conditional});
}

std::optional<GraphSurvey::Slots> GraphExec::slots_of(CUgraphNode node) const {
  const auto found = slots_.find(node);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<LaunchPlan> GraphExec::plan_node(const CUDA_KERNEL_NODE_PARAMS& params,
                                               CUcontext context, const LaunchConfig& config) {
  if (tracer_.is_retired()) return std::nullopt;
  const CUfunction handle = params.func ? params.func : reinterpret_cast<CUfunction>(params.kern);
  const Result<const Kernel*> kernel = tracer_.identify(context, handle);
  if (kernel.ok()) return tracer_.plan(**kernel, handle, config);
  tracer_.report_unseen("a graph node runs natively and unlogged: " + kernel.error().message());
  return std::nullopt;
}

Status GraphExec::ensure_controls(CUcontext context) {
  if (channel_) {
    if (channel_->context() == context) return {};
    return Error{"its graph spans several contexts, and only the first is traced"};
  }
  WL_ASSIGN(auto channel, tracer_.channel(context));
  WL_ASSIGN(controls_, channel->lease_controls(size()));
  const CurrentContext current(driver_, context);
  WL_TRY(WL_CUDA(driver_, cuEventCreate, &last_replay_, CU_EVENT_DISABLE_TIMING));
  channel_ = std::move(channel);
  return {};
}

Result<std::unique_ptr<Arguments>> GraphExec::redirect(uint32_t slot, const LaunchPlan& plan,
                                                       CUDA_KERNEL_NODE_PARAMS& params) {
  if (!native_reason_.empty()) return Error{native_reason_};
  const Clone& clone = plan.clone();
  if (std::ranges::any_of(written_, std::bind_front(&Clone::copies_constants_from, &clone))) {
    return Error{"a node of its graph writes the __constant__ data that it reads"};
  }
  WL_TRY(ensure_controls(plan.kernel->context));
  WL_ASSIGN(auto arguments,
            clone.arguments(params.kernelParams, params.extra, controls_.address(slot)));
  params.func = clone.function();
  params.kern = nullptr;
  params.kernelParams = arguments->pointers();
  params.extra = nullptr;
  return arguments;
}

Status GraphExec::patch_node(CUgraphNode node, uint32_t slot, const LaunchPlan& plan,
                             const CUDA_KERNEL_NODE_PARAMS& params, Edit& edit) {
  CUDA_KERNEL_NODE_PARAMS patched = params;
  WL_ASSIGN(auto arguments, redirect(slot, plan, patched));
  edit.patches.push_back({node, params, std::move(arguments)});
  return WL_CUDA(driver_, cuGraphKernelNodeSetParams, node, &patched);
}

void GraphExec::patch_graph(const GraphSurvey& survey, std::optional<uint32_t> child_slot,
                            CUcontext current, Edit& edit) {
  if (!child_slot) written_.clear();
  written_.insert(written_.end(), survey.written.begin(), survey.written.end());
  edit.plans.reserve(survey.kernels.size());
  uint32_t slot = child_slot.value_or(0);
  for (const GraphSurvey::KernelNode& kernel : survey.kernels) {
    CUDA_KERNEL_NODE_PARAMS params{};
    if (driver_.cuGraphKernelNodeGetParams(kernel.node, &params) != CUDA_SUCCESS) params = {};
    std::optional<LaunchPlan> plan = plan_node(params, params.ctx ? params.ctx : current,
                                               config_of_node(driver_, kernel.node, params));
    if (plan && plan->has_probes()) {
      const Status patched = patch_node(kernel.node, slot, *plan, params, edit);
      if (!patched.ok()) plan->native_reason = patched.error().message();
    }
    edit.plans.emplace_back(slot++, std::move(plan));
  }
}

void GraphExec::patch_params(uint32_t slot, CUDA_KERNEL_NODE_PARAMS& params, CUcontext current,
                             Edit& edit) {
  // New parameters change neither a node's context nor its attributes.
  LaunchConfig config = config_of(params);
  if (const std::optional<LaunchPlan>& before = nodes_[slot].plan) {
    current = before->kernel->context;
    config.cluster = before->config.cluster;
    config.cooperative = before->config.cooperative;
  }
  std::optional<LaunchPlan> plan = plan_node(params, current, config);
  if (plan && plan->has_probes()) {
    auto arguments = redirect(slot, *plan, params);
    if (arguments.ok()) {
      edit.patches.push_back({.arguments = *std::move(arguments)});
    } else {
      plan->native_reason = arguments.error().message();
    }
  }
  edit.plans.emplace_back(slot, std::move(plan));
}

void GraphExec::conclude(Edit& edit, bool accepted) {
  const RelaxedCapture relaxed(driver_);
  for (auto& [node, original, arguments] : edit.patches) {
    if (!node) continue;
    const bool packed = arguments->came_packed();
    original.kernelParams = packed ? nullptr : arguments->pointers();
    original.extra = packed ? arguments->packed_without_control() : nullptr;
    const Status restored = WL_CUDA(driver_, cuGraphKernelNodeSetParams, node, &original);
    if (!restored.ok()) {
      tracer_.log().warn_once("a graph node could not be restored: " + restored.error().what);
    }
  }
  if (!accepted) return;
  for (auto& [slot, plan] : edit.plans) nodes_[slot].plan = std::move(plan);
}

void GraphExec::make_native_twin(CUgraph graph, uint64_t flags) {
  if (!channel_ || (tracer_.chooser().chooses_all() && !tracer_.takes_turns())) return;
  const RelaxedCapture relaxed(driver_);
  flags &= ~uint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
  if (driver_.cuGraphInstantiateWithFlags(&native_twin_, graph, flags) != CUDA_SUCCESS) {
    native_twin_ = nullptr;
  }
}

void GraphExec::drop_native_twin() {
  if (!native_twin_) return;
  const RelaxedCapture relaxed(driver_);
  driver_.cuGraphExecDestroy(std::exchange(native_twin_, nullptr));
}

void GraphExec::replay(ApiCall& call, CUgraphExec& handle, CUstream stream) {
  LaunchCall launches{stream, true};
  const auto replay = std::make_shared<Replay>(Replay{call.explicit_stream(stream)});
  std::vector<Submission::Member> members;
  for (uint32_t slot = 0; slot < size(); ++slot) {
    const auto& [plan, conditional, enabled] = nodes_[slot];
    if (!plan || !enabled) continue;
    std::shared_ptr<LaunchTrace> trace;
    if (!tracer_.is_retired())
      trace = tracer_.start(*plan, launches, tracer_.choose(*plan->kernel, plan->config));
    if (plan->has_probes()) {
      members.push_back({std::move(trace), slot, conditional});
    } else if (trace) {
      replay->native.push_back({std::move(trace), plan->kernel, plan->native_reason});
    }
  }
  if (members.empty() && replay->native.empty()) return;
  call.on_return = [self = shared_from_this(), replay](CUresult status) {
    self->end(*replay, status);
  };
  if (members.empty()) return;

  const RelaxedCapture relaxed(driver_);
  if (native_twin_ && std::ranges::none_of(members, [](const auto& m) { return !!m.trace; }) &&
      driver_.cuStreamWaitEvent(replay->stream, last_replay_, 0) == CUDA_SUCCESS) {
    replay->runs_twin = true;
    handle = native_twin_;
    return;
  }
  const Status begun = begin(*replay, members);
  if (begun.ok()) return;
  // The nodes are patched for good, so they need control blocks all the same.
  const Status discarding = channel_->discard_records(replay->stream, controls_);
  for (const Submission::Member& member : members) {
    if (!member.trace) continue;
    replay->native.push_back({member.trace, nodes_[member.slot].plan->kernel,
                              (discarding.ok() ? begun : discarding).error().message()});
  }
}

Status GraphExec::begin(Replay& replay, std::vector<Submission::Member> members) {
  // The driver orders a graph's replays, but not our writes to the blocks that they share.
  WL_TRY(WL_CUDA(driver_, cuStreamWaitEvent, replay.stream, last_replay_, 0));
  std::set<const Clone*> clones;
  for (const Submission::Member& member : members) {
    const Clone& clone = nodes_[member.slot].plan->clone();
    if (clones.insert(&clone).second) WL_TRY(clone.copy_constants(replay.stream));
  }
  WL_ASSIGN(replay.begun, channel_->begin(replay.stream, controls_, std::move(members)));
  return {};
}

void GraphExec::end(const Replay& replay, CUresult status) {
  if (replay.begun || replay.runs_twin) {
    const RelaxedCapture relaxed(driver_);
    if (replay.begun) channel_->end(*replay.begun, status == CUDA_SUCCESS);
    const CUresult recorded = driver_.cuEventRecord(last_replay_, replay.stream);
    if (recorded != CUDA_SUCCESS && !is_device_fault(recorded)) {
      tracer_.report_unseen(
          "replays of a graph in different streams may mix their records: cuEventRecord gave " +
          driver_.error_name(recorded));
    }
  }
  if (status != CUDA_SUCCESS) return;
  for (const auto& [trace, kernel, reason] : replay.native) {
    tracer_.finish_as_native(*trace, *kernel, reason);
  }
}

void GraphExec::release() {
  // A context takes its events with it.
  if (!channel_ || !channel_->is_open()) return;
  const RelaxedCapture relaxed(driver_);
  driver_.cuEventDestroy(last_replay_);
  drop_native_twin();
}

}  // namespace warplens::runtime
