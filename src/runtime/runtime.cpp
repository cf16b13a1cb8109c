#include "runtime/runtime.h"

#include <cupti.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>

#include "runtime/run_check.h"
#include "support/text.h"

namespace warplens::runtime {
namespace {

constexpr uint32_t kIdleLookups = 1000;

// CUDA's runtime library is not promised to make the driver calls of the same names.
constexpr CUpti_CallbackId kProfilerStart = CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000;
constexpr CUpti_CallbackId kProfilerStop = CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000;

/// CUPTI also reports the calls that we make ourselves.
thread_local bool inside_runtime = false;

/// Hides our work from the program and from ourselves.
class Inside {
 public:
  Inside() { inside_runtime = true; }
  ~Inside() {
    inside_runtime = was_inside_;
    errno = program_errno_;
  }

 private:
  const bool was_inside_ = inside_runtime;
  const int program_errno_ = errno;
};

void note_settings(Log& log, const trace::Settings& settings) {
  log.note(fmt::format("version {}, process {}", WARPLENS_VERSION, ::getpid()));
  for (const std::string& line : trace::settings_echo(settings)) log.echo(line);
  auto modes = trace::mode_names(settings.modes);
  if (settings.delays.enabled) modes.push_back(trace::kDelayModeName);
  if (!modes.empty())
    log.echo(fmt::format("Using instrumentation types: {}", fmt::join(modes, ",")));
  for (const std::string_view mode : modes) log.echo(fmt::format("  - Enabled: {}", mode));
  if (settings.delays.enabled)
    log.note(fmt::format("the seed of the delays is {}", settings.delays.policy.seed));
  if (settings.histogram) log.echo("  - Enabled: proton_instr_histogram");
  if (settings.hangs.deadlock_detection) log.echo("  - Enabled: deadlock_detection");

  // `warplens trace` has printed these already.
  const bool was_warned = !environment_value(trace::kRunStartVariable).empty();
  for (const std::string& warning : settings.warnings) {
    was_warned ? log.note(warning) : log.warn_once(warning);
  }
  if (!settings.launches.nvtx_range.empty() &&
      environment_value(trace::kNvtxInjectionVariable).empty()) {
    log.warn_once(fmt::format("no NVTX range will be seen; point {} at libwarplens.so",
                              trace::kNvtxInjectionVariable));
  }
}

/// A checked process leaves no log; its launches are only counted.
Result<std::unique_ptr<Log>> open_log(const OutputFolder& folder, const Environment& environment) {
  if (!environment.check) return Log::open(folder.path(), environment.settings);
  return std::make_unique<Log>(FileDescriptor(), FileDescriptor(), environment.settings,
                               std::bind_front(count_unprobed, std::cref(*environment.check)));
}

}  // namespace

Result<std::unique_ptr<Runtime>> Runtime::create(Environment environment, EnableCallback enable) {
  std::filesystem::path output_dir = environment.settings.output_dir;
  if (const std::string rank = OutputFolder::rank_folder(); !rank.empty()) output_dir /= rank;
  WL_ASSIGN(environment.check, open_check_output(environment.settings, environment.make_detector));
  WL_ASSIGN(auto folder, OutputFolder::open(output_dir));
  WL_ASSIGN(auto log, open_log(*folder, environment));
  note_settings(*log, environment.settings);
  return std::make_unique<Runtime>(std::move(environment), std::move(folder), std::move(log),
                                   std::move(enable));
}

Runtime::Runtime(Environment environment, std::unique_ptr<OutputFolder> folder,
                 std::unique_ptr<Log> log, EnableCallback enable)
    : enable_(std::move(enable)),
      tracer_(std::move(environment), std::move(folder), std::move(log),
              [this] { enable_synchronizing_calls(); }),
      graphs_(tracer_),
      routes_(make_routes(tracer_, graphs_)) {}

void Runtime::start() {
  enable_(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, true);
  enable_(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, true);
  enable_(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, true);
  for (CUpti_CallbackId id = 0; id < routes_.size(); ++id) {
    if (routes_[id].on_entry) enable_(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
  }
  if (tracer_.settings().launches.profiler_api) {
    enable_(CUPTI_CB_DOMAIN_RUNTIME_API, kProfilerStart, true);
    enable_(CUPTI_CB_DOMAIN_RUNTIME_API, kProfilerStop, true);
  }
}

/// Not before they matter: an enabled callback slows its call even when it does nothing.
void Runtime::enable_synchronizing_calls() {
  for (CUpti_CallbackId id = 0; id < routes_.size(); ++id) {
    if (routes_[id].synchronizes) enable_(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
  }
}

/// cuBLAS looks its function up before every launch. Watching that serves only to pair a lazy load
/// with its module, so it rests while lookups load nothing, until the next library arrives.
void Runtime::pace_function_lookups(CUpti_CallbackId id) {
  constexpr CUpti_CallbackId kLookup = CUPTI_DRIVER_TRACE_CBID_cuKernelGetFunction;
  if (id == kLookup) {
    if (++lookups_since_load_ >= kIdleLookups) enable_(CUPTI_CB_DOMAIN_DRIVER_API, kLookup, false);
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadData ||
             id == CUPTI_DRIVER_TRACE_CBID_cuLibraryLoadFromFile) {
    lookups_since_load_ = 0;
    enable_(CUPTI_CB_DOMAIN_DRIVER_API, kLookup, true);
  }
}

/// A handler that stopped half-way may have let a launch through.
template <typename Body>
void Runtime::contain(Body body) noexcept {
  if (contain_exceptions(body) || tracer_.settings().results_dir.empty()) return;
  contain_exceptions(
      [this] { tracer_.report_unseen("an internal error may have hidden a launch"); });
}

void Runtime::dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const void* data) noexcept {
  const auto* call = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < routes_.size()
                         ? static_cast<const CUpti_CallbackData*>(data)
                         : nullptr;
  const bool is_own_call = inside_runtime;
  const Inside inside;
  contain([&] {
    if (!call) return on_other_domain(domain, id, data);
    if (is_own_call) return;
    if (call->callbackSite == CUPTI_API_ENTER) return on_entry(routes_[id], *call);
    on_return(routes_[id], *call);
    pace_function_lookups(id);
  });
}

void Runtime::on_other_domain(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) {
    tracer_.chooser().set_profiling(id == kProfilerStart);
  }
}

/// The driver holds its lock here, so nothing below may call it.
void Runtime::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    tracer_.on_context_ending(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    tracer_.on_module_unloading(data.context, module->moduleId);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED && tracer_.needs_cubins() && module->pCubin) {
    lookups_since_load_ = 0;
    tracer_.modules().add(data.context, module->moduleId,
                          {reinterpret_cast<const uint8_t*>(module->pCubin), module->cubinSize});
  }
}

