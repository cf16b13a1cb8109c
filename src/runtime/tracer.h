// What launches and graphs have in common: deciding how a kernel will run, logging it, and giving
// it a trace and a channel.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>

#include "runtime/delay_records.h"
#include "runtime/holdings.h"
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

/// Which of the process's launches a runtime serves.
enum class Scope : uint8_t { kProcess, kRegion, kBetweenRegions };

/// What the runtime takes from its surroundings.
struct Environment {
  Driver driver;
  std::shared_ptr<const Rewriter> rewriter;
  trace::Settings settings;
  ExitPatience exit_patience;
  MakeDetector make_detector = make_race_detector;
  WatchdogOptions watchdog;
  std::unique_ptr<CheckOutput> check;  ///< Runtime::create opens it, under `warplens check`.
  Scope scope = Scope::kProcess;
  std::shared_ptr<Holdings> holdings;  ///< Null unless several runtimes share them.
};

class Tracer {
 public:
  /// `on_new_channel` runs before anything is traced.
  Tracer(Environment environment, std::unique_ptr<OutputFolder> folder, std::unique_ptr<Log> log,
         std::function<void()> on_new_channel);
  ~Tracer();

  const Driver& driver() const { return holdings_->driver(); }
  const trace::Settings& settings() const { return environment_.settings; }
  LaunchChooser& chooser() { return chooser_; }
  Log& log() { return *log_; }
  ModuleRegistry& modules() { return holdings_->modules(); }
  KernelCatalog& catalog() { return catalog_; }
  /// Null unless the settings ask for one.
  Watchdog* watchdog() { return watchdog_.get(); }

  OutputFolder& folder() { return *folder_; }
  bool takes_turns() const { return environment_.scope != Scope::kProcess; }

  /// Carries on from the tracer that has served the process until now.
  void take_over_from(Tracer& other);
  /// The part of that which launches need, for while the other still waits for its own.
  void learn_from(Tracer& other);

  /// Traces and graphs can outlast a region, so they hold the owner of its tracer.
  void set_owner(std::weak_ptr<const void> owner) { owner_ = std::move(owner); }
  std::shared_ptr<const void> owner() const { return owner_.lock(); }

  /// False if the launches now in flight outlast `patience`.
  bool wait_for_launches(std::chrono::milliseconds patience);

  /// Ends a region. Only its graphs still come here afterwards, and nothing of them is traced.
  void retire();
  bool is_retired() const { return is_retired_; }

  /// False when the settings ask for nothing but log lines.
  bool needs_cubins() const;

  Result<const Kernel*> identify(CUcontext context, CUfunction handle);
  LaunchPlan plan(const Kernel& kernel, CUfunction handle, const LaunchConfig& config);

  /// Whether this launch is to be traced. Ask once for each.
  Choice choose(const Kernel& kernel, const LaunchConfig& config);

  /// Only queues the launch's log line. One that is chosen must need no probes.
  void announce(const Kernel& kernel, const LaunchConfig& config, CUstream stream, Choice choice);
  /// The same, if that needs neither the driver nor a lock.
  bool try_announce(const Kernel& kernel, const LaunchConfig& config, CUstream stream,
                    Choice choice) {
    return !may_be_capturing_.load(std::memory_order_relaxed) &&
           log_->try_launch(
               {.kernel = &kernel, .config = config, .stream = stream, .choice = choice});
  }
  /// Likewise for a launch of a selected kernel that has not been through choose().
  bool try_pass(const Kernel& kernel, const LaunchConfig& config, CUstream stream) {
    const std::optional<Choice> choice = chooser_.foresee_unprobed(kernel, config);
    return choice && announced_[static_cast<size_t>(*choice)].load(std::memory_order_relaxed) &&
           try_announce(kernel, config, stream, *choice);
  }

  /// Logs a launch that is not traced, with all that its event needs.
  void pass_over(const Kernel& kernel, const LaunchConfig& config, CUstream stream, Choice choice);

  /// Logs the launch, and starts its trace if it is chosen. That leaves no file until it gets a
  /// record or is finished.
  std::shared_ptr<LaunchTrace> start(const LaunchPlan& plan, LaunchCall& call, Choice choice);
  void finish_as_native(LaunchTrace& trace, const Kernel& kernel, const std::string& reason);

  /// Warns once that kernels ran unseen, which `warplens check` must not take for clean.
  void report_unseen(const std::string& what);

  Result<std::shared_ptr<Channel>> channel(CUcontext context);

  /// Whether work for this stream is being captured, or would be refused because of a capture.
  bool is_capturing(CUstream stream) const;
  void note_capture(CUstream stream);
  void note_end_of_capture(CUstream stream);

  /// Another process or GPU may write this one's device memory from now on.
  void note_shared_memory();

  /// The program has waited for the GPU, or asked about it, and got `status`.
  void on_synchronized(CUcontext context, CUresult status);

  void on_module_unloading(CUcontext context, uint32_t id);
  void on_context_ending(CUcontext context);

  /// Lets its kernels finish, as at exit. A device reset does not name its context.
  void before_context_ends(std::optional<CUcontext> context);

  /// Finishes every trace. Later launches run natively.
  void shut_down();

 private:
  const CallStack& stack_of(LaunchCall& call) const;
  trace::LaunchInfo describe(const Kernel& kernel, const LaunchConfig& config) const;
  void count_first_unprobed(Choice choice);
  void dump_cubin(LaunchPlan& plan);
  Status check_traceable(const LaunchPlan& plan, CUfunction handle);
  void report_on(const LaunchPlan& plan);
  void conclude_log();

  const Environment environment_;
  const std::unique_ptr<OutputFolder> folder_;
  alignas(16) const std::unique_ptr<Log> log_;
  std::atomic<bool> may_be_capturing_ = false;  ///< In log_'s cache line: each launch reads both.
  TraceOutput output_;
  const std::shared_ptr<Holdings> holdings_;
  KernelCatalog catalog_;
  CloneStore& clones_;
  DelayRecords delays_;

  LaunchChooser chooser_;
  /// For each Choice, whether a launch was only logged, with no need of an event.
  std::array<std::atomic<bool>, 3> announced_{};
  std::mutex captures_mutex_;
  std::multiset<CUstream> captures_;
  const std::function<void()> on_new_channel_;
  std::atomic<bool> shares_memory_ = false;
  std::atomic<bool> is_retired_ = false;
  std::weak_ptr<const void> owner_;
  std::unique_ptr<Watchdog> watchdog_;
};

}  // namespace warplens::runtime
