// All that the runtime asks of the CUDA driver. Tests fill the table with a fake.
#pragma once

#include <cuda.h>

#include "support/result.h"

// cuda.h turns some of these names into their versioned forms, in members and symbols alike.
#define WARPLENS_DRIVER_FUNCTIONS(X)             \
  X(cuGetErrorName)                              \
  X(cuCtxGetCurrent)                             \
  X(cuCtxPushCurrent)                            \
  X(cuCtxPopCurrent)                             \
  X(cuCtxGetDevice)                              \
  X(cuDeviceGetAttribute)                        \
  X(cuThreadExchangeStreamCaptureMode)           \
  X(cuKernelGetFunction)                         \
  X(cuLibraryGetModule)                          \
  X(cuFuncLoad)                                  \
  X(cuFuncGetName)                               \
  X(cuFuncGetModule)                             \
  X(cuFuncGetParamInfo)                          \
  X(cuFuncGetAttribute)                          \
  X(cuFuncSetAttribute)                          \
  X(cuFuncSetCacheConfig)                        \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuModuleLoadData)                            \
  X(cuModuleUnload)                              \
  X(cuModuleGetFunction)                         \
  X(cuModuleGetFunctionCount)                    \
  X(cuModuleGetGlobal)                           \
  X(cuPointerGetAttributes)                      \
  X(cuMemAlloc)                                  \
  X(cuMemHostAlloc)                              \
  X(cuMemHostGetDevicePointer)                   \
  X(cuMemcpyHtoDAsync)                           \
  X(cuMemcpyDtoHAsync)                           \
  X(cuMemcpyDtoDAsync)                           \
  X(cuStreamCreate)                              \
  X(cuStreamGetCtx)                              \
  X(cuStreamIsCapturing)                         \
  X(cuStreamQuery)                               \
  X(cuStreamSynchronize)                         \
  X(cuStreamWaitEvent)                           \
  X(cuStreamWriteValue32)                        \
  X(cuEventCreate)                               \
  X(cuEventRecord)                               \
  X(cuEventDestroy)                              \
  X(cuGraphInstantiateWithFlags)                 \
  X(cuGraphExecDestroy)                          \
  X(cuGraphGetNodes)                             \
  X(cuGraphNodeGetType)                          \
  X(cuGraphNodeGetDependencies)                  \
  X(cuGraphChildGraphNodeGetGraph)               \
  X(cuGraphKernelNodeGetParams)                  \
  X(cuGraphKernelNodeSetParams)                  \
  X(cuGraphKernelNodeGetAttribute)               \
  X(cuGraphMemcpyNodeGetParams)                  \
  X(cuGraphMemsetNodeGetParams)

/// Calls the driver and gives a Status that names the call.
#define WL_CUDA(driver, function, ...) (driver).check((driver).function(__VA_ARGS__), #function)

namespace warplens::runtime {

struct Driver {
#define WARPLENS_DECLARE(function) decltype(&::function) function = nullptr;
  WARPLENS_DRIVER_FUNCTIONS(WARPLENS_DECLARE)
#undef WARPLENS_DECLARE

  std::string error_name(CUresult status) const;
  Status check(CUresult status, const char* call) const;
};

/// Binds to the driver that has loaded us.
Result<Driver> load_driver();

/// Whether this error has killed its context, with every kernel in it.
bool is_device_fault(CUresult status);

/// Keeps our calls from invalidating a stream capture that the program has open.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange(); }

 private:
  void exchange() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Makes a context current, if it is not already.
class CurrentContext {
 public:
  CurrentContext(const Driver& driver, CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

}  // namespace warplens::runtime
