#pragma once

#include "host/doctor/gpu_probes.h"
#include "host/doctor/report.h"

namespace warplens::doctor {

/// Judges what the driver and CUPTI answered. `cupti` is null if there is no sound copy to ask.
void check_gpu(const Driver& driver, const CuptiProbe* cupti, Report& report);

}  // namespace warplens::doctor
