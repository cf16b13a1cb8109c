// All that runs for most launches of an unselected kernel, and for those that sampling passes over.
//
// The program's work between two launches evicts our code and data, so the cost is the number of
// cache lines and pages touched. Hence this is inlined into the callback, calls nothing, and uses
// neither locks nor thread-local storage. It declines whatever is unusual, before changing
// anything. It need not tell our own driver calls from the program's, because we launch no kernel
// directly.
#pragma once

#include <cupti.h>

#include <span>

#include "runtime/tracer.h"

namespace warplens::runtime {

/// True if the callback needs nothing more.
inline bool try_short_path(Tracer& tracer, CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const bool is_extended = id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
                           id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz;
  if (!is_extended && id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel &&
      id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz) {
    return false;
  }
  if (call.callbackSite == CUPTI_API_EXIT) {
    return *call.correlationData == 0 &&
           *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
  }
  *call.correlationData = 0;
  const auto announce = [&](CUfunction handle, const auto& shape,
                            std::span<const CUlaunchAttribute> attributes) {
    const auto [kernel, is_log_only] = tracer.catalog().recent().find(call.context, handle);
    // No attribute shows in a log line.
    if (is_log_only) {
      return tracer.try_announce(*kernel, config_of(shape), shape.hStream, Choice::kLeftOut);
    }
    if (!kernel) return false;
    LaunchConfig config = config_of(shape);
    for (const auto& attribute : attributes) apply_attribute(attribute.id, attribute.value, config);
    return tracer.try_pass(*kernel, config, shape.hStream);
  };
  if (!is_extended) {
    const auto& params = *static_cast<const cuLaunchKernel_params*>(call.functionParams);
    return announce(params.f, params, {});
  }
  const auto& params = *static_cast<const cuLaunchKernelEx_params*>(call.functionParams);
  return params.config && (params.config->attrs || params.config->numAttrs == 0) &&
         announce(params.f, *params.config, {params.config->attrs, params.config->numAttrs});
}

}  // namespace warplens::runtime
