#include "runtime/region_control.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include <cstdlib>

#include "runtime/cupti.h"
#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/text.h"
#include "trace/settings_region.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr std::chrono::milliseconds kQuietWait = std::chrono::seconds(20);

RegionControl* the_control = nullptr;
/// Never destroyed: the program can call CUDA from its last destructor.
std::atomic<Regions*> the_regions = nullptr;

/// Flattened and aligned, so that the short path is one run of code in one page.
[[gnu::flatten, gnu::aligned(1024)]] void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain,
                                                               CUpti_CallbackId id,
                                                               const void* data) {
  if (Regions* regions = the_regions.load(std::memory_order_acquire)) {
    regions->on_callback(domain, id, data);
  }
}

void at_exit() {
  if (Regions* regions = the_regions) regions->shut_down();
}

fs::path own_library() {
  Dl_info info{};
  ::dladdr(reinterpret_cast<void*>(&own_library), &info);
  return fs::absolute(info.dli_fname);
}

void explain(const RegionRequest& request, std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  write_all(request.message_fd,
            bytes_of(fmt::format("\nwarplens: in {}: {}\n", request.name, text)));
}

/// A hung kernel can be stopped only with its process, and no `warplens check` is there to do that.
void end_after_hang(const RegionRequest& request, const trace::Settings&) {
  std::string text = "ending the process, since nothing else stops a kernel";
  if (!request.results_dir.empty()) {
    text += fmt::format("; `warplens results {}` shows all that was found", request.results_dir);
  }
  explain(request, text);
  end_process({});
}

}  // namespace

RegionControl& RegionControl::of_this_process(const Platform& platform) {
  static std::once_flag made;
  std::call_once(made, [&] {
    the_control = new RegionControl(platform);
    ::pthread_atfork(nullptr, nullptr, in_forked_child);
  });
  return *the_control;
}

/// The parent's lock may be held, and its threads are gone.
void RegionControl::in_forked_child() {
  const RegionControl& parent = *the_control;
  the_regions = nullptr;
  the_control = new RegionControl(parent.platform_);
  the_control->parent_used_cuda_ = parent.parent_used_cuda_ || parent.started_.has_value();
  the_control->parents_results_dir_ =
      parent.open_ ? parent.open_->request.results_dir : parent.parents_results_dir_;
}

Status RegionControl::prepare() {
  const bool is_initialised = platform_.is_cuda_initialised();  // Not under our lock.
  const std::lock_guard lock(mutex_);
  if (started_) return *started_;
  if (parent_used_cuda_) {
    return Error{"this process was forked from one that had started CUDA, and cannot use it",
                 "start it with multiprocessing's method 'spawn'"};
  }
  const std::string_view other = environment_value(kInjectionVariable);
  if (!other.empty() && !trace::injection_is_for_regions()) {
    return Error{fmt::format("{} is set to {}, so a tool already covers this whole process",
                             kInjectionVariable, other),
                 "to use regions, run it without `warplens check`, `warplens trace` or that tool"};
  }
  if (is_initialised) {
    return Error{"CUDA was initialised before warplens was set up, and now cannot load it",
                 "call warplens.init() before anything uses the GPU, torch.cuda.is_available() "
                 "included: at the top of the script, or of the notebook after a restart"};
  }
  const fs::path library = own_library();
  ::setenv(trace::kRegionsVariable, library.c_str(), 1);
  ::setenv(kInjectionVariable, library.c_str(), 1);
  is_prepared_ = true;
  return {};
}

Status RegionControl::subscribe() {
  WL_ASSIGN(Environment environment, platform_.make_environment({}));
  WL_ASSIGN(const Subscription subscription, Subscription::open(cupti_candidates(), on_callback));
  the_regions = new Regions(std::move(environment),
                            [subscription](CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                           bool on) { subscription.enable(domain, id, on); });
  std::atexit(at_exit);
  the_regions.load()->start();
  return {};
}

bool RegionControl::on_cuda_starting() {
  const std::lock_guard lock(mutex_);
  if (!is_prepared_ && !trace::injection_is_for_regions()) return false;
  if (!open_ && !parents_results_dir_.empty()) {
    if (const auto journal = report::Journal::create(parents_results_dir_); journal.ok()) {
      (*journal)->add(analysis::Unchecked{
          "", "a forked process used CUDA, and a region covers only its own process"});
    }
  }
  if (!is_prepared_) return true;
  started_ = Error{"an internal error stopped warplens from starting"};
  const Status subscribed = subscribe();
  started_ = subscribed.ok() ? subscribed
                             : Error{"warplens could not start: " + subscribed.error().what,
                                     subscribed.error().hint};
  // The driver has read them, and children should not see them.
  ::unsetenv(kInjectionVariable);
  ::unsetenv(trace::kRegionsVariable);
  if (open_ && subscribed.ok()) {
    open_->failure = Error{"an internal error stopped the region from starting"};
    open_->failure = give_runtime(*open_);
  }
  return true;
}

Status RegionControl::give_runtime(Open& open) {
  WL_ASSIGN(Environment environment, platform_.make_environment(open.settings));
  environment.watchdog.explain = std::bind_front(explain, open.request);
  environment.watchdog.end = std::bind_front(end_after_hang, open.request);
  WL_TRY(the_regions.load()->begin(std::move(environment)));
  open.has_runtime = true;
  return {};
}

Status RegionControl::begin(const RegionRequest& request) {
  WL_ASSIGN(trace::Settings settings, trace::region_settings(request.options, request.results_dir));
  // The program may change directory before CUDA starts.
  settings.output_dir = fs::absolute(settings.output_dir);
  WL_TRY(prepare());
  const std::lock_guard lock(mutex_);
  if (open_) {
    return Error{fmt::format("a region is already open, in {}", open_->request.name),
                 "a region covers all threads, so regions can neither nest nor overlap"};
  }
  if (!request.results_dir.empty()) {
    WL_TRY(replace_file_without_flush(fs::path(request.results_dir) / report::kIntactMarker, {}));
  }
  Open open{request, std::move(settings)};
  if (started_) {
    WL_TRY(*started_);
    WL_TRY(give_runtime(open));
  }
  open_ = std::move(open);
  return {};
}

bool RegionControl::wait(std::chrono::milliseconds patience) {
  const std::lock_guard lock(mutex_);
  if (!open_ || !open_->has_runtime || the_regions.load()->wait(patience)) return true;
  const auto before = std::exchange(open_->waited, open_->waited + patience);
  if (before < kQuietWait && open_->waited >= kQuietWait) {
    explain(
        open_->request,
        "still waiting for the region's kernels to end; the option kernel_timeout_s sets a limit");
  }
  return false;
}

Status RegionControl::end() {
  const bool is_initialised = platform_.is_cuda_initialised();
  const std::lock_guard lock(mutex_);
  traces_.clear();
  if (!open_) return Error{"no region is open in this process"};
  const Open open = *std::exchange(open_, std::nullopt);
  if (open.has_runtime) traces_ = the_regions.load()->end();
  if (started_) return started_->ok() ? open.failure : *started_;
  if (!is_initialised) return {};
  return Error{"CUDA started without loading warplens, so no kernel was seen",
               fmt::format("leave {} as it is, and run `warplens doctor`", kInjectionVariable)};
}

}  // namespace warplens::runtime
