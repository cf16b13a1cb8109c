#pragma once

#include <cuda.h>

#include <functional>

namespace warplens::runtime {

/// A driver call that the program is about to make.
struct ApiCall {
  /// CUPTI's structure of the call's arguments. The driver reads them from here, so writing to it
  /// changes the call.
  void* params = nullptr;
  CUcontext context = nullptr;  ///< The current one.
  /// In the `_ptsz` form of a call, stream 0 is the thread's own stream.
  bool per_thread_default = false;
  /// Set by a handler, to be run when the call returns. It keeps alive what the driver was given.
  std::function<void(CUresult)> on_return;

  template <typename Params>
  Params& as() const {
    return *static_cast<Params*>(params);
  }

  /// The program's stream, as our own calls must spell it.
  CUstream explicit_stream(CUstream stream) const {
    return !stream && per_thread_default ? CU_STREAM_PER_THREAD : stream;
  }
};

}  // namespace warplens::runtime