void Runtime::on_entry(const Route& route, const CUpti_CallbackData& data) {
  if (!route.on_entry) return;
  ApiCall call{const_cast<void*>(data.functionParams), data.context, route.per_thread_default};
  // A handler that throws half-way still has things to undo.
  contain([&] { route.on_entry(call); });
  *data.correlationData = 0;
  if (!call.on_return) return;
  *data.correlationData = reinterpret_cast<uintptr_t>(new OnReturn(std::move(call.on_return)));
}

void Runtime::on_return(const Route& route, const CUpti_CallbackData& data) {
  const CUresult status = *static_cast<const CUresult*>(data.functionReturnValue);
  if (route.on_entry && *data.correlationData != 0) {
    const std::unique_ptr<OnReturn> on_return(
        reinterpret_cast<OnReturn*>(std::exchange(*data.correlationData, 0)));
    (*on_return)(status);
  }
  if (route.synchronizes || is_device_fault(status)) tracer_.on_synchronized(data.context, status);
}

bool Runtime::wait_for_launches(std::chrono::milliseconds patience) {
  const Inside inside;
  return tracer_.wait_for_launches(patience);
}

void Runtime::shut_down() noexcept {
  const Inside inside;
  contain_exceptions([this] { tracer_.shut_down(); });
}

}  // namespace warplens::runtime
