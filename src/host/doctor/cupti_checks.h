#pragma once

#include "host/doctor/cupti_copies.h"
#include "host/doctor/report.h"

namespace warplens::doctor {

/// Lists the copies, and judges their files. `used` is one of them, or null if none loads.
void check_cupti(const Survey& survey, const Copy* used, const Needs& needs, Report& report);

}  // namespace warplens::doctor
