// A CUDA driver and CUPTI in host memory, which behave as the real ones were seen to: cubins appear
// inside the call that loads them, loading waits for running kernels, handles are reused.
#pragma once

#include <cupti.h>

#include <array>
#include <list>
#include <memory>
#include <set>
#include <vector>

#include "runtime/driver.h"
#include "runtime/kernel.h"
#include "runtime/testing/fake_cubin.h"
#include "runtime/testing/fake_gpu.h"

// cuda.h leaves these types open, so the fake's objects are the handles themselves.

struct CUstream_st {
  CUstream_st(CUcontext owner, const std::atomic<bool>& stop) : context(owner), queue(stop) {}

  CUcontext context;
  CUgraph capture = nullptr;
  warplens::runtime::fake::Queue queue;
};

struct CUctx_st {
  std::atomic<bool> stopped = false;
  std::atomic<CUresult> fault = CUDA_SUCCESS;
  std::list<std::shared_ptr<void>> allocations;
  std::list<CUstream_st> streams;
  CUstream legacy = nullptr;
  CUstream per_thread = nullptr;
};

struct CUevent_st {
  std::shared_ptr<std::atomic<bool>> reached;
};

/// Its name says what it does besides recording: "waiter" waits until *out is set, and "faulter"
/// faults. Afterwards it adds 1 to the variable `counter`, and stores variant + `scale` in *out.
struct CUfunc_st {
  CUmodule module = nullptr;
  std::string name;
  std::map<int, int> attributes;
  CUfunc_cache cache_config = CU_FUNC_CACHE_PREFER_NONE;
};

struct CUmod_st {
  CUcontext context = nullptr;  ///< Null while this slot is free.
  uint32_t id = 0;
  warplens::runtime::fake::Cubin cubin;
  std::array<CUfunc_st, 4> functions;
  std::map<std::string, uint32_t> variables;
};

struct CUkern_st {
  CUlibrary library = nullptr;
  std::string name;
};

struct CUlib_st {
  std::string text;
  uint32_t module_id = 0;  ///< The same in every context, as on hardware.
  std::map<CUcontext, CUmodule> modules;
};

/// A launch with its arguments copied, as the driver keeps it.
struct FakeLaunch {
  CUfunction function = nullptr;
  warplens::runtime::LaunchConfig config;
  std::array<uint8_t, 32> values{};
  bool packed = false;
};

struct CUgraphNode_st {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
  std::vector<CUgraphNode> dependencies;
  FakeLaunch launch;
  CUgraph child = nullptr;  ///< Also a conditional's body.
  CUdeviceptr fill_address = 0;
  uint32_t value = 0;  ///< What a fill writes, or how often a conditional's body runs.

  // What cuGraphKernelNodeGetParams points into.
  std::array<void*, 5> shown{};
  size_t shown_bytes = 0;
};

struct CUgraph_st {
  std::list<CUgraphNode_st> nodes;
};

/// A copy of its graph's nodes in the order that they run, children and bodies unrolled.
struct CUgraphExec_st {
  struct Step {
    CUgraphNode origin = nullptr;
    CUgraphNode parent = nullptr;  ///< The child graph node that holds it.
    CUgraphNode_st node;
    bool enabled = true;
  };
  std::vector<Step> steps;
};

namespace warplens::runtime::fake {

class Cuda {
 public:
  using Callback = std::function<void(CUpti_CallbackDomain, CUpti_CallbackId, const void*)>;

  /// One at a time. It starts with a context current.
  Cuda();
  ~Cuda();
  static Cuda& get();
  static Driver driver();

  void subscribe(Callback callback) { callback_ = std::move(callback); }
  void enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on);

  /// Runs `body` as a call of the program's: between the two callbacks, which may change `params`.
  CUresult call(CUpti_CallbackId id, void* params, const std::function<CUresult()>& body);

  CUcontext create_context();
  void destroy_context(CUcontext context);
  static void make_current(CUcontext context);
  static CUcontext current();
  CUstream create_stream();
  static CUstream stream_for(CUstream handle, bool per_thread_default = false);
  CUresult wait_for_context(CUcontext context);

  CUmodule load(const std::string& text, std::optional<uint32_t> id = {});
  void unload(CUmodule module);
  CUlibrary add_library(const std::string& text);
  CUmodule module_of(CUlibrary library);
  CUfunction add_kernel(CUlibrary library, const std::string& name);
  CUfunction function_of(CUfunction handle);
  size_t count_loaded_clones();

  /// Checks a launch and copies its arguments. A CUkernel is resolved in the current context.
  CUresult accept(CUfunction handle, const LaunchConfig& config, void** pointers, void** extra,
                  FakeLaunch& launch);
  static void execute(const FakeLaunch& launch);

  void* allocate(size_t bytes);

  std::list<CUgraphExec_st> own_graphs;  ///< Those that the runtime has instantiated.
  bool loads_eagerly = false;
  bool ignores_redirection = false;
  bool refuses_isolated_kernels = false;
  std::atomic<int> isolated_kernels = 0;
  std::atomic<bool> out_of_pinned_memory = false;
  std::atomic<int> stream_operations = 0;
  std::atomic<int> runs_with_probes = 0;
  std::atomic<CUfunction> last_launched = nullptr;

 private:
  bool is_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  void announce(CUpti_CallbackId id, CUcontext context, CUpti_ModuleResourceData module = {});

  std::recursive_mutex mutex_;
  Callback callback_;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled_;
  std::list<CUmod_st> modules_;
  std::list<CUlib_st> libraries_;
  std::list<CUkern_st> kernels_;
  uint32_t next_module_id_ = 23;
  std::list<CUctx_st> contexts_;
};

}  // namespace warplens::runtime::fake
