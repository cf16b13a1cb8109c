#include "host/doctor/doctor.h"

#include <algorithm>

#include "host/doctor/cmake_cache.h"
#include "host/doctor/cupti_checks.h"
#include "host/doctor/gpu_checks.h"
#include "host/doctor/host_checks.h"
#include "host/doctor/trace_check.h"

namespace warplens::doctor {
namespace {

/// As the runtime does, goes on to the next copy when one refuses to serve.
const Copy* choose_copy(std::vector<Copy>& copies, const Needs& needs, const Driver& driver,
                        std::optional<CuptiProbe>& probe) {
  const Copy* chosen = nullptr;
  for (Copy& copy : copies) {
    if (!copy.load_error.empty() || !needs.accepts(copy)) continue;
    if (!driver.works()) return &copy;
    CuptiProbe tried = probe_cupti(copy, driver);
    copy.refusal = tried.refusal();
    if (!chosen || copy.refusal.empty()) {
      chosen = &copy;
      probe = std::move(tried);
    }
    if (copy.refusal.empty()) break;
  }
  if (chosen) return chosen;
  const auto loads = std::ranges::find(copies, "", &Copy::load_error);
  return loads == copies.end() ? nullptr : &*loads;
}

std::string trace_blocker(const Report& report) {
  for (const std::string& why : {report.blocker(Check::kMissing, Check::kShadowed),
                                 report.blocker(Check::kNoDriver, Check::kNvdisasm)}) {
    if (!why.empty()) return why;
  }
  return {};
}

}  // namespace

Result<Report> examine(const Options& options) {
  Report report;
  WL_ASSIGN(const Needs needs, needs_of(options.binary));
  WL_TRY(check_cmake_cache(options.cmake_cache, report));

  const Driver driver = options.no_gpu ? Driver{} : probe_driver();
  Survey survey = survey_cupti(options.cupti, needs, driver.file);
  std::optional<CuptiProbe> probe;
  const Copy* used = choose_copy(survey.copies, needs, driver, probe);
  check_cupti(survey, used, needs, report);

  if (options.no_gpu) {
    report.skip_open(Check::kNoDriver, Check::kProbeFailed, "--no-gpu");
    report.skip_open(Check::kNvml, Check::kTrace, "--no-gpu");
  } else {
    const bool is_sound = report.blocker(Check::kMissing, Check::kShadowed).empty();
    check_gpu(driver, is_sound && probe ? &*probe : nullptr, report);
    check_nvml(report);
  }

  const Device* device = driver.traceable_device();
  check_library(options.library, report);
  check_nvdisasm(device ? device->sm : kHopper, report);
  check_settings(report);
  check_cuda_gdb(report);
  check_ptrace(report);

  if (const std::string why = trace_blocker(report); !why.empty() || !device || !used) {
    report.skip_open(Check::kTrace, Check::kTrace, why);
  } else {
    check_trace({.library = options.library,
                 .cupti = options.cupti.empty() ? options.cupti : used->path,
                 .device = device->index},
                report);
  }
  return report;
}

}  // namespace warplens::doctor
