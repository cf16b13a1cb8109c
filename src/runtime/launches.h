// Handlers for the calls that launch a kernel directly.
#pragma once

#include "runtime/api_call.h"
#include "runtime/tracer.h"

namespace warplens::runtime {

void on_launch_kernel(Tracer& tracer, ApiCall& call);
void on_launch_kernel_ex(Tracer& tracer, ApiCall& call);
void on_launch_cooperative(Tracer& tracer, ApiCall& call);

// These run natively, and say so in their traces.
void on_launch_multi_device(Tracer& tracer, ApiCall& call);
void on_legacy_launch(Tracer& tracer, ApiCall& call);
void on_legacy_launch_grid(Tracer& tracer, ApiCall& call);
void on_legacy_launch_grid_async(Tracer& tracer, ApiCall& call);

}  // namespace warplens::runtime
