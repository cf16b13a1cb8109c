#include "runtime/tracer.h"

#include <fmt/format.h>

#include <algorithm>

#include "sass/arch.h"

namespace warplens::runtime {
namespace {

constexpr uint64_t kMostCtas = uint64_t{1} << 32;

Dim3 required_cluster(const Driver& driver, CUfunction function) {
  constexpr std::array kAxes{CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                             CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                             CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
  Dim3 cluster{};
  for (size_t axis = 0; axis < kAxes.size(); ++axis) {
    int size = 0;
    driver.cuFuncGetAttribute(&size, kAxes[axis], function);
    if (size <= 0) return {};
    cluster[axis] = size;
  }
  return cluster;
}

}  // namespace

Tracer::Tracer(Environment environment, std::unique_ptr<OutputFolder> folder,
               std::unique_ptr<Log> log, std::function<void()> on_new_channel)
    : environment_(std::move(environment)),
      folder_(std::move(folder)),
      log_(std::move(log)),
      output_{*log_, settings().writer, Spool(folder_->path()), settings().histogram,
              environment_.check.get()},
      holdings_(environment_.holdings
                    ? environment_.holdings
                    : std::make_shared<Holdings>(environment_.driver, environment_.rewriter)),
      catalog_(driver(), settings(), modules()),
      clones_(holdings_->clones_made_by(environment_.rewriter, settings().modes)),
      delays_(settings(), *log_),
      chooser_(settings().launches),
      on_new_channel_(std::move(on_new_channel)) {
  if (settings().hangs.deadlock_detection) {
    output_.watch = {environment_.make_detector, settings().modes, settings().follows_waits()};
  }
  if (Watchdog::is_needed(settings())) {
    watchdog_ =
        std::make_unique<Watchdog>(environment_.watchdog, settings(), driver(), output_,
                                   std::bind_front(&Holdings::busy_channels, holdings_.get()));
  }
  if (!takes_turns()) holdings_->serve(*log_, watchdog());
}

Tracer::~Tracer() {
  if (watchdog_) watchdog_->stop();
  log_->stop();  // Queued lines point into the catalog.
}

void Tracer::take_over_from(Tracer& other) {
  learn_from(other);
  holdings_->serve(*log_, watchdog());
  folder_->count_on_from(*other.folder_);
  log_->note_unprobed_of(*other.log_);
}

void Tracer::learn_from(Tracer& other) {
  catalog_.forget_handles();  // It has not heard of what was unloaded meanwhile.
  catalog_.copy_hints_from(other.catalog_);
  if (other.may_be_capturing_) may_be_capturing_ = true;
  if (other.shares_memory_) note_shared_memory();
}

void Tracer::note_shared_memory() {
  shares_memory_ = true;
  if (watchdog_) watchdog_->note_shared_memory();
}

bool Tracer::wait_for_launches(std::chrono::milliseconds patience) {
  return std::ranges::all_of(holdings_->busy_channels(), [&](const auto& channel) {
    return channel->wait_for_launches(patience);
  });
}

void Tracer::retire() {
  is_retired_ = true;
  conclude_log();
  if (watchdog_) watchdog_->stop();
  if (environment_.check) environment_.check->journal->unlock();
}

bool Tracer::needs_cubins() const {
  return takes_turns() || settings().rewrites_kernels() ||
         settings().kernel_events != trace::KernelEvents::kOff || settings().dump_cubin;
}

Result<const Kernel*> Tracer::identify(CUcontext context, CUfunction handle) {
  if (const Kernel* known = catalog_.known(context, handle)) return known;
  const RelaxedCapture relaxed(driver());
  const CurrentContext current(driver(), context);
  WL_ASSIGN(const Kernel* kernel, catalog_.resolve(context, handle));
  if (settings().rewrites_kernels()) {
    contain_exceptions([&] { clones_.prepare_neighbours(*kernel, catalog_); });
  }
  return kernel;
}

LaunchPlan Tracer::plan(const Kernel& kernel, CUfunction handle, const LaunchConfig& config) {
  LaunchPlan plan{.kernel = &kernel, .config = config};
  if (kernel.interest == Interest::kLogOnly || plan.is_clean_as_it_is()) return plan;
  const CurrentContext current(driver(), kernel.context);
  plan.preparation = clones_.prepare(kernel);
  if (plan.is_selected()) {
    plan.info = describe(kernel, config);
    const Status traceable = check_traceable(plan, handle);
    if (!traceable.ok()) plan.native_reason = traceable.error().message();
  }
  dump_cubin(plan);
  report_on(plan);
  return plan;
}

trace::LaunchInfo Tracer::describe(const Kernel& kernel, const LaunchConfig& config) const {
  trace::LaunchInfo info{.unmangled_name = kernel.demangled,
                         .ctx = reinterpret_cast<uintptr_t>(kernel.context),
                         .func_addr = reinterpret_cast<uintptr_t>(kernel.function),
                         .grid = config.grid,
                         .block = config.block,
                         .nregs = kernel.registers,
                         .shmem_static = kernel.static_shared_bytes,
                         .shmem_dynamic = config.dynamic_shared_bytes};
  if (config.cluster[0] != 0) {
    info.cluster = config.cluster;
    info.cluster_source = "launch_attribute";
  } else if (const Dim3 required = required_cluster(driver(), kernel.function); required[0] != 0) {
    info.cluster = required;
    info.cluster_source = "required_function_attribute";
  }
  return info;
}

Status Tracer::check_traceable(const LaunchPlan& plan, CUfunction handle) {
  if (!plan.preparation->clone) return Error{plan.preparation->failure};
  if (plan.config.ctas() > kMostCtas) return Error{"its grid has more than 2^32 blocks"};
  // A setting on the function beats one on the CUkernel.
  std::optional<CUfunc_cache> cache_config = catalog_.hints(plan.kernel->function).cache_config;
  if (!cache_config) cache_config = catalog_.hints(handle).cache_config;
  return plan.clone().stand_in_for(plan.kernel->function, cache_config, plan.config);
}

void Tracer::dump_cubin(LaunchPlan& plan) {
  const Preparation& preparation = *plan.preparation;
  if (!settings().dump_cubin || !plan.kernel->matches_filter || !preparation.image) return;
  const Result<std::string> path = folder_->dump_cubin(
      preparation.checksum.value_or(0), plan.kernel->mangled, preparation.image->cubin());
  if (path.ok()) {
    plan.info.cubin_path = *path;
  } else {
    log_->warn_once(path.error().message());
  }
}

void Tracer::report_on(const LaunchPlan& plan) {
  const Preparation& preparation = *plan.preparation;
  if (const Status ready = environment_.rewriter->ready(); !ready.ok()) {
    log_->warn_once("no kernel can be traced: " + ready.error().message());
  } else if (!plan.is_selected() && !preparation.checksum) {
    log_->warn_once(plan.kernel->demangled + " has no checksum: " + preparation.failure);
  }
  if (!plan.has_probes()) return;
  for (const std::string& note : preparation.sites->kernel->notes) {
    log_->warn_once(note, fmt::format("{}: {}", plan.kernel->demangled, note));
  }
  if (const std::string& why = plan.clone().why_whole(); !why.empty()) {
    log_->note_once(
        fmt::format("{} is loaded with its whole module, because {}", plan.kernel->demangled, why));
  }
  const Result<sass::Arch> arch = sass::find_arch(preparation.sites->kernel->sm_family);
  if (arch.ok() && !arch->verified_on_hardware) {
    log_->warn_once(fmt::format(
        "probes for sm_{} are checked against nvdisasm but unverified on hardware", arch->sm));
  }
}

Choice Tracer::choose(const Kernel& kernel, const LaunchConfig& config) {
  return kernel.interest == Interest::kTrace ? chooser_.choose(kernel, config) : Choice::kLeftOut;
}

void Tracer::announce(const Kernel& kernel, const LaunchConfig& config, CUstream stream,
                      Choice choice) {
  log_->launch({.kernel = &kernel, .config = config, .stream = stream, .choice = choice});
  count_first_unprobed(choice);
}

/// The log's thread counts such launches, but the verdict depends on whether there was one at all,
/// and the program may be gone before that thread wakes.
void Tracer::count_first_unprobed(Choice choice) {
  std::atomic<bool>& announced = announced_[static_cast<size_t>(choice)];
  if (announced || settings().kernel_events != trace::KernelEvents::kOff) return;
  if (environment_.check) log_->flush();
  announced = true;
}

void Tracer::report_unseen(const std::string& what) {
  log_->note_native_launch();
  if (environment_.scope == Scope::kBetweenRegions || is_retired_) return;
  log_->warn_once(what);
  if (environment_.check) environment_.check->journal->add(analysis::Unchecked{"", what});
}

void Tracer::pass_over(const Kernel& kernel, const LaunchConfig& config, CUstream stream,
                       Choice choice) {
  LaunchPlan plan{.kernel = &kernel, .config = config};
  if (kernel.interest == Interest::kChecksum) {
    plan = this->plan(kernel, kernel.function, config);
  } else if (settings().kernel_events != trace::KernelEvents::kOff) {
    const CurrentContext current(driver(), kernel.context);
    plan.preparation = clones_.prepare(kernel);
  }
  LaunchCall call{stream};
  start(plan, call, choice);
}

const CallStack& Tracer::stack_of(LaunchCall& call) const {
  if (!call.stack) call.stack = take_call_stack(settings().cpu_callstack);
  return *call.stack;
}

std::shared_ptr<LaunchTrace> Tracer::start(const LaunchPlan& plan, LaunchCall& call,
                                           Choice choice) {
  const trace::KernelEvents events = settings().kernel_events;
  if (!call.kept_stack &&
      (events == trace::KernelEvents::kDedup || events == trace::KernelEvents::kFull)) {
    call.kept_stack = log_->keep(stack_of(call));
  }
  const uint64_t id =
      log_->launch({plan.kernel, plan.config, call.stream,
                    plan.preparation ? plan.preparation->checksum : std::nullopt, call.is_graph,
                    choice, call.kept_stack.value_or(StackIndex::kNone)});
  if (choice != Choice::kChosen || plan.is_clean_as_it_is()) {
    count_first_unprobed(choice);
    return nullptr;
  }

  const auto& sites = plan.preparation->sites;
  if (plan.has_probes()) delays_.before_launch(*sites, plan.info);
  trace::LaunchInfo info = plan.info;
  info.grid_launch_id = id;
  info.cpu_callstack = stack_of(call).frames;
  info.cpu_callstack_source = stack_of(call).source;
  std::filesystem::path path;
  if (settings().writes_traces()) {
    path = folder_->next_trace(sites->kernel->checksum, plan.kernel->mangled,
                               settings().writer.format);
  }
  return {new LaunchTrace(output_, std::move(path), sites, std::move(info)),
          [kept = owner()](const LaunchTrace* trace) { delete trace; }};
}

void Tracer::finish_as_native(LaunchTrace& trace, const Kernel& kernel, const std::string& reason) {
  if (environment_.rewriter->ready().ok()) {  // Otherwise one message has covered all kernels.
    log_->warn_once(fmt::format("{} runs natively: {}", kernel.demangled, reason));
  }
  log_->note_native_launch();
  delays_.note_native(kernel.mangled);
  trace.finish({trace::Outcome::State::kNative, reason});
}

Result<std::shared_ptr<Channel>> Tracer::channel(CUcontext context) {
  return holdings_->channel(context, settings(), watchdog_ || takes_turns(), on_new_channel_);
}

void Tracer::note_capture(CUstream stream) {
  const std::lock_guard lock(captures_mutex_);
  captures_.insert(stream);
  may_be_capturing_ = true;
}

/// Any doubt leaves the question to the driver, at each launch.
void Tracer::note_end_of_capture(CUstream stream) {
  if (takes_turns()) return;  // Another tracer may have seen a capture begin.
  const std::lock_guard lock(captures_mutex_);
  if (const auto found = captures_.find(stream); found != captures_.end()) captures_.erase(found);
  may_be_capturing_ = !captures_.empty();
}

bool Tracer::is_capturing(CUstream stream) const {
  if (!may_be_capturing_.load(std::memory_order_relaxed)) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Tracer::on_synchronized(CUcontext context, CUresult status) {
  if (status == CUDA_ERROR_NOT_READY) return;
  for (const auto& channel : holdings_->busy_channels()) {
    if (is_device_fault(status) && channel->context() == context) {
      channel->close_after_fault(status);
    } else if (is_device_fault(status)) {
      channel->close_if_faulted();  // A stream or event need not be of the current context.
    }
    channel->wait_until_written();
  }
}

void Tracer::on_module_unloading(CUcontext context, uint32_t id) {
  catalog_.forget_handles();
  chooser_.forget_shapes();
  holdings_->forget_module(context, id);
}

void Tracer::before_context_ends(std::optional<CUcontext> context) {
  for (const auto& channel : holdings_->busy_channels()) {
    if (context && channel->context() != *context) continue;
    channel->wait_while_active(environment_.exit_patience);
  }
}

void Tracer::on_context_ending(CUcontext context) {
  holdings_->forget_context(context);
  catalog_.forget_handles();
  chooser_.forget_shapes();
}

void Tracer::conclude_log() {
  if (const auto reason = chooser_.why_none()) log_->warn_once("no launch was chosen: " + *reason);
  delays_.at_exit();
  log_->stop();
}

void Tracer::shut_down() {
  const Holdings::Channels channels = holdings_->refuse_new_channels();
  conclude_log();
  for (const auto& channel : channels) channel->close_at_exit(environment_.exit_patience);
  if (watchdog_) watchdog_->stop();
}

}  // namespace warplens::runtime
