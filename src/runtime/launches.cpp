#include "runtime/launches.h"

#include <cupti.h>

#include <span>

namespace warplens::runtime {
namespace {

/// One launch, with references into the call's arguments.
struct Launch {
  LaunchConfig config;
  CUstream stream;
  CUfunction& function;
  void**& pointers;
  void**& extra;
};

/// A launch of a selected kernel, from the start of the call to its return.
struct SelectedLaunch {
  LaunchPlan plan;
  std::shared_ptr<LaunchTrace> trace;
  std::shared_ptr<Channel> channel;
  std::unique_ptr<Arguments> arguments;
  std::optional<Channel::Begun> begun;
};

/// A CUkernel runs in its stream's context, which need not be the current one.
CUcontext context_of(const Driver& driver, CUstream stream, CUcontext current) {
  CUcontext context = nullptr;
  return driver.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS ? context : current;
}

/// On failure the launch is left as it was.
Status redirect(Tracer& tracer, Launch& launch, CUstream stream, SelectedLaunch& selected) {
  const Clone& clone = selected.plan.clone();
  WL_ASSIGN(selected.channel, tracer.channel(selected.plan.kernel->context));
  WL_ASSIGN(const Controls controls, selected.channel->lease_controls(1));
  WL_ASSIGN(selected.arguments,
            clone.arguments(launch.pointers, launch.extra, controls.address(0)));
  const bool packed = selected.arguments->came_packed();
  void** const extra = packed ? selected.arguments->packed() : nullptr;
  WL_TRY(clone.copy_constants(stream));
  WL_ASSIGN(selected.begun, selected.channel->begin(stream, controls, {{selected.trace}}));
  launch.function = clone.function();
  launch.pointers = packed ? nullptr : selected.arguments->pointers();
  launch.extra = extra;
  return {};
}

void conclude(Tracer& tracer, const SelectedLaunch& selected, CUresult status) {
  const Kernel& kernel = *selected.plan.kernel;
  if (!selected.begun) {
    if (status != CUDA_SUCCESS) return;
    tracer.finish_as_native(*selected.trace, kernel, selected.plan.native_reason);
    return;
  }
  const RelaxedCapture relaxed(tracer.driver());
  const CurrentContext current(tracer.driver(), kernel.context);
  selected.channel->end(*selected.begun, status == CUDA_SUCCESS);
  if (status != CUDA_SUCCESS && !is_device_fault(status)) {
    tracer.log().warn_once(kernel.demangled +
                           " was not launched: " + tracer.driver().error_name(status));
  }
}

/// Logs the launch. Returns null unless it is to have a trace.
std::shared_ptr<SelectedLaunch> select(Tracer& tracer, const Kernel& kernel, CUfunction handle,
                                       const LaunchConfig& config, CUstream stream, Choice choice) {
  if (choice != Choice::kChosen) {
    tracer.pass_over(kernel, config, stream, choice);
    return nullptr;
  }
  LaunchPlan plan = tracer.plan(kernel, handle, config);
  LaunchCall call{stream};
  auto trace = tracer.start(plan, call, choice);
  if (!trace) return nullptr;
  return std::make_shared<SelectedLaunch>(SelectedLaunch{std::move(plan), std::move(trace)});
}

void report_if_launched(Tracer& tracer, ApiCall& call, const Error& error) {
  call.on_return = [&tracer, error](CUresult status) {
    if (status != CUDA_SUCCESS) return;
    tracer.report_unseen("a kernel ran natively and unlogged: " + error.message());
  };
}

/// `known` is the kernel, if this context has launched it before.
void handle_interesting(Tracer& tracer, ApiCall& call, Launch& launch, const Kernel* known) {
  Choice choice = known ? tracer.choose(*known, launch.config) : Choice::kLeftOut;
  // Most launches of a long job are passed over, so they make no driver call.
  if (known && known->interest == Interest::kTrace &&
      (choice != Choice::kChosen || needs_no_probes(*known, launch.config.dynamic_shared_bytes)) &&
      tracer.settings().kernel_events == trace::KernelEvents::kOff) {
    return tracer.announce(*known, launch.config, launch.stream, choice);
  }
  const CUstream stream = call.explicit_stream(launch.stream);
  const RelaxedCapture relaxed(tracer.driver());
  const CUcontext context = context_of(tracer.driver(), stream, call.context);
  const CurrentContext current(tracer.driver(), context);
  const Result<const Kernel*> kernel = tracer.identify(context, launch.function);
  if (!kernel.ok()) return report_if_launched(tracer, call, kernel.error());

  if (!known) choice = tracer.choose(**kernel, launch.config);
  const auto selected =
      select(tracer, **kernel, launch.function, launch.config, launch.stream, choice);
  if (!selected) return;
  call.on_return = [&tracer, selected](CUresult status) { conclude(tracer, *selected, status); };
  if (!selected->plan.has_probes()) return;
  selected->plan.native_reason = "an internal error stopped its redirection";
  const Status redirected = redirect(tracer, launch, stream, *selected);
  selected->plan.native_reason = redirected.ok() ? "" : redirected.error().message();
}

void handle(Tracer& tracer, ApiCall& call, Launch launch) {
  if (tracer.is_capturing(call.explicit_stream(launch.stream))) return;
  const Kernel* kernel = tracer.catalog().known(call.context, launch.function);
  if (kernel && kernel->interest == Interest::kLogOnly) {
    tracer.announce(*kernel, launch.config, launch.stream, Choice::kLeftOut);
  } else {
    handle_interesting(tracer, call, launch, kernel);
  }
}

struct UntraceableLaunch {
  CUfunction function;
  LaunchConfig config;
  CUstream stream;
};

void run_natively(Tracer& tracer, ApiCall& call, std::span<const UntraceableLaunch> launches,
                  const char* reason) {
  const RelaxedCapture relaxed(tracer.driver());
  std::vector<std::shared_ptr<SelectedLaunch>> all_selected;
  for (const auto& [function, config, stream] : launches) {
    const Result<const Kernel*> kernel =
        tracer.identify(context_of(tracer.driver(), stream, call.context), function);
    if (!kernel.ok()) return report_if_launched(tracer, call, kernel.error());
    if (const auto selected =
            select(tracer, **kernel, function, config, stream, tracer.choose(**kernel, config))) {
      selected->plan.native_reason = reason;
      all_selected.push_back(selected);
    }
  }
  call.on_return = [&tracer, all_selected](CUresult status) {
    for (const auto& selected : all_selected) conclude(tracer, *selected, status);
  };
}

void run_legacy(Tracer& tracer, ApiCall& call, CUfunction function, int width, int height,
                CUstream stream) {
  const LaunchConfig config{
      .grid = {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1},
      .block = tracer.catalog().hints(function).legacy_block};
  if (tracer.catalog().checks_only_shared_memory()) {
    tracer.report_unseen("cuLaunch and cuLaunchGrid do not tell a launch's shared memory");
  }
  run_natively(tracer, call, std::array{UntraceableLaunch{function, config, stream}},
               "it was launched through cuLaunch or cuLaunchGrid, which take no argument list");
}

}  // namespace

void on_launch_kernel(Tracer& tracer, ApiCall& call) {
  auto& params = call.as<cuLaunchKernel_params>();
  handle(tracer, call,
         {config_of(params), params.hStream, params.f, params.kernelParams, params.extra});
}

void on_launch_kernel_ex(Tracer& tracer, ApiCall& call) {
  auto& params = call.as<cuLaunchKernelEx_params>();
  if (!params.config || (!params.config->attrs && params.config->numAttrs > 0)) return;
  LaunchConfig config = config_of(*params.config);
  for (const CUlaunchAttribute& attribute :
       std::span(params.config->attrs, params.config->numAttrs)) {
    apply_attribute(attribute.id, attribute.value, config);
  }
  handle(tracer, call,
         {config, params.config->hStream, params.f, params.kernelParams, params.extra});
}

void on_launch_cooperative(Tracer& tracer, ApiCall& call) {
  auto& params = call.as<cuLaunchCooperativeKernel_params>();
  LaunchConfig config = config_of(params);
  config.cooperative = true;
  void** no_extra = nullptr;
  handle(tracer, call, {config, params.hStream, params.f, params.kernelParams, no_extra});
}

void on_launch_multi_device(Tracer& tracer, ApiCall& call) {
  const auto& params = call.as<cuLaunchCooperativeKernelMultiDevice_params>();
  if (!params.launchParamsList) return;
  std::vector<UntraceableLaunch> launches;
  for (const CUDA_LAUNCH_PARAMS& launch : std::span(params.launchParamsList, params.numDevices)) {
    launches.push_back({launch.function, config_of(launch), launch.hStream});
  }
  run_natively(tracer, call, launches, "it was launched on several devices at once");
}

void on_legacy_launch(Tracer& tracer, ApiCall& call) {
  run_legacy(tracer, call, call.as<cuLaunch_params>().f, 1, 1, nullptr);
}

void on_legacy_launch_grid(Tracer& tracer, ApiCall& call) {
  const auto& params = call.as<cuLaunchGrid_params>();
  run_legacy(tracer, call, params.f, params.grid_width, params.grid_height, nullptr);
}

void on_legacy_launch_grid_async(Tracer& tracer, ApiCall& call) {
  const auto& params = call.as<cuLaunchGridAsync_params>();
  run_legacy(tracer, call, params.f, params.grid_width, params.grid_height, params.hStream);
}

}  // namespace warplens::runtime
