// What warplens needs besides CUPTI and the driver. What only some commands need is a warning.
#pragma once

#include <filesystem>

#include "host/doctor/report.h"

namespace warplens::doctor {

inline constexpr uint32_t kHopper = 90;

void check_library(const std::filesystem::path& library, Report& report);

/// Has it decode an instruction of architecture `sm`.
void check_nvdisasm(uint32_t sm, Report& report);

/// The variables, and the cache folder that they choose.
void check_settings(Report& report);

void check_cuda_gdb(Report& report);
void check_ptrace(Report& report);
void check_nvml(Report& report);

}  // namespace warplens::doctor
