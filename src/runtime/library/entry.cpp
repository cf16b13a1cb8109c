// What libwarplens.so exports: the entry points of the driver and of NVTX.
#include <atomic>

#include "runtime/injection.h"
#include "runtime/nvtx.h"
#include "runtime/run_check.h"
#include "support/cuda_tools.h"

namespace warplens::runtime {
namespace {

Status start() {
  Environment environment;
  WL_ASSIGN(environment.settings, trace::settings_from_environment());
  WL_TRY(trace::check_format_available(environment.settings.writer.format));
  WL_ASSIGN(environment.driver, load_driver());
  environment.rewriter = make_rewriter(environment.settings);
  return inject(std::move(environment), cupti_candidates());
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
