// What launches and graphs have in common: deciding how a kernel will run, logging it, and giving
// it a trace and a channel.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/channel.h"
#include "runtime/clone_store.h"
#include "runtime/delay_records.h"
#include "runtime/launch_chooser.h"
#include "runtime/output_folder.h"
#include "runtime/watchdog.h"

namespace warplens::runtime {

/// How one launch, or every replay of one graph node, will run.
struct LaunchPlan {
  const Kernel* kernel = nullptr;
  LaunchConfig config;
  std::shared_ptr<const Preparation> preparation;  ///< Null when the kernel is only logged.
  trace::LaunchInfo info;                          ///< All but the launch id.
  std::string native_reason;                       ///< Why a selected kernel runs without probes.

  bool is_clean_as_it_is() const { return needs_no_probes(*kernel, config.dynamic_shared_bytes); }
  bool is_selected() const { return kernel->interest == Interest::kTrace && !is_clean_as_it_is(); }
  bool has_probes() const { return is_selected() && native_reason.empty(); }
  const Clone& clone() const { return *preparation->clone; }
};

/// The program's call, which for a graph makes many launches.
struct LaunchCall {
  CUstream stream = nullptr;
  bool is_graph = false;
  std::optional<CallStack> stack;  ///< Taken when a launch first needs it.
  std::optional<StackIndex> kept_stack;
};

/// What the runtime takes from its surroundings.
struct Environment {
  Driver driver;
  std::unique_ptr<Rewriter> rewriter;
  trace::Settings settings;
  ExitPatience exit_patience;
  MakeDetector make_detector = make_race_detector;
  WatchdogOptions watchdog;
  std::unique_ptr<CheckOutput> check;  ///< Runtime::create opens it, under `warplens check`.
};

class Tracer {
 public:
  /// `on_first_channel` runs before anything is traced.
  Tracer(Environment environment, std::unique_ptr<OutputFolder> folder, std::unique_ptr<Log> log,
         std::function<void()> on_first_channel);
  ~Tracer();

  const Driver& driver() const { return environment_.driver; }
  const trace::Settings& settings() const { return environment_.settings; }
  LaunchChooser& chooser() { return chooser_; }
  Log& log() { return *log_; }
  ModuleRegistry& modules() { return modules_; }
  KernelCatalog& catalog() { return catalog_; }
  /// Null unless the settings ask for one.
  Watchdog* watchdog() { return watchdog_.get(); }

  /// False when the settings ask for nothing but log lines.
  bool needs_cubins() const;

  Result<const Kernel*> identify(CUcontext context, CUfunction handle);
  LaunchPlan plan(const Kernel& kernel, CUfunction handle, const LaunchConfig& config);

  /// Whether this launch is to be traced. Ask once for each.
  bool choose(const Kernel& kernel);

  /// Only queues the launch's log line. One that is `chosen` must need no probes.
  void announce(const Kernel& kernel, const LaunchConfig& config, CUstream stream, bool chosen);
  /// The same, if that needs neither the driver nor a lock.
  bool try_announce(const Kernel& kernel, const LaunchConfig& config, CUstream stream,
                    bool chosen) {
    return !has_captured_.load(std::memory_order_relaxed) &&
           log_->try_launch(
               {.kernel = &kernel, .config = config, .stream = stream, .traced = chosen});
  }

  /// Logs a launch that is not traced, with all that its event needs.
  void pass_over(const Kernel& kernel, const LaunchConfig& config, CUstream stream);

  /// Logs the launch, and starts its trace if it is `chosen`. That leaves no file until it gets a
  /// record or is finished.
  std::shared_ptr<LaunchTrace> start(const LaunchPlan& plan, LaunchCall& call, bool chosen);
  void finish_as_native(LaunchTrace& trace, const Kernel& kernel, const std::string& reason);

  /// Warns once that kernels ran unseen, which `warplens check` must not take for clean.
  void report_unseen(const std::string& what);

  Result<std::shared_ptr<Channel>> channel(CUcontext context);

  /// Whether work for this stream is being captured, or would be refused because of a capture.
  bool is_capturing(CUstream stream) const;
  void note_capture() { has_captured_ = true; }

  /// The program has waited for the GPU, or asked about it, and got `status`.
  void on_synchronized(CUcontext context, CUresult status);

  void on_module_unloading(CUcontext context, uint32_t id);
  void on_context_ending(CUcontext context);

  /// Finishes every trace. Later launches run natively.
  /// Lets its kernels finish, as at exit. A device reset does not name its context.
  void before_context_ends(std::optional<CUcontext> context);

  void shut_down();

 private:
  const CallStack& stack_of(LaunchCall& call) const;
  trace::LaunchInfo describe(const Kernel& kernel, const LaunchConfig& config) const;
  void count_first_unprobed(bool chosen);
  void dump_cubin(LaunchPlan& plan);
  Status check_traceable(const LaunchPlan& plan, CUfunction handle);
  void report_on(const LaunchPlan& plan);
  std::vector<std::shared_ptr<Channel>> busy_channels();
  void wait_before_loading(CUcontext context, const std::string& kernel);

  const Environment environment_;
  const std::unique_ptr<OutputFolder> folder_;
  alignas(16) const std::unique_ptr<Log> log_;
  std::atomic<bool> has_captured_ = false;  ///< In log_'s cache line: each launch reads both.
  TraceOutput output_;
  ModuleRegistry modules_;
  KernelCatalog catalog_;
  CloneStore clones_;
  DelayRecords delays_;

  LaunchChooser chooser_;
  std::array<std::atomic<bool>, 2> counted_unprobed_{};  ///< Skipped, and chosen.
  std::mutex creation_mutex_;  ///< Held across driver calls, unlike channels_mutex_.
  std::function<void()> on_first_channel_;
  bool exiting_ = false;
  std::mutex channels_mutex_;
  std::map<CUcontext, std::shared_ptr<Channel>> channels_;
  std::unique_ptr<Watchdog> watchdog_;
};

}  // namespace warplens::runtime
