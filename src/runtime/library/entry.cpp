// The one symbol that libwarplens.so exports. The driver calls it from cuInit.
#include <atomic>

#include "runtime/injection.h"
#include "support/cuda_tools.h"

namespace warplens::runtime {
namespace {

Status start() {
  Environment environment;
  WL_ASSIGN(environment.settings, trace::settings_from_environment());
  WL_ASSIGN(environment.driver, load_driver());
  environment.rewriter = make_rewriter(environment.settings);
  return inject(std::move(environment), cupti_candidates());
}

}  // namespace
}  // namespace warplens::runtime

/// Always reports success, since a failure here would fail the program's cuInit.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace warplens::runtime;
  static std::atomic_flag called;  // The driver calls again when a debugger attaches.
  if (called.test_and_set()) return 1;
  contain_exceptions([] {
    const warplens::Status started = start();
    if (!started.ok()) print_message("nothing will be traced: ", started.error().message());
  });
  return 1;
}
