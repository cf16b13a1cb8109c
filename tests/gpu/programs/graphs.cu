// CUDA graphs. Replays follow each other with no synchronisation in between.
#include <initializer_list>

#include "marks.cuh"

static cudaKernelNodeParams node_parameters(MarkArguments& arguments) {
  return {reinterpret_cast<void*>(mark), 1, 32, 0, arguments.pointers, nullptr};
}

static cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  return graph;
}

static cudaGraphNode_t add_mark(cudaGraph_t graph, const Marks& marks, uint32_t value,
                                const std::vector<cudaGraphNode_t>& after = {}) {
  MarkArguments arguments(marks, value);
  const cudaKernelNodeParams parameters = node_parameters(arguments);
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &parameters));
  return node;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphInstantiate(&executable, graph));
  return executable;
}

static void replay(cudaGraphExec_t executable, Marks& marks, std::initializer_list<uint32_t> values,
                   int times = 1) {
  static const cudaStream_t stream = new_stream();
  for (int i = 0; i < times; ++i) {
    CHECK(cudaGraphLaunch(executable, stream));
    for (const uint32_t value : values) marks.expect("mark", value);
  }
}

// The kernel's very first launch is the captured one, on two branches.
CASE(captured_graph) {
  Marks marks;
  const cudaStream_t trunk = new_stream();
  const cudaStream_t branch = new_stream();
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));

  CHECK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  mark<<<1, 32, 0, trunk>>>(marks.slots(), 1);
  CHECK(cudaEventRecord(event, trunk));
  CHECK(cudaStreamWaitEvent(branch, event));
  mark<<<1, 32, 0, trunk>>>(marks.slots(), 2);
  mark<<<1, 32, 0, branch>>>(marks.slots(), 3);
  CHECK(cudaEventRecord(event, branch));
  CHECK(cudaStreamWaitEvent(trunk, event));
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(trunk, &graph));

  const cudaGraphExec_t executable = instantiate(graph);
  CHECK(cudaGraphDestroy(graph));
  replay(executable, marks, {1, 2, 3}, 3);
  marks.launch(4);
  CHECK(cudaGraphExecDestroy(executable));
  marks.verify();
}

CASE(built_graph) {
  Marks marks;
  const cudaGraph_t graph = new_graph();
  const cudaGraphNode_t top = add_mark(graph, marks, 1);
  add_mark(graph, marks, 4, {add_mark(graph, marks, 2, {top}), add_mark(graph, marks, 3, {top})});
  const cudaGraphExec_t first = instantiate(graph);
  const cudaGraphExec_t second = instantiate(graph);
  replay(first, marks, {1, 2, 3, 4}, 2);
  replay(second, marks, {1, 2, 3, 4});

  cudaGraph_t clone = nullptr;
  CHECK(cudaGraphClone(&clone, graph));
  replay(instantiate(clone), marks, {1, 2, 3, 4});
  marks.verify();
}

CASE(child_graph) {
  Marks marks;
  const cudaGraph_t child = new_graph();
  add_mark(child, marks, 2);
  const cudaGraph_t parent = new_graph();
  const cudaGraphNode_t top = add_mark(parent, marks, 1);
  for (int copy = 0; copy < 2; ++copy) {
    cudaGraphNode_t node = nullptr;
    CHECK(cudaGraphAddChildGraphNode(&node, parent, &top, 1, child));
  }
  replay(instantiate(parent), marks, {1, 2, 2}, 2);
  marks.verify();
}

CASE(graph_node_updated) {
  Marks marks;
  const cudaGraph_t graph = new_graph();
  const cudaGraphNode_t first = add_mark(graph, marks, 1);
  const cudaGraphNode_t second = add_mark(graph, marks, 2, {first});
  const cudaGraphExec_t executable = instantiate(graph);
  replay(executable, marks, {1, 2});

  MarkArguments arguments(marks, 3);
  cudaKernelNodeParams parameters = node_parameters(arguments);
  parameters.gridDim = 5;
  CHECK(cudaGraphExecKernelNodeSetParams(executable, second, &parameters));
  replay(executable, marks, {1});
  marks.expect("mark", 3, 5 * 32);

  CHECK(cudaGraphNodeSetEnabled(executable, second, 0));
  replay(executable, marks, {1});
  marks.verify();
}

CASE(graph_updated) {
  Marks marks;
  const auto chain = [&](uint32_t value) {
    const cudaGraph_t graph = new_graph();
    add_mark(graph, marks, value + 1, {add_mark(graph, marks, value)});
    return graph;
  };
  const cudaGraphExec_t executable = instantiate(chain(1));
  replay(executable, marks, {1, 2});
  cudaGraphExecUpdateResultInfo result;
  CHECK(cudaGraphExecUpdate(executable, chain(3), &result));
  replay(executable, marks, {3, 4}, 2);
  marks.verify();
}

CASE(child_graph_replaced) {
  Marks marks;
  const auto child = [&](uint32_t value) {
    const cudaGraph_t graph = new_graph();
    add_mark(graph, marks, value);
    return graph;
  };
  const cudaGraph_t parent = new_graph();
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child(1)));
  const cudaGraphExec_t executable = instantiate(parent);
  replay(executable, marks, {1});
  CHECK(cudaGraphExecChildGraphNodeSetParams(executable, node, child(2)));
  replay(executable, marks, {2}, 2);
  marks.verify();
}

CASE(graph_with_packed_arguments) {
  Marks marks;
  MarkArguments arguments(marks, 1);
  size_t size = MarkArguments::kPackedBytes;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments.slots, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &size, CU_LAUNCH_PARAM_END};
  CUfunction function = nullptr;
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(mark)));
  const cudaStream_t stream = new_stream();
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(DRIVER(cuLaunchKernel)(function, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, extra));
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream, &graph));
  replay(instantiate(graph), marks, {1}, 2);
  replay(instantiate(graph), marks, {1});
  marks.verify();
}

CASE(conditional_graph) {
  Marks marks;
  const cudaGraph_t graph = new_graph();
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  CHECK(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1,
                                         cudaGraphCondAssignDefault));
  parameters.conditional.type = cudaGraphCondTypeIf;
  parameters.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
  add_mark(parameters.conditional.phGraph_out[0], marks, 1);
  replay(instantiate(graph), marks, {1}, 2);
  marks.verify();
}
