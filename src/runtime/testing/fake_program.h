// The driver calls that a traced program makes, against the fake.
#pragma once

#include "runtime/testing/fake_cuda.h"

namespace warplens::runtime::fake {

enum class Path : uint8_t {
  kPlain,
  kPlainPerThread,
  kEx,
  kExPerThread,
  kCooperative,
  kCooperativePerThread,
  kLegacyGrid,
  kMultiDevice,
};

struct Launch {
  CUfunction function = nullptr;
  uint32_t* out = nullptr;
  uint32_t records = 5;  ///< From each warp.
  LaunchConfig config{.grid = {2, 1, 1}, .block = {64, 1, 1}};
  CUstream stream = nullptr;
  Path path = Path::kPlain;
  bool packed = false;  ///< Through `extra`.
};

CUmodule load_module(const std::string& text);
CUlibrary load_library(const std::string& text);
CUfunction get_function(CUmodule module, const std::string& name);
CUfunction get_function(CUfunction kernel);
void set_cache_config(CUfunction function, CUfunc_cache config);

CUresult launch(const Launch& launch);
CUresult synchronize();
CUresult synchronize(CUstream stream);

/// Each added node depends on the one before it.
void begin_capture(CUstream stream, CUgraph_st& graph);
void end_capture(CUstream stream);
CUgraphNode add_kernel_node(CUgraph_st& graph, const Launch& launch);
CUgraphNode add_child_node(CUgraph_st& graph, CUgraph_st& child);
CUgraphNode add_copy_node(CUgraph_st& graph, uint32_t* to, uint32_t value);
CUgraphNode add_loop_node(CUgraph_st& graph, CUgraph_st& body, uint32_t rounds);

/// What the driver makes of a graph.
CUgraphExec_st executable_of(CUgraph_st& graph);

void instantiate(CUgraphExec_st& exec, CUgraph_st& graph, uint64_t flags = 0);
CUresult update(CUgraphExec_st& exec, CUgraph_st& graph);
CUresult set_kernel_node(CUgraphExec_st& exec, CUgraphNode node, const Launch& launch);
CUresult set_any_node(CUgraphExec_st& exec, CUgraphNode node, const Launch& launch);
void set_child_node(CUgraphExec_st& exec, CUgraphNode node, CUgraph_st& child);
void set_enabled(CUgraphExec_st& exec, CUgraphNode node, bool enabled);
void launch_graph(CUgraphExec_st& exec, CUstream stream = nullptr);
void destroy(CUgraphExec_st& exec);

}  // namespace warplens::runtime::fake
