#include "runtime/testing/fake_program.h"

#include <algorithm>

#define WL_ID(function) CUPTI_DRIVER_TRACE_CBID_##function

namespace warplens::runtime::fake {
namespace {

using Steps = std::vector<CUgraphExec_st::Step>;

/// A launch's arguments in the form that it asks for.
class Values {
 public:
  explicit Values(const Launch& launch) : packed_{launch.out, launch.records}, launch_(launch) {}

  void** pointers() { return launch_.packed ? nullptr : pointers_.data(); }
  void** extra() { return launch_.packed ? extra_.data() : nullptr; }

 private:
  struct {
    uint32_t* out;
    uint32_t records;
  } packed_;
  const Launch& launch_;
  size_t bytes_ = 12;
  std::array<void*, 2> pointers_{&packed_.out, &packed_.records};
  std::array<void*, 5> extra_{CU_LAUNCH_PARAM_BUFFER_POINTER, &packed_, CU_LAUNCH_PARAM_BUFFER_SIZE,
                              &bytes_};
};

template <typename Params>
Params shaped(Params params, const LaunchConfig& config) {
  std::tie(params.gridDimX, params.gridDimY, params.gridDimZ) = std::tuple_cat(config.grid);
  std::tie(params.blockDimX, params.blockDimY, params.blockDimZ) = std::tuple_cat(config.block);
  params.sharedMemBytes = config.dynamic_shared_bytes;
  return params;
}

CUgraphNode append(CUgraph_st& graph, CUgraphNode_st node) {
  if (!graph.nodes.empty()) node.dependencies = {&graph.nodes.back()};
  return &graph.nodes.emplace_back(std::move(node));
}

CUresult submit(const Launch& launch, CUfunction function, void** pointers, void** extra) {
  const bool per_thread = launch.path == Path::kPlainPerThread ||
                          launch.path == Path::kExPerThread ||
                          launch.path == Path::kCooperativePerThread;
  const CUstream stream = Cuda::stream_for(launch.stream, per_thread);
  const Driver driver = Cuda::driver();
  const CurrentContext current(driver, stream->context);
  FakeLaunch accepted;
  const CUresult status = Cuda::get().accept(function, launch.config, pointers, extra, accepted);
  if (status != CUDA_SUCCESS) return status;
  if (stream->capture) {
    append(*stream->capture, {.launch = accepted});
  } else {
    stream->queue.push([accepted] { Cuda::execute(accepted); });
  }
  return CUDA_SUCCESS;
}

CUresult launch_plain(CUpti_CallbackId id, const Launch& launch, Values& values) {
  auto p = shaped(cuLaunchKernel_params{.f = launch.function,
                                        .hStream = launch.stream,
                                        .kernelParams = values.pointers(),
                                        .extra = values.extra()},
                  launch.config);
  return Cuda::get().call(id, &p, [&] { return submit(launch, p.f, p.kernelParams, p.extra); });
}

CUresult launch_ex(CUpti_CallbackId id, const Launch& launch, Values& values) {
  const Dim3& cluster = launch.config.cluster;
  CUlaunchAttribute attribute{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
  attribute.value.clusterDim = {cluster[0], cluster[1], cluster[2]};
  const auto config = shaped(
      CUlaunchConfig{.hStream = launch.stream, .attrs = &attribute, .numAttrs = cluster[0] != 0},
      launch.config);
  cuLaunchKernelEx_params p{&config, launch.function, values.pointers(), values.extra()};
  return Cuda::get().call(id, &p, [&] { return submit(launch, p.f, p.kernelParams, p.extra); });
}

CUresult launch_cooperative(CUpti_CallbackId id, const Launch& launch, Values& values) {
  auto p = shaped(
      cuLaunchCooperativeKernel_params{
          .f = launch.function, .hStream = launch.stream, .kernelParams = values.pointers()},
      launch.config);
  return Cuda::get().call(id, &p, [&] { return submit(launch, p.f, p.kernelParams, nullptr); });
}

CUresult launch_legacy(const Launch& launch, Values& values) {
  cuFuncSetBlockShape_params shape{launch.function, static_cast<int>(launch.config.block[0]), 1, 1};
  Cuda::get().call(WL_ID(cuFuncSetBlockShape), &shape, [] { return CUDA_SUCCESS; });
  cuLaunchGrid_params p{launch.function, static_cast<int>(launch.config.grid[0]), 1};
  return Cuda::get().call(WL_ID(cuLaunchGrid), &p,
                          [&] { return submit(launch, p.f, values.pointers(), nullptr); });
}

CUresult launch_multi_device(const Launch& launch, Values& values) {
  auto one =
      shaped(CUDA_LAUNCH_PARAMS{.function = launch.function, .kernelParams = values.pointers()},
             launch.config);
  cuLaunchCooperativeKernelMultiDevice_params p{&one, 1};
  return Cuda::get().call(WL_ID(cuLaunchCooperativeKernelMultiDevice), &p,
                          [&] { return submit(launch, one.function, one.kernelParams, nullptr); });
}

/// Calls a function that cannot fail.
template <typename Params>
void call(CUpti_CallbackId id, Params params, const std::function<void()>& body) {
  Cuda::get().call(id, &params, [&] {
    body();
    return CUDA_SUCCESS;
  });
}

/// The fake's graphs are chains, whose order of running is that of their dependencies.
Steps unroll(CUgraph_st& graph, CUgraphNode parent = nullptr) {
  Steps steps;
  for (CUgraphNode previous = nullptr;;) {
    const auto next = std::ranges::find_if(graph.nodes, [&](const CUgraphNode_st& node) {
      return (node.dependencies.empty() ? nullptr : node.dependencies[0]) == previous;
    });
    if (next == graph.nodes.end()) return steps;
    previous = &*next;
    if (!next->child) steps.push_back({previous, parent, *next});
    for (uint32_t round = 0; next->child && round < next->value; ++round) {
      std::ranges::copy(unroll(*next->child, previous), std::back_inserter(steps));
    }
  }
}

template <typename Params>
CUresult replace_kernel(CUgraphExec_st& exec, CUgraphNode node, const Params& params) {
  auto& step = *std::ranges::find(exec.steps, node, &CUgraphExec_st::Step::origin);
  return Cuda::get().accept(params.func, config_of(params), params.kernelParams, params.extra,
                            step.node.launch);
}

}  // namespace

CUmodule load_module(const std::string& text) {
  CUmodule module = nullptr;
  call(WL_ID(cuModuleLoadData), cuModuleLoadData_params{&module, text.c_str()},
       [&] { module = Cuda::get().load(text); });
  return module;
}

CUlibrary load_library(const std::string& text) {
  CUlibrary library = nullptr;
  call(WL_ID(cuLibraryLoadData), cuLibraryLoadData_params{&library, text.c_str()}, [&] {
    library = Cuda::get().add_library(text);
    if (Cuda::get().loads_eagerly && Cuda::current()) Cuda::get().module_of(library);
  });
  return library;
}

CUfunction get_function(CUmodule module, const std::string& name) {
  return &*std::ranges::find(module->functions, name, &CUfunc_st::name);
}

CUfunction get_function(CUfunction kernel) {
  CUfunction function = nullptr;
  call(WL_ID(cuKernelGetFunction),
       cuKernelGetFunction_params{&function, reinterpret_cast<CUkernel>(kernel)},
       [&] { function = Cuda::get().function_of(kernel); });
  return function;
}

void set_cache_config(CUfunction function, CUfunc_cache config) {
  call(WL_ID(cuFuncSetCacheConfig), cuFuncSetCacheConfig_params{function, config},
       [&] { function->cache_config = config; });
}

CUresult launch(const Launch& launch) {
  Values values(launch);
  switch (launch.path) {
    case Path::kPlain: return launch_plain(WL_ID(cuLaunchKernel), launch, values);
    case Path::kPlainPerThread: return launch_plain(WL_ID(cuLaunchKernel_ptsz), launch, values);
    case Path::kEx: return launch_ex(WL_ID(cuLaunchKernelEx), launch, values);
    case Path::kExPerThread: return launch_ex(WL_ID(cuLaunchKernelEx_ptsz), launch, values);
    case Path::kCooperative:
      return launch_cooperative(WL_ID(cuLaunchCooperativeKernel), launch, values);
    case Path::kCooperativePerThread:
      return launch_cooperative(WL_ID(cuLaunchCooperativeKernel_ptsz), launch, values);
    case Path::kLegacyGrid: return launch_legacy(launch, values);
    case Path::kMultiDevice: return launch_multi_device(launch, values);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult synchronize() {
  return Cuda::get().call(WL_ID(cuCtxSynchronize_v2), nullptr,
                          [] { return Cuda::get().wait_for_context(Cuda::current()); });
}

CUresult synchronize(CUstream stream) {
  return Cuda::get().call(WL_ID(cuStreamSynchronize), nullptr,
                          [&] { return Cuda::driver().cuStreamSynchronize(stream); });
}

void begin_capture(CUstream stream, CUgraph_st& graph) {
  call(WL_ID(cuStreamBeginCapture_v2), cuStreamBeginCapture_v2_params{stream},
       [&] { stream->capture = &graph; });
}

void end_capture(CUstream stream) {
  call(WL_ID(cuStreamEndCapture), cuStreamEndCapture_params{stream},
       [&] { stream->capture = nullptr; });
}

CUgraphNode add_kernel_node(CUgraph_st& graph, const Launch& launch) {
  Values values(launch);
  FakeLaunch accepted;
  Cuda::get().accept(launch.function, launch.config, values.pointers(), values.extra(), accepted);
  return append(graph, {.launch = accepted});
}

CUgraphNode add_child_node(CUgraph_st& graph, CUgraph_st& child) {
  return append(graph, {.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = &child, .value = 1});
}

CUgraphNode add_copy_node(CUgraph_st& graph, uint32_t* to, uint32_t value) {
  return append(graph, {.type = CU_GRAPH_NODE_TYPE_MEMCPY,
                        .fill_address = reinterpret_cast<CUdeviceptr>(to),
                        .value = value});
}

CUgraphNode add_loop_node(CUgraph_st& graph, CUgraph_st& body, uint32_t rounds) {
  CUgraphNode node = nullptr;
  CUgraph bodies = &body;
  CUgraphNodeParams params{.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
  params.conditional.size = 1;
  call(WL_ID(cuGraphAddNode_v2),
       cuGraphAddNode_v2_params{.phGraphNode = &node, .hGraph = &graph, .nodeParams = &params},
       [&] {
         node = append(graph, {.type = params.type, .child = &body, .value = rounds});
         params.conditional.phGraph_out = &bodies;
       });
  return node;
}

CUgraphExec_st executable_of(CUgraph_st& graph) { return {unroll(graph)}; }

void instantiate(CUgraphExec_st& exec, CUgraph_st& graph, uint64_t flags) {
  CUgraphExec handle = nullptr;
  call(WL_ID(cuGraphInstantiateWithFlags),
       cuGraphInstantiateWithFlags_params{&handle, &graph, flags}, [&] {
         exec.steps = unroll(graph);
         handle = &exec;
       });
}

CUresult update(CUgraphExec_st& exec, CUgraph_st& graph) {
  cuGraphExecUpdate_v2_params p{&exec, &graph};
  return Cuda::get().call(WL_ID(cuGraphExecUpdate_v2), &p, [&] {
    const Steps steps = unroll(graph);
    if (steps.size() != exec.steps.size()) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < steps.size(); ++i) exec.steps[i].node = steps[i].node;
    return CUDA_SUCCESS;
  });
}

CUresult set_kernel_node(CUgraphExec_st& exec, CUgraphNode node, const Launch& launch) {
  Values values(launch);
  const auto params =
      shaped(CUDA_KERNEL_NODE_PARAMS{.func = launch.function, .kernelParams = values.pointers()},
             launch.config);
  cuGraphExecKernelNodeSetParams_v2_params p{&exec, node, &params};
  return Cuda::get().call(WL_ID(cuGraphExecKernelNodeSetParams_v2), &p,
                          [&] { return replace_kernel(exec, node, *p.nodeParams); });
}

CUresult set_any_node(CUgraphExec_st& exec, CUgraphNode node, const Launch& launch) {
  Values values(launch);
  CUgraphNodeParams params{.type = CU_GRAPH_NODE_TYPE_KERNEL};
  params.kernel =
      shaped(CUDA_KERNEL_NODE_PARAMS_v3{.func = launch.function, .kernelParams = values.pointers()},
             launch.config);
  cuGraphExecNodeSetParams_params p{&exec, node, &params};
  return Cuda::get().call(WL_ID(cuGraphExecNodeSetParams), &p,
                          [&] { return replace_kernel(exec, node, p.nodeParams->kernel); });
}

void set_child_node(CUgraphExec_st& exec, CUgraphNode node, CUgraph_st& child) {
  call(WL_ID(cuGraphExecChildGraphNodeSetParams),
       cuGraphExecChildGraphNodeSetParams_params{&exec, node, &child}, [&] {
         auto step = std::ranges::find(exec.steps, node, &CUgraphExec_st::Step::parent);
         for (const auto& fresh : unroll(child)) step++->node = fresh.node;
       });
}

void set_enabled(CUgraphExec_st& exec, CUgraphNode node, bool enabled) {
  call(WL_ID(cuGraphNodeSetEnabled), cuGraphNodeSetEnabled_params{&exec, node, enabled}, [&] {
    std::ranges::find(exec.steps, node, &CUgraphExec_st::Step::origin)->enabled = enabled;
  });
}

void launch_graph(CUgraphExec_st& exec, CUstream stream) {
  cuGraphLaunch_params p{&exec, stream};
  Cuda::get().call(WL_ID(cuGraphLaunch), &p, [&] {
    Cuda::stream_for(stream)->queue.push([steps = p.hGraph->steps] {
      for (const auto& step : steps) {
        const CUgraphNode_st& node = step.node;
        if (node.fill_address) *reinterpret_cast<uint32_t*>(node.fill_address) = node.value;
        if (node.launch.function && step.enabled) Cuda::execute(node.launch);
      }
    });
    return CUDA_SUCCESS;
  });
}

void destroy(CUgraphExec_st& exec) {
  call(WL_ID(cuGraphExecDestroy), cuGraphExecDestroy_params{&exec}, [&] { exec.steps.clear(); });
}

}  // namespace warplens::runtime::fake
