#include "runtime/routes.h"

#include <cupti.h>

#include "runtime/launches.h"

// Pasting keeps cuda.h from turning a name into its newest version.
#define WL_ID(function) CUPTI_DRIVER_TRACE_CBID_##function

/// Routes a function to a handler that sees the ApiCall `call` and its arguments `p`.
#define WL_ROUTE(function, ...)                                              \
  routes[CUPTI_DRIVER_TRACE_CBID_##function].on_entry = [&](ApiCall& call) { \
    auto& p = call.as<function##_params>();                                  \
    __VA_ARGS__;                                                             \
  }

namespace warplens::runtime {
namespace {

using Routes = std::vector<Route>;

constexpr std::array kSynchronizingCalls{
    WL_ID(cuCtxSynchronize),
    WL_ID(cuCtxSynchronize_v2),
    WL_ID(cuStreamSynchronize),
    WL_ID(cuStreamSynchronize_ptsz),
    WL_ID(cuStreamQuery),
    WL_ID(cuStreamQuery_ptsz),
    WL_ID(cuEventSynchronize),
    WL_ID(cuEventQuery),
    WL_ID(cuMemcpy),
    WL_ID(cuMemcpy_ptds),
    WL_ID(cuMemcpyDtoH_v2),
    WL_ID(cuMemcpyDtoH_v2_ptds),
    WL_ID(cuMemcpyHtoD_v2),
    WL_ID(cuMemcpyHtoD_v2_ptds),
    WL_ID(cuMemcpyAtoH_v2),
    WL_ID(cuMemcpyAtoH_v2_ptds),
    WL_ID(cuMemcpy2D_v2),
    WL_ID(cuMemcpy2D_v2_ptds),
    WL_ID(cuMemcpy2DUnaligned_v2),
    WL_ID(cuMemcpy2DUnaligned_v2_ptds),
    WL_ID(cuMemcpy3D_v2),
    WL_ID(cuMemcpy3D_v2_ptds),
};

/// The first argument of each is the executable graph that it changes.
constexpr std::array kGraphEdits{
    WL_ID(cuGraphExecUpdate),
    WL_ID(cuGraphExecUpdate_v2),
    WL_ID(cuGraphExecNodeSetParams),
    WL_ID(cuGraphExecKernelNodeSetParams),
    WL_ID(cuGraphExecKernelNodeSetParams_v2),
    WL_ID(cuGraphExecMemcpyNodeSetParams),
    WL_ID(cuGraphExecMemsetNodeSetParams),
    WL_ID(cuGraphExecHostNodeSetParams),
    WL_ID(cuGraphExecChildGraphNodeSetParams),
    WL_ID(cuGraphExecEventRecordNodeSetEvent),
    WL_ID(cuGraphExecEventWaitNodeSetEvent),
    WL_ID(cuGraphExecExternalSemaphoresSignalNodeSetParams),
    WL_ID(cuGraphExecExternalSemaphoresWaitNodeSetParams),
    WL_ID(cuGraphExecBatchMemOpNodeSetParams),
    WL_ID(cuGraphNodeSetEnabled),
};

/// Each `_ptsz` form has the same arguments as its plain form.
constexpr std::pair<size_t, size_t> kPerThreadForms[] = {
    {WL_ID(cuLaunchKernel), WL_ID(cuLaunchKernel_ptsz)},
    {WL_ID(cuLaunchKernelEx), WL_ID(cuLaunchKernelEx_ptsz)},
    {WL_ID(cuLaunchCooperativeKernel), WL_ID(cuLaunchCooperativeKernel_ptsz)},
    {WL_ID(cuGraphLaunch), WL_ID(cuGraphLaunch_ptsz)},
    {WL_ID(cuGraphInstantiateWithParams), WL_ID(cuGraphInstantiateWithParams_ptsz)},
    {WL_ID(cuStreamBeginCapture), WL_ID(cuStreamBeginCapture_ptsz)},
    {WL_ID(cuStreamBeginCapture_v2), WL_ID(cuStreamBeginCapture_v2_ptsz)},
    {WL_ID(cuStreamBeginCaptureToGraph), WL_ID(cuStreamBeginCaptureToGraph_ptsz)},
    {WL_ID(cuStreamEndCapture), WL_ID(cuStreamEndCapture_ptsz)},
};

void route_launches(Routes& routes, Tracer& tracer) {
  const auto add = [&](size_t id, void (*handler)(Tracer&, ApiCall&)) {
    routes[id].on_entry = [&tracer, handler](ApiCall& call) { handler(tracer, call); };
  };
  add(WL_ID(cuLaunchKernel), on_launch_kernel);
  add(WL_ID(cuLaunchKernelEx), on_launch_kernel_ex);
  add(WL_ID(cuLaunchCooperativeKernel), on_launch_cooperative);
  add(WL_ID(cuLaunchCooperativeKernelMultiDevice), on_launch_multi_device);
  add(WL_ID(cuLaunch), on_legacy_launch);
  add(WL_ID(cuLaunchGrid), on_legacy_launch_grid);
  add(WL_ID(cuLaunchGridAsync), on_legacy_launch_grid_async);
  for (const size_t id : {WL_ID(cuStreamBeginCapture), WL_ID(cuStreamBeginCapture_v2),
                          WL_ID(cuStreamBeginCaptureToGraph)}) {
    // The first argument of each is the stream.
    routes[id].on_entry = [&tracer](ApiCall& call) { tracer.note_capture(call.as<CUstream>()); };
  }
  WL_ROUTE(
      cuStreamEndCapture, call.on_return = [&tracer, stream = p.hStream](CUresult status) {
        if (status == CUDA_SUCCESS) tracer.note_end_of_capture(stream);
      });
}

void route_hints(Routes& routes, KernelCatalog& catalog) {
  WL_ROUTE(cuFuncSetCacheConfig, catalog.set_cache_config(p.hfunc, p.config));
  WL_ROUTE(cuKernelSetCacheConfig,
           catalog.set_cache_config(reinterpret_cast<CUfunction>(p.kernel), p.config));
  WL_ROUTE(cuFuncSetBlockShape,
           catalog.set_legacy_block(p.hfunc, {uint32_t(p.x), uint32_t(p.y), uint32_t(p.z)}));
}

void route_context_ends(Routes& routes, Tracer& tracer) {
  WL_ROUTE(cuCtxDestroy_v2, tracer.before_context_ends(p.ctx));
  for (const size_t id : {WL_ID(cuDevicePrimaryCtxReset), WL_ID(cuDevicePrimaryCtxReset_v2)}) {
    routes[id].on_entry = [&tracer](ApiCall&) { tracer.before_context_ends(std::nullopt); };
  }
}

/// A flag in device memory is then no longer for this GPU's kernels alone to set.
void route_memory_sharing(Routes& routes, Tracer& tracer) {
  for (const size_t id :
       {WL_ID(cuIpcGetMemHandle), WL_ID(cuIpcOpenMemHandle), WL_ID(cuIpcOpenMemHandle_v2),
        WL_ID(cuMemExportToShareableHandle), WL_ID(cuMemImportFromShareableHandle),
        WL_ID(cuMemPoolExportPointer), WL_ID(cuMemPoolImportPointer),
        WL_ID(cuMemGetHandleForAddressRange), WL_ID(cuCtxEnablePeerAccess)}) {
    routes[id].on_entry = [&tracer](ApiCall&) { tracer.note_shared_memory(); };
  }
}

void route_graphs(Routes& routes, Graphs& graphs) {
  WL_ROUTE(cuGraphAddNode, graphs.on_add_node(call, p.phGraphNode, p.nodeParams));
  WL_ROUTE(cuGraphAddNode_v2, graphs.on_add_node(call, p.phGraphNode, p.nodeParams));
  WL_ROUTE(cuGraphInstantiate, graphs.on_instantiate(call, p.phGraphExec, p.hGraph, 0));
  WL_ROUTE(cuGraphInstantiate_v2, graphs.on_instantiate(call, p.phGraphExec, p.hGraph, 0));
  WL_ROUTE(cuGraphInstantiateWithFlags,
           graphs.on_instantiate(call, p.phGraphExec, p.hGraph, p.flags));
  WL_ROUTE(cuGraphInstantiateWithParams,
           graphs.on_instantiate(call, p.phGraphExec, p.hGraph,
                                 p.instantiateParams ? p.instantiateParams->flags : 0));
  WL_ROUTE(cuGraphExecUpdate, graphs.on_update(call, p.hGraphExec, p.hGraph));
  WL_ROUTE(cuGraphExecUpdate_v2, graphs.on_update(call, p.hGraphExec, p.hGraph));
  WL_ROUTE(cuGraphExecKernelNodeSetParams,
           graphs.on_set_kernel(call, p.hGraphExec, p.hNode, p.nodeParams));
  WL_ROUTE(cuGraphExecKernelNodeSetParams_v2,
           graphs.on_set_kernel(call, p.hGraphExec, p.hNode, p.nodeParams));
  WL_ROUTE(cuGraphExecNodeSetParams, graphs.on_set_node(call, p.hGraphExec, p.hNode, p.nodeParams));
  WL_ROUTE(cuGraphExecChildGraphNodeSetParams,
           graphs.on_set_child(call, p.hGraphExec, p.hNode, p.childGraph));
  WL_ROUTE(cuGraphNodeSetEnabled,
           graphs.on_set_enabled(call, p.hGraphExec, p.hNode, p.isEnabled != 0));
  WL_ROUTE(cuGraphLaunch, graphs.on_launch(call, p.hGraph, p.hStream));
  WL_ROUTE(cuGraphExecDestroy, graphs.on_destroy(p.hGraphExec));
}

void route_choice(Routes& routes, Tracer& tracer, Graphs& graphs) {
  if (tracer.settings().launches.profiler_api) {
    routes[WL_ID(cuProfilerStart)].on_entry = [&](ApiCall&) {
      tracer.chooser().set_profiling(true);
    };
    routes[WL_ID(cuProfilerStop)].on_entry = [&](ApiCall&) {
      tracer.chooser().set_profiling(false);
    };
  }
  for (const size_t id : kGraphEdits) {
    routes[id].on_entry = [&graphs, handler = routes[id].on_entry](ApiCall& call) {
      graphs.on_edit(call.as<CUgraphExec>());
      if (handler) handler(call);
    };
  }
}

/// A cubin that appears during the call belongs to the module or library at `owner`.
template <typename Owner>
void pair_on_return(Tracer& tracer, ApiCall& call, const Owner* owner) {
  call.on_return = [&tracer, owner, start = tracer.modules().now()](CUresult status) {
    if (status == CUDA_SUCCESS) tracer.modules().pair(start, *owner);
  };
}

/// The same, for a call that gives only a function of the module.
void pair_on_return(Tracer& tracer, ApiCall& call, const CUfunction* function) {
  call.on_return = [&tracer, function, start = tracer.modules().now()](CUresult status) {
    if (status != CUDA_SUCCESS || !tracer.modules().loaded_since(start)) return;
    CUmodule module = nullptr;
    if (tracer.driver().cuFuncGetModule(&module, *function) != CUDA_SUCCESS) return;
    tracer.modules().pair(start, module);
  };
}

void route_loads(Routes& routes, Tracer& tracer) {
  WL_ROUTE(cuModuleLoad, pair_on_return(tracer, call, p.module));
  WL_ROUTE(cuModuleLoadData, pair_on_return(tracer, call, p.module));
  WL_ROUTE(cuModuleLoadDataEx, pair_on_return(tracer, call, p.module));
  WL_ROUTE(cuModuleLoadFatBinary, pair_on_return(tracer, call, p.module));
  WL_ROUTE(cuLibraryLoadData, pair_on_return(tracer, call, p.library));
  WL_ROUTE(cuLibraryLoadFromFile, pair_on_return(tracer, call, p.library));
  WL_ROUTE(cuLibraryGetModule, pair_on_return(tracer, call, p.pMod));
  WL_ROUTE(cuLibraryGetGlobal, pair_on_return(tracer, call, &p.library));
  WL_ROUTE(cuLibraryGetManaged, pair_on_return(tracer, call, &p.library));
  WL_ROUTE(cuKernelGetFunction, pair_on_return(tracer, call, p.pFunc));
}

}  // namespace

std::vector<Route> make_routes(Tracer& tracer, Graphs& graphs) {
  Routes routes(CUPTI_DRIVER_TRACE_CBID_SIZE);
  route_launches(routes, tracer);
  route_hints(routes, tracer.catalog());
  route_context_ends(routes, tracer);
  route_graphs(routes, graphs);
  // Runtimes that take turns watch the same calls: one may see a call's entry, and another its end.
  if (tracer.takes_turns() || tracer.watchdog()) route_memory_sharing(routes, tracer);
  if (tracer.takes_turns() || !tracer.chooser().chooses_all()) route_choice(routes, tracer, graphs);
  if (tracer.needs_cubins()) route_loads(routes, tracer);
  for (const auto& [plain, per_thread] : kPerThreadForms) {
    routes[per_thread] = {.on_entry = routes[plain].on_entry, .per_thread_default = true};
  }
  for (const size_t id : kSynchronizingCalls) routes[id].synchronizes = true;
  return routes;
}

}  // namespace warplens::runtime
