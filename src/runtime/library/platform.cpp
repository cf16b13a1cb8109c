#include "runtime/library/platform.h"

#include <dlfcn.h>

namespace warplens::runtime {
namespace {

/// Neither loads the driver nor initialises it.
bool is_cuda_initialised() {
  void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!driver) return false;
  const auto count_devices =
      reinterpret_cast<decltype(&cuDeviceGetCount)>(::dlsym(driver, "cuDeviceGetCount"));
  int devices = 0;
  const bool answers = count_devices && count_devices(&devices) == CUDA_SUCCESS;
  ::dlclose(driver);
  return answers;
}

Result<Environment> make_environment(trace::Settings settings) {
  WL_ASSIGN(const Driver driver, load_driver());
  return Environment{driver, make_rewriter(settings), std::move(settings)};
}

}  // namespace

const Platform& platform() {
  static constexpr Platform kReal{is_cuda_initialised, make_environment};
  return kReal;
}

}  // namespace warplens::runtime
