// What libwarplens.so exports: the entry points of the driver, of NVTX and of the Python package.
#include <atomic>

#include "runtime/injection.h"
#include "runtime/library/platform.h"
#include "runtime/nvtx.h"
#include "runtime/region_control.h"
#include "runtime/run_check.h"
#include "support/cuda_tools.h"

namespace warplens::runtime {
namespace {

RegionControl& regions() { return RegionControl::of_this_process(platform()); }

Status start() {
  WL_ASSIGN(trace::Settings settings, trace::settings_from_environment());
  WL_TRY(trace::check_format_available(settings.writer.format));
  WL_ASSIGN(Environment environment, platform().make_environment(std::move(settings)));
  return inject(std::move(environment), cupti_candidates());
}

/// Null for success. A message lasts until this thread's next call.
template <typename Body>
const char* failure_of(Body body) noexcept {
  thread_local std::string message;
  const bool returned = contain_exceptions([&] {
    const Status status = body();
    message = status.ok() ? "" : status.error().message();
  });
  if (!returned) return "an internal error, which stderr describes";
  return message.empty() ? nullptr : message.c_str();
}

}  // namespace
}  // namespace warplens::runtime

/// The driver calls it from cuInit. Always reports success, since a failure here would fail the
/// program's cuInit.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace warplens::runtime;
  static std::atomic_flag called;  // The driver calls again when a debugger attaches.
  if (called.test_and_set()) return 1;
  const bool returned = contain_exceptions([] {
    if (regions().on_cuda_starting()) return;
    const warplens::Status started = start();
    if (started.ok()) return;
    print_message("nothing will be traced: ", started.error().message());
    report_failed_start(started.error().message());
  });
  if (!returned) contain_exceptions([] { report_failed_start("an internal error"); });
  return 1;
}

extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(  // NOLINT
    warplens::runtime::NvtxExportTable tables) {
  using namespace warplens::runtime;
  bool watching = false;
  contain_exceptions([&] {
    const auto settings = warplens::trace::settings_from_environment();
    watching = settings.ok() && !settings->launches.nvtx_range.empty() &&
               watch_nvtx(tables, settings->launches.nvtx_range);
  });
  return watching ? 1 : 0;
}

// These belong to the Python package of the same version; RegionControl describes them.
#pragma GCC visibility push(default)
extern "C" {

const char* warplens_prepare() {
  using namespace warplens::runtime;
  return failure_of([] { return regions().prepare(); });
}

/// `options` ends with a null.
const char* warplens_begin(const char* const* options, const char* results_dir, const char* name,
                           int message_fd) {
  using namespace warplens::runtime;
  return failure_of([&] {
    RegionRequest request{.results_dir = results_dir, .name = name, .message_fd = message_fd};
    for (; *options; ++options) request.options.emplace_back(*options);
    return regions().begin(request);
  });
}

int warplens_wait(int patience_ms) {
  using namespace warplens::runtime;
  bool is_done = true;
  contain_exceptions([&] { is_done = regions().wait(std::chrono::milliseconds(patience_ms)); });
  return is_done ? 1 : 0;
}

const char* warplens_end() {
  using namespace warplens::runtime;
  return failure_of([] { return regions().end(); });
}

/// Null past the last trace of the region that ended last.
const char* warplens_trace_path(size_t index) {
  const auto& traces = warplens::runtime::regions().traces();
  return index < traces.size() ? traces[index].c_str() : nullptr;
}
}
#pragma GCC visibility pop
