#include "host/doctor/gpu_checks.h"

#include <cuda.h>
#include <cupti_result.h>
#include <fmt/core.h>

#include "sass/arch.h"
#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::doctor {
namespace {

constexpr uint64_t kOldestCudaOfWarplens = 12040;

std::string dotted(uint64_t cuda_version) {
  return fmt::format("{}.{}", cuda_version / 1000, cuda_version % 1000 / 10);
}

std::string first_driver_of(uint64_t major) {
  switch (major) {
    case 11: return "driver 450";
    case 12: return "driver 525";
    case 13: return "driver 580";
    default: return fmt::format("a driver for CUDA {}", major);
  }
}

std::string remedy_for_start(uint64_t result) {
  switch (result) {
    case CUDA_ERROR_STUB_LIBRARY: return "drop the `stubs` folder from the loader's path";
    case CUDA_SUCCESS:
    case CUDA_ERROR_NO_DEVICE:
      if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
        return fmt::format("grant this process a GPU; CUDA_VISIBLE_DEVICES is '{}'", visible);
      }
      return "grant this process a GPU (docker run --gpus all, srun --gpus 1)";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return "reboot: the kernel's module and libcuda differ, as they do after an upgrade";
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "drop the `compat` folder from the loader's path";
    default: return "see whether nvidia-smi works, and reinstall the driver if it does not";
  }
}

void check_driver(const Driver& driver, Report& report) {
  const std::string failure = driver.answer.failure();
  if (!driver.answer.mishap.empty()) {
    report.fail(Check::kProbeFailed, {failure, remedy_for_start(CUDA_ERROR_UNKNOWN)});
  } else if (driver.file.empty()) {
    report.fail(Check::kNoDriver,
                {failure,
                 "install the NVIDIA driver, or mount it in the container (docker run --gpus all); "
                 "--no-gpu checks the rest"});
  } else if (!driver.works()) {
    const bool failed_later = driver.started == CUDA_SUCCESS && !failure.empty();
    report.fail(
        Check::kNoDriver,
        {fmt::format("{}: {}", driver.file.native(), failure.empty() ? "it has no GPU" : failure),
         remedy_for_start(failed_later ? uint64_t{CUDA_ERROR_UNKNOWN}
                                       : driver.started.value_or(CUDA_ERROR_UNKNOWN))});
  } else {
    report.ok(Check::kNoDriver, driver.file);
  }
}

void check_driver_version(const Driver& driver, const CuptiProbe* cupti, Report& report) {
  const std::string has = fmt::format("the driver serves CUDA {}", dotted(driver.cuda_version));
  const char* remedy = "upgrade the driver, or use an older CUPTI";
  if (cupti && cupti->is_too_new) {
    report.fail(Check::kDriverTooOld, {fmt::format("{}, and CUPTI {} needs {} or later", has,
                                                   cupti->major, first_driver_of(cupti->major)),
                                       remedy});
  } else if (driver.cuda_version < kOldestCudaOfWarplens) {
    report.fail(Check::kDriverTooOld, {has + ", and warplens needs driver 550 (CUDA 12.4) or later",
                                       "upgrade the driver"});
  } else if (cupti && cupti->subscribed == CUPTI_ERROR_NOT_INITIALIZED &&
             cuda_version_of(cupti->api_version) > driver.cuda_version) {
    report.fail(Check::kDriverTooOld,
                {fmt::format("{}, and the CUPTI of CUDA {} gave error 15", has,
                             dotted(cuda_version_of(cupti->api_version))),
                 remedy});
  } else {
    report.ok(Check::kDriverTooOld, has);
  }
}

/// What a CUPTI error says of the GPU or its mode, if that is what it is about.
std::optional<Error> device_problem(std::optional<uint64_t> result) {
  const auto problem = [&](const char* mode, const char* remedy) {
    return Error{fmt::format("CUPTI gave error {}: it does not support {}", *result, mode), remedy};
  };
  switch (result.value_or(CUPTI_SUCCESS)) {
    case CUPTI_ERROR_INVALID_DEVICE: return problem("this GPU", "try a newer CUPTI");
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return problem("this virtual GPU", "have profiling enabled for the vGPU, or use a whole GPU");
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
      return problem("confidential computing", "use a GPU with that mode off");
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED: return problem("a mining card", "use another GPU");
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED: return problem("MIG", "use a GPU with MIG off");
    case CUPTI_ERROR_SLI_DEVICE_NOT_SUPPORTED: return problem("SLI", "turn SLI off");
    case CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED:
      return problem("WSL", "update Windows and its driver, or use Linux itself");
    default: return std::nullopt;
  }
}

