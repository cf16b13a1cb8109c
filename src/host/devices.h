// Which of NVML's devices a user or CUDA_VISIBLE_DEVICES means.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/nvml.h"

namespace warplens::host {

/// What memory is counted on: a whole GPU, or one MIG instance.
struct Device {
  std::optional<uint32_t> index;  ///< NVML's, of the GPU.
  std::string uuid;
  nvml::Handle handle = nullptr;
  std::string problem;  ///< Why it cannot be queried.

  bool operator==(const Device&) const = default;
};

struct Gpu {
  std::string uuid;
  std::string model;  ///< Empty if unknown.
  std::optional<Nvml::PciAddress> pci_address;
  std::vector<Device> devices;  ///< Itself, or its instances. Never empty.
};

/// In NVML's order. A GPU that fails is listed with its problem.
Result<std::vector<Gpu>> list_gpus(const Nvml& library);

/// By NVML index, UUID or unique start of one. A name that fits nothing gives a device with a
/// problem.
std::vector<Device> named_devices(std::span<const Gpu> gpus, std::span<const std::string> names);

struct VisibleDevices {
  std::vector<Device> devices;
  /// The valid entries, if only CUDA knows which GPUs they mean. `devices` then has them all.
  std::vector<std::string> ambiguous_entries;
};

/// `list` is CUDA_VISIBLE_DEVICES, and `order` is CUDA_DEVICE_ORDER.
VisibleDevices visible_devices(std::span<const Gpu> gpus, const std::optional<std::string>& list,
                               std::string_view order);

}  // namespace warplens::host
