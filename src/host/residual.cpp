#include "host/residual.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "host/devices.h"
#include "support/text.h"

namespace warplens::host {
namespace {

/// Elsewhere, NVML's PIDs may be the host's and name unrelated processes in /proc.
bool is_in_host_pid_namespace() {
  std::error_code unknown;
  // The kernel gives the first namespace a fixed number, PROC_PID_INIT_INO.
  return std::filesystem::read_symlink("/proc/self/ns/pid", unknown) == "pid:[4026531836]";
}

std::string process_name(uint32_t pid) {
  std::string name;
  std::ifstream file(std::filesystem::path("/proc") / std::to_string(pid) / "comm");
  std::getline(file, name);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return name;
}

std::optional<uint64_t> sum_of_known(const std::vector<GpuProcess>& processes) {
  std::optional<uint64_t> sum;
  for (const GpuProcess& process : processes) {
    if (process.used_bytes) sum = sum.value_or(0) + *process.used_bytes;
  }
  return sum;
}

DeviceResidual measure(const Nvml& library, const Device& device, uint64_t threshold_mib) {
  DeviceResidual result{.index = device.index, .uuid = device.uuid, .reason = device.problem};
  if (!device.problem.empty()) return result;
  const auto memory = library.memory(device.handle);
  if (!memory.ok()) {
    result.reason = memory.error().what;
    return result;
  }
  const auto processes = library.processes(device.handle);
  if (processes.ok()) {
    result.processes = *processes;
    if (is_in_host_pid_namespace()) {
      for (GpuProcess& process : *result.processes) process.name = process_name(process.pid);
    }
  } else {
    result.reason = processes.error().what;
  }

  // Version 1 is no fallback: it counts what the driver reserves as used.
  if (const auto& figures = *memory) {
    result.used_bytes = figures->used;
    if (figures->reserved != nvml::kNotAvailable) result.reserved_bytes = figures->reserved;
  } else if (processes.ok()) {
    result.used_bytes = sum_of_known(*processes);
    result.reason = result.used_bytes
                        ? "NVML gives no figure for the device, so this is the sum of its processes"
                        : "NVML gives no figure for the device or for any process";
  }
  if (result.used_bytes) {
    const uint64_t threshold_bytes = std::min(threshold_mib, UINT64_MAX >> 20) << 20;
    result.status =
        *result.used_bytes > threshold_bytes ? ResidualStatus::kResidual : ResidualStatus::kClean;
  }
  return result;
}

Status fill(ResidualReport& report, const ResidualOptions& options) {
  if (options.devices.empty() && options.visible_devices == "") {
    return Error{"CUDA_VISIBLE_DEVICES is empty"};
  }
  WL_ASSIGN(const auto library, Nvml::open());
  WL_ASSIGN(const auto gpus, list_gpus(*library));
  std::vector<Device> devices = named_devices(gpus, options.devices);
  if (options.devices.empty()) {
    auto visible =
        visible_devices(gpus, options.visible_devices, environment_value("CUDA_DEVICE_ORDER"));
    report.ambiguous_mapping = !visible.ambiguous_entries.empty();
    devices = std::move(visible.devices);
  }
  if (devices.empty()) {
    return Error{gpus.empty() ? "NVML lists no GPU" : "CUDA_VISIBLE_DEVICES leaves no GPU"};
  }
  for (const Device& device : devices) {
    report.devices.push_back(measure(*library, device, options.threshold_mib));
  }
  return {};
}

}  // namespace

ResidualReport check_residual(const ResidualOptions& options) noexcept {
  ResidualReport report{.threshold_mib = options.threshold_mib};
  try {
    if (const Status filled = fill(report, options); !filled.ok()) {
      report.reason = filled.error().what;
    }
  } catch (...) {
    report.reason = "internal error";  // Short enough to need no allocation.
  }
  return report;
}

std::optional<std::string> own_visible_devices() {
  const char* value = std::getenv("CUDA_VISIBLE_DEVICES");
  return value ? std::optional<std::string>(value) : std::nullopt;
}

Result<std::vector<std::string>> usable_gpus(const std::optional<std::string>& visible) {
  WL_ASSIGN(const auto library, Nvml::open());
  WL_ASSIGN(const auto gpus, list_gpus(*library));
  const auto found = visible_devices(gpus, visible, environment_value("CUDA_DEVICE_ORDER"));
  if (!found.ambiguous_entries.empty()) return found.ambiguous_entries;
  std::vector<std::string> uuids;
  for (const Device& device : found.devices) {
    if (device.problem.empty()) uuids.push_back(device.uuid);
  }
  if (!uuids.empty()) return uuids;
  if (!found.devices.empty()) return Error{"no GPU is usable: " + found.devices[0].problem};
  if (gpus.empty()) return Error{"NVML lists no GPU"};
  return Error{"CUDA_VISIBLE_DEVICES='" + visible.value_or("") + "' leaves no GPU"};
}

}  // namespace warplens::host