void check_devices(const Driver& driver, const CuptiProbe* cupti, Report& report) {
  std::string names;
  std::optional<Error> unknown;
  for (const Device& device : driver.devices) {
    const Result<sass::Arch> arch = sass::find_arch(device.sm);
    const bool is_untried = arch.ok() && !arch->verified_on_hardware;
    names += fmt::format("{}{} (sm_{}{})", names.empty() ? "" : ", ", device.name, device.sm,
                         is_untried ? ", on which warplens is unverified" : "");
    if (!arch.ok()) unknown = arch.error();
  }
  if (const auto refused = device_problem(cupti ? cupti->subscribed : std::nullopt)) {
    report.fail(Check::kUnsupportedDevice, *refused);
  } else if (unknown) {
    const Error problem{fmt::format("{}: {}", names, unknown->what),
                        fmt::format("use another GPU; {}", unknown->hint)};
    driver.traceable_device() ? report.warn(Check::kUnsupportedDevice, problem)
                              : report.fail(Check::kUnsupportedDevice, problem);
  } else if (cupti && cupti->knows_device == 0U) {
    report.warn(Check::kUnsupportedDevice,
                {names + ": cuptiDeviceSupported says no", "try a newer CUPTI"});
  } else {
    report.ok(Check::kUnsupportedDevice, names);
  }
}

bool is_about_counters(uint64_t result) {
  return result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES || result == CUPTI_ERROR_HARDWARE_BUSY;
}

bool counters_are_for_admins() {
  const Result<Bytes> params = read_file("/proc/driver/nvidia/params", 1 << 20);
  return params.ok() && text_of(*params).find("RmProfilingAdminOnly: 1") != std::string_view::npos;
}

void check_counters(const CuptiProbe& cupti, Report& report) {
  const std::optional<uint64_t> result = cupti.counters ? cupti.counters : cupti.subscribed;
  const auto warn = [&](const std::string& evidence, const std::string& remedy) {
    report.warn(Check::kCounters,
                {evidence, fmt::format("tracing needs no counters; for them, {}", remedy)});
  };
  const char* grant = "set NVreg_RestrictProfilingToAdminUsers=0 or grant CAP_SYS_ADMIN";
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
    warn("CUPTI gave error 35 (ERR_NVGPUCTRPERM)", grant);
  } else if (result == CUPTI_ERROR_HARDWARE_BUSY) {
    warn("CUPTI gave error 26: another program, often DCGM, holds the counters",
         "pause DCGM with `dcgmi profile --pause`");
  } else if (counters_are_for_admins()) {
    warn("the driver has RmProfilingAdminOnly: 1", grant);
  } else if (const auto problem = device_problem(result)) {
    warn(problem->what, problem->hint);
  } else if (!cupti.answer.mishap.empty()) {
    warn(cupti.answer.mishap, "try another CUPTI");
  } else if (result != CUPTI_SUCCESS) {
    warn(fmt::format("cuptiProfilerInitialize gave error {}", result.value_or(0)),
         "check that libnvperf_host.so lies beside CUPTI");
  } else {
    report.ok(Check::kCounters, "nothing refused access");
  }
}

void check_subscription(const CuptiProbe& cupti, Report& report) {
  const char* remedy =
      "try another CUPTI with --cupti, and name the one that works in WARPLENS_CUPTI";
  if (!cupti.subscribed) return report.fail(Check::kProbeFailed, {cupti.answer.failure(), remedy});
  const uint64_t result = *cupti.subscribed;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return report.fail(Check::kSubscriberConflict, cupti_conflict(cupti.holder));
  }
  if (device_problem(result)) return;
  if (result != CUPTI_SUCCESS && !is_about_counters(result)) {
    return report.fail(Check::kProbeFailed,
                       {fmt::format("cuptiSubscribe gave error {}", result), remedy});
  }
  report.ok(Check::kSubscriberConflict, "none holds CUPTI in the doctor's own probe");
  report.ok(Check::kProbeFailed, fmt::format("API version {} answered", cupti.api_version));
  check_counters(cupti, report);
}

}  // namespace

void check_gpu(const Driver& driver, const CuptiProbe* cupti, Report& report) {
  check_driver(driver, report);
  if (driver.works()) {
    check_driver_version(driver, cupti, report);
    check_devices(driver, cupti, report);
    if (cupti && report.blocker(Check::kNoDriver, Check::kDriverTooOld).empty()) {
      check_subscription(*cupti, report);
    }
  }
  const std::string why = report.blocker(Check::kNoDriver, Check::kProbeFailed);
  report.skip_open(Check::kNoDriver, Check::kProbeFailed,
                   why.empty() ? report.blocker(Check::kMissing, Check::kShadowed) : why);
}

}  // namespace warplens::doctor
