// The fake's side of runtime/driver.h.
#include <algorithm>
#include <cstring>

#include "runtime/testing/fake_program.h"

namespace warplens::runtime::fake {
namespace {

constexpr int kMultiprocessors = 4;

thread_local std::vector<CUcontext> pushed_over;
std::mutex attribute_mutex;

template <typename T, typename Value>
CUresult give(T* out, Value value) {
  *out = static_cast<T>(value);
  return CUDA_SUCCESS;
}

void* host(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
CUdeviceptr device(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

CUresult enqueue(CUstream handle, std::function<void()> work) {
  const CUstream stream = Cuda::stream_for(handle);
  ensure(!stream->capture, "our work stays out of the program's captures");
  ++Cuda::get().stream_operations;
  stream->queue.push(std::move(work));
  return stream->context->fault;
}

CUresult enqueue_copy(void* to, const void* from, size_t bytes, CUstream stream) {
  // Word by word, because running warps may be adding to the source.
  return enqueue(stream, [=] {
    auto* source = static_cast<uint32_t*>(const_cast<void*>(from));
    for (size_t i = 0; i < bytes / 4; ++i) {
      static_cast<uint32_t*>(to)[i] = std::atomic_ref(source[i]).load();
    }
  });
}

template <typename Nodes>
CUresult list_nodes(const Nodes& nodes, CUgraphNode* out, size_t* count) {
  if (out) std::ranges::copy(nodes, out);
  return give(count, nodes.size());
}

void add_contexts(Driver& d) {
  d.cuGetErrorName = [](CUresult status, const char** name) {
    if (status != CUDA_ERROR_ILLEGAL_ADDRESS) return CUDA_ERROR_INVALID_VALUE;
    return give(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
  };
  d.cuCtxGetCurrent = [](CUcontext* context) { return give(context, Cuda::current()); };
  d.cuCtxPushCurrent = [](CUcontext context) {
    pushed_over.push_back(Cuda::current());
    Cuda::make_current(context);
    return CUDA_SUCCESS;
  };
  d.cuCtxPopCurrent = [](CUcontext*) {
    Cuda::make_current(pushed_over.back());
    pushed_over.pop_back();
    return CUDA_SUCCESS;
  };
  d.cuCtxGetDevice = [](CUdevice* ordinal) { return give(ordinal, 0); };
  d.cuDeviceGetAttribute = [](int* value, CUdevice_attribute, CUdevice) {
    return give(value, kMultiprocessors);
  };
  d.cuThreadExchangeStreamCaptureMode = [](CUstreamCaptureMode*) { return CUDA_SUCCESS; };
}

void add_functions(Driver& d) {
  d.cuKernelGetFunction = [](CUfunction* function, CUkernel kernel) {
    const auto handle = reinterpret_cast<CUfunction>(kernel);
    const CUfunction resolved = Cuda::get().function_of(handle);
    return resolved == handle ? CUDA_ERROR_INVALID_HANDLE : give(function, resolved);
  };
  d.cuFuncLoad = [](CUfunction f) {
    if (!f->module->cubin.is_isolated) return CUDA_SUCCESS;
    if (Cuda::get().refuses_isolated_kernels) return CUDA_ERROR_INVALID_IMAGE;
    ++Cuda::get().isolated_kernels;
    return CUDA_SUCCESS;
  };
  d.cuFuncGetName = [](const char** name, CUfunction f) { return give(name, f->name.c_str()); };
  d.cuFuncGetModule = [](CUmodule* module, CUfunction f) { return give(module, f->module); };
  d.cuFuncGetParamInfo = [](CUfunction, size_t index, size_t* offset, size_t* size) {
    if (index >= 2) return CUDA_ERROR_INVALID_VALUE;
    *offset = 8 * index;
    return give(size, index == 0 ? 8 : 4);
  };
  d.cuFuncGetAttribute = [](int* value, CUfunction_attribute attribute, CUfunction f) {
    const std::lock_guard lock(attribute_mutex);
    return give(value, f->attributes.contains(attribute) ? f->attributes.at(attribute) : 0);
  };
  d.cuFuncSetAttribute = [](CUfunction f, CUfunction_attribute attribute, int value) {
    const std::lock_guard lock(attribute_mutex);
    return give(&f->attributes[attribute], value);
  };
  d.cuFuncSetCacheConfig = [](CUfunction f, CUfunc_cache config) {
    return give(&f->cache_config, config);
  };
  d.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int* blocks, CUfunction f, int, size_t) {
    return give(blocks, f->module->cubin.has_probes ? 1 : 2);
  };
}

void add_modules(Driver& d) {
  d.cuLibraryGetModule = [](CUmodule* module, CUlibrary library) {
    return give(module, Cuda::get().module_of(library));
  };
  d.cuModuleLoadData = [](CUmodule* module, const void* image) {
    return give(module, Cuda::get().load(static_cast<const char*>(image)));
  };
  d.cuModuleUnload = [](CUmodule module) {
    ensure(module->context && module->cubin.has_probes, "we unload only our own live modules");
    Cuda::get().unload(module);
    return CUDA_SUCCESS;
  };
  d.cuModuleGetFunction = [](CUfunction* function, CUmodule module, const char* name) {
    return give(function, &*std::ranges::find(module->functions, name, &CUfunc_st::name));
  };
  d.cuModuleGetFunctionCount = [](unsigned* count, CUmodule module) {
    return give(count, module->cubin.summary.kernels.size());
  };
  d.cuModuleGetGlobal = [](CUdeviceptr* address, size_t*, CUmodule module, const char* name) {
    if (module->cubin.hidden == name) return CUDA_ERROR_NOT_FOUND;
    return give(address, device(&module->variables.at(name)));
  };
}

void add_memory(Driver& d) {
  d.cuPointerGetAttributes = [](unsigned, CUpointer_attribute*, void**, CUdeviceptr) {
    return CUDA_SUCCESS;
  };
  d.cuMemAlloc = [](CUdeviceptr* address, size_t bytes) {
    return give(address, device(Cuda::get().allocate(bytes)));
  };
  d.cuMemHostAlloc = [](void** address, size_t bytes, unsigned) {
    if (Cuda::get().out_of_pinned_memory) return CUDA_ERROR_OUT_OF_MEMORY;
    return give(address, Cuda::get().allocate(bytes));
  };
  d.cuMemHostGetDevicePointer = [](CUdeviceptr* address, void* pinned, unsigned) {
    return give(address, device(pinned));
  };
  d.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
    const auto* source = static_cast<const uint8_t*>(from);
    return enqueue(stream, [to, staged = Bytes(source, source + bytes)] {
      std::memcpy(host(to), staged.data(), staged.size());
    });
  };
  d.cuMemcpyDtoHAsync = [](void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue_copy(to, host(from), bytes, stream);
  };
  d.cuMemcpyDtoDAsync = [](CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return enqueue_copy(host(to), host(from), bytes, stream);
  };
}

void add_streams(Driver& d) {
  d.cuStreamCreate = [](CUstream* s, unsigned) { return give(s, Cuda::get().create_stream()); };
  d.cuStreamGetCtx = [](CUstream s, CUcontext* context) {
    return give(context, Cuda::stream_for(s)->context);
  };
  d.cuStreamIsCapturing = [](CUstream s, CUstreamCaptureStatus* status) {
    return give(status, Cuda::stream_for(s)->capture != nullptr);
  };
  d.cuStreamQuery = [](CUstream s) { return s->context->fault.load(); };
  d.cuStreamSynchronize = [](CUstream s) {
    s->queue.wait_until_empty();
    return s->context->fault.load();
  };
  d.cuStreamWriteValue32 = [](CUstream s, CUdeviceptr address, cuuint32_t value, unsigned) {
    return enqueue(s, [=] { std::atomic_ref(*static_cast<uint32_t*>(host(address))) = value; });
  };
  d.cuEventCreate = [](CUevent* event, unsigned) {
    const auto created = std::make_shared<CUevent_st>();
    Cuda::current()->allocations.push_back(created);
    return give(event, created.get());
  };
  d.cuEventDestroy = [](CUevent event) { return give(&event->reached, nullptr); };
  d.cuEventRecord = [](CUevent event, CUstream s) {
    event->reached = std::make_shared<std::atomic<bool>>(false);
    return enqueue(s, [reached = event->reached] { *reached = true; });
  };
  d.cuStreamWaitEvent = [](CUstream s, CUevent event, unsigned) {
    return enqueue(s, [reached = event->reached, context = Cuda::current()] {
      spin_until([&] { return !reached || *reached || context->stopped; });
    });
  };
}

CUresult get_kernel_node(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* params) {
  FakeLaunch& launch = node->launch;
  const auto& [grid, block] = std::tie(launch.config.grid, launch.config.block);
  *params = {launch.function, grid[0],  grid[1],  grid[2],
             block[0],        block[1], block[2], launch.config.dynamic_shared_bytes};
  params->ctx = launch.function->module->context;
  if (launch.packed) {
    node->shown_bytes = 12;
    node->shown = {CU_LAUNCH_PARAM_BUFFER_SIZE, &node->shown_bytes, CU_LAUNCH_PARAM_BUFFER_POINTER,
                   launch.values.data()};
  } else {
    node->shown = {&launch.values[0], &launch.values[8]};
  }
  return give(launch.packed ? &params->extra : &params->kernelParams, node->shown.data());
}

void add_graphs(Driver& d) {
  d.cuGraphInstantiateWithFlags = [](CUgraphExec* exec, CUgraph graph, unsigned long long) {
    const bool only_once =
        std::ranges::count(graph->nodes, CU_GRAPH_NODE_TYPE_CONDITIONAL, &CUgraphNode_st::type) > 0;
    if (only_once) return CUDA_ERROR_NOT_SUPPORTED;
    return give(exec, &Cuda::get().own_graphs.emplace_back(executable_of(*graph)));
  };
  d.cuGraphExecDestroy = [](CUgraphExec exec) {
    Cuda::get().own_graphs.remove_if([exec](const CUgraphExec_st& own) { return &own == exec; });
    return CUDA_SUCCESS;
  };
  d.cuGraphGetNodes = [](CUgraph graph, CUgraphNode* out, size_t* count) {
    std::vector<CUgraphNode> nodes;
    for (CUgraphNode_st& node : graph->nodes) nodes.push_back(&node);
    return list_nodes(nodes, out, count);
  };
  d.cuGraphNodeGetDependencies = [](CUgraphNode node, CUgraphNode* out, CUgraphEdgeData*,
                                    size_t* count) {
    return list_nodes(node->dependencies, out, count);
  };
  d.cuGraphNodeGetType = [](CUgraphNode n, CUgraphNodeType* type) { return give(type, n->type); };
  d.cuGraphChildGraphNodeGetGraph = [](CUgraphNode n, CUgraph* g) { return give(g, n->child); };
  d.cuGraphKernelNodeGetParams = get_kernel_node;
  d.cuGraphKernelNodeSetParams = [](CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* params) {
    LaunchConfig config = config_of(*params);
    config.cluster = node->launch.config.cluster;
    return Cuda::get().accept(params->func, config, params->kernelParams, params->extra,
                              node->launch);
  };
  d.cuGraphKernelNodeGetAttribute = [](CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue* value) {
    const Dim3& cluster = node->launch.config.cluster;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      value->clusterDim = {cluster[0], cluster[1], cluster[2]};
    }
    return CUDA_SUCCESS;
  };
  d.cuGraphMemcpyNodeGetParams = [](CUgraphNode node, CUDA_MEMCPY3D* copy) {
    return give(copy, CUDA_MEMCPY3D{.dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                    .dstDevice = node->fill_address,
                                    .WidthInBytes = 4,
                                    .Height = 1,
                                    .Depth = 1});
  };
  d.cuGraphMemsetNodeGetParams = [](CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
    return give(fill, CUDA_MEMSET_NODE_PARAMS{node->fill_address, 0, node->value, 4, 1, 1});
  };
}

}  // namespace

Driver Cuda::driver() {
  Driver driver;
  for (const auto add :
       {add_contexts, add_functions, add_modules, add_memory, add_streams, add_graphs}) {
    add(driver);
  }
  return driver;
}

}  // namespace warplens::runtime::fake
