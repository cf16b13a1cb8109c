// Puts libwarplens.so's entry points on the fake driver, and lets Python play the program.
// A kernel named "racy" has a race, and one named "waiter" hangs.
#include <dlfcn.h>

#include <cstdlib>

#include "runtime/library/platform.h"
#include "runtime/testing/fake_program.h"

namespace warplens::runtime {
namespace {

using namespace fake;

class NameDetector final : public Detector {
 public:
  explicit NameDetector(std::string kernel) : kernel_(std::move(kernel)) {}

  void add(std::span<const trace::Site>, const trace::RecordBatch&) override {}

  Look look(uint64_t, uint64_t) override {
    Look look;
    look.snapshot.launch.unmangled_name = kernel_;
    return look;
  }

  analysis::Findings finish(const trace::Outcome&) override {
    if (kernel_ != "racy") return {};
    return {
        .findings = {{.kind = "write-after-write", .kernel = kernel_, .message = "two stores"}}};
  }

 private:
  const std::string kernel_;
};

analysis::hang::Diagnosis diagnose_by_name(const analysis::hang::Snapshot& snapshot) {
  analysis::hang::Diagnosis diagnosis;
  if (snapshot.launch.unmangled_name != "waiter") return diagnosis;
  diagnosis.certainty = analysis::hang::Certainty::kProven;
  diagnosis.findings = {{.kind = "hang", .kernel = "waiter", .message = "nobody sets the flag"}};
  return diagnosis;
}

Cuda* cuda = nullptr;
std::atomic<int> rewrites = 0;
uint32_t out = 0;
uint32_t flag = 0;

Result<Environment> make_environment(trace::Settings settings) {
  settings.channel_bytes = 64 << 10;
  Environment environment{Cuda::driver(), std::make_shared<FakeRewriter>(rewrites),
                          std::move(settings)};
  environment.make_detector = [](const auto&, const trace::LaunchInfo& launch, const auto&) {
    return std::make_unique<NameDetector>(launch.unmangled_name);
  };
  environment.watchdog.interval = environment.watchdog.patience = std::chrono::milliseconds(20);
  environment.watchdog.diagnose = diagnose_by_name;
  return environment;
}

void connect_cupti() {
  void* cupti = ::dlopen(std::getenv("FAKE_CUPTI"), RTLD_NOW);
  using Enable = void (*)(CUpti_CallbackDomain, CUpti_CallbackId, bool);
  *static_cast<Enable*>(::dlsym(cupti, "fake_on_enable")) = [](CUpti_CallbackDomain domain,
                                                               CUpti_CallbackId id, bool on) {
    cuda->enable(domain, id, on);
  };
  auto* subscriber = static_cast<CUpti_CallbackFunc*>(::dlsym(cupti, "fake_subscriber"));
  cuda->subscribe([=](CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    (*subscriber)(nullptr, domain, id, data);
  });
}

Launch launch_of(CUfunction function) {
  return {function, function->name == "waiter" ? &flag : &out};
}

}  // namespace

const Platform& platform() {
  static constexpr Platform kFake{[] { return cuda != nullptr; }, make_environment};
  return kFake;
}

#pragma GCC visibility push(default)
extern "C" {

/// As cuInit. Returns the context.
CUcontext fake_init() {
  static CUcontext context = nullptr;
  if (cuda) return context;
  cuda = new Cuda;
  context = Cuda::current();
  connect_cupti();
  const char* injected = std::getenv("CUDA_INJECTION64_PATH");
  if (void* library = injected ? ::dlopen(injected, RTLD_NOW) : nullptr) {
    reinterpret_cast<int (*)()>(::dlsym(library, "InitializeInjection"))();
  }
  return context;
}

CUfunction fake_load(const char* name) {
  Cuda::make_current(fake_init());
  return get_function(load_module(std::string("kernel ") + name + " 16"), name);
}

void fake_unload(CUfunction function) { cuda->unload(function->module); }

int fake_launch(CUfunction function) {
  Cuda::make_current(fake_init());
  return launch(launch_of(function));
}

CUgraphExec fake_instantiate(CUfunction function) {
  auto* graph = new CUgraph_st;
  add_kernel_node(*graph, launch_of(function));
  auto* exec = new CUgraphExec_st;
  instantiate(*exec, *graph);
  return exec;
}

void fake_set_kernel(CUgraphExec exec, CUfunction function) {
  set_kernel_node(*exec, exec->steps[0].origin, launch_of(function));
}

void fake_replay(CUgraphExec exec) { launch_graph(*exec); }
void fake_destroy(CUgraphExec exec) { destroy(*exec); }
int fake_synchronize() { return synchronize(); }
void fake_release_waiter() { std::atomic_ref(flag).store(1); }
int fake_rewrites() { return rewrites; }
int fake_runs_with_probes() { return cuda->runs_with_probes; }
}
#pragma GCC visibility pop

}  // namespace warplens::runtime
