#include "runtime/driver.h"

#include <dlfcn.h>

#include <string>

namespace warplens::runtime {
namespace {

template <typename Function>
Status bind(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, symbol));
  if (function) return {};
  return Error{std::string("the CUDA driver has no ") + symbol,
               "install driver 550 (CUDA 12.4) or later"};
}

}  // namespace

std::string Driver::error_name(CUresult status) const {
  const char* name = nullptr;
  if (cuGetErrorName(status, &name) == CUDA_SUCCESS) return name;
  return "CUDA error " + std::to_string(status);
}

Status Driver::check(CUresult status, const char* call) const {
  if (status == CUDA_SUCCESS) return {};
  return Error{std::string(call) + " gave " + error_name(status)};
}

Result<Driver> load_driver() {
  void* library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!library) return Error{::dlerror(), "install the NVIDIA driver"};
  Driver driver;
#define WARPLENS_QUOTE(symbol) #symbol
#define WARPLENS_BIND(function) WL_TRY(bind(library, WARPLENS_QUOTE(function), driver.function));
  WARPLENS_DRIVER_FUNCTIONS(WARPLENS_BIND)
  return driver;
}

bool is_device_fault(CUresult status) {
  switch (status) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK: return true;
    default: return false;
  }
}

CurrentContext::CurrentContext(const Driver& driver, CUcontext context) : driver_(driver) {
  CUcontext current = nullptr;
  driver.cuCtxGetCurrent(&current);
  pushed_ = current != context && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

CurrentContext::~CurrentContext() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent(&popped);
}

}  // namespace warplens::runtime
