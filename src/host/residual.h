// GPU memory that an earlier job left behind, as NVML reports it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::host {

struct ResidualOptions {
  /// NVML indices or UUIDs. With none, the devices that `visible_devices` leaves.
  std::vector<std::string> devices;
  /// As the command will find CUDA_VISIBLE_DEVICES; nothing for unset.
  std::optional<std::string> visible_devices;
  uint64_t threshold_mib = 100;
};

struct GpuProcess {
  uint32_t pid = 0;
  std::optional<uint64_t> used_bytes;
  std::string name;  ///< Empty unless this process is in the host's PID namespace.
};

enum class ResidualStatus : uint8_t { kClean, kResidual, kSkipped };

struct DeviceResidual {
  std::optional<uint32_t> index;
  std::string uuid;
  ResidualStatus status = ResidualStatus::kSkipped;
  std::optional<uint64_t> used_bytes;
  std::optional<uint64_t> reserved_bytes;
  std::optional<std::vector<GpuProcess>> processes;
  std::string reason;
};

struct ResidualReport {
  std::vector<DeviceResidual> devices;
  uint64_t threshold_mib = 0;
  bool ambiguous_mapping = false;
  std::string reason;  ///< Why no device could be looked at.
};

/// Loads NVML at run time, and never initialises CUDA.
ResidualReport check_residual(const ResidualOptions& options) noexcept;

/// One line for each device with residual memory.
std::vector<std::string> residual_warnings(const ResidualReport& report);

/// One line for each other device, and for whatever kept devices from being checked.
std::vector<std::string> residual_notes(const ResidualReport& report);

/// One compact JSON object.
std::string residual_json(const ResidualReport& report);

/// Whether `text` has the form of a GPU's or MIG instance's UUID, or of the start of one.
bool is_uuid_start(std::string_view text);

/// This process's CUDA_VISIBLE_DEVICES; nothing for unset.
std::optional<std::string> own_visible_devices();

/// A value of CUDA_VISIBLE_DEVICES for each working GPU or MIG instance that `visible` leaves: its
/// UUID, or its entry in `visible` if only CUDA knows which GPU that is. To find none is an error.
Result<std::vector<std::string>> usable_gpus(
    const std::optional<std::string>& visible = own_visible_devices());

}  // namespace warplens::host
