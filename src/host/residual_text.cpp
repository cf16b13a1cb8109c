// A residual report as lines for people, and as JSON.
#include "host/residual.h"
#include "support/json_text.h"

namespace warplens::host {
namespace {

constexpr int kJsonVersion = 1;

/// Rounded up, so that a figure above the threshold never reads as equal to it.
std::string mib(uint64_t bytes) {
  constexpr uint64_t kMib = 1 << 20;
  return std::to_string(bytes / kMib + (bytes % kMib != 0)) + " MiB";
}

std::string label(const DeviceResidual& device) {
  std::string text = "GPU";
  if (device.index) text.append(" ").append(std::to_string(*device.index));
  if (!device.uuid.empty()) text += " (" + device.uuid + ")";
  return text;
}

std::string owners(const DeviceResidual& device) {
  if (!device.processes || device.processes->empty()) return "owner not visible";
  std::string text;
  for (const GpuProcess& process : *device.processes) {
    text.append(text.empty() ? "PID " : ", PID ").append(std::to_string(process.pid));
    if (!process.name.empty()) text += " (" + process.name + ")";
    text.append(" holds ");
    text.append(process.used_bytes ? mib(*process.used_bytes) : "an unknown amount");
  }
  return text;
}

const char* status_name(ResidualStatus status) {
  if (status == ResidualStatus::kClean) return "clean";
  return status == ResidualStatus::kResidual ? "residual" : "skipped";
}

std::string or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string or_null(std::optional<uint64_t> number) {
  return number ? std::to_string(*number) : "null";
}

std::string object(std::initializer_list<std::pair<const char*, std::string>> members) {
  std::string text;
  for (const auto& [key, value] : members) {
    text.append(text.empty() ? "{\"" : ",\"").append(key).append("\":").append(value);
  }
  return text + "}";
}

template <typename T>
std::string array(const std::vector<T>& items, std::string (*write)(const T&)) {
  std::string text = "[";
  for (const T& item : items) text.append(text.size() > 1 ? "," : "").append(write(item));
  return text + "]";
}

std::string process_json(const GpuProcess& process) {
  return object({{"pid", std::to_string(process.pid)},
                 {"used_bytes", or_null(process.used_bytes)},
                 {"name", or_null(process.name)}});
}

std::string device_json(const DeviceResidual& device) {
  return object({{"index", or_null(device.index)},
                 {"uuid", or_null(device.uuid)},
                 {"status", json_string(status_name(device.status))},
                 {"used_bytes", or_null(device.used_bytes)},
                 {"reserved_bytes", or_null(device.reserved_bytes)},
                 {"processes", device.processes ? array(*device.processes, process_json) : "null"},
                 {"reason", or_null(device.reason)}});
}

}  // namespace

std::vector<std::string> residual_warnings(const ResidualReport& report) {
  std::vector<std::string> lines;
  for (const DeviceResidual& device : report.devices) {
    if (device.status != ResidualStatus::kResidual) continue;
    lines.push_back(label(device) + " already has " + mib(device.used_bytes.value_or(0)) +
                    " in use, above the threshold of " + std::to_string(report.threshold_mib) +
                    " MiB: " + owners(device));
    if (report.ambiguous_mapping) {
      lines.back() += "; the command may be using another GPU (ambiguous_mapping)";
    }
  }
  return lines;
}

std::vector<std::string> residual_notes(const ResidualReport& report) {
  std::vector<std::string> lines;
  if (!report.reason.empty()) lines.push_back("skipped: " + report.reason);
  if (report.ambiguous_mapping) {
    lines.emplace_back(
        "ambiguous_mapping: only CUDA knows which GPUs CUDA_VISIBLE_DEVICES means, so all are "
        "checked; use UUIDs there, or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
  }
  for (const DeviceResidual& device : report.devices) {
    if (device.status == ResidualStatus::kResidual) continue;
    std::string line = label(device) + ": " + status_name(device.status);
    if (device.used_bytes) line.append(", ").append(mib(*device.used_bytes)).append(" in use");
    if (!device.reason.empty()) line += ": " + device.reason;
    lines.push_back(line);
  }
  return lines;
}

std::string residual_json(const ResidualReport& report) {
  return object({{"version", std::to_string(kJsonVersion)},
                 {"threshold_mib", std::to_string(report.threshold_mib)},
                 {"ambiguous_mapping", report.ambiguous_mapping ? "true" : "false"},
                 {"reason", or_null(report.reason)},
                 {"devices", array(report.devices, device_json)}});
}

}  // namespace warplens::host
