#include "host/devices.h"

#include <algorithm>

#include "support/text.h"

namespace warplens::host {
namespace {

Device identify(const Nvml& library, uint32_t index, const Result<nvml::Handle>& handle) {
  if (!handle.ok()) return {.index = index, .problem = handle.error().what};
  const auto uuid = library.uuid(*handle);
  if (!uuid.ok()) return {.index = index, .problem = uuid.error().what};
  return {.index = index, .uuid = *uuid, .handle = *handle};
}

Gpu describe(const Nvml& library, uint32_t index) {
  Device whole = identify(library, index, library.gpu(index));
  if (!whole.problem.empty()) return {.devices = {whole}};
  Gpu gpu{.uuid = whole.uuid};
  if (const auto model = library.model(whole.handle); model.ok()) gpu.model = *model;
  if (const auto address = library.pci_address(whole.handle); address.ok()) {
    gpu.pci_address = *address;
  }
  const auto partitioned = library.is_partitioned(whole.handle);
  if (!partitioned.ok()) {
    whole.problem = partitioned.error().what;
  } else if (*partitioned) {
    // The parent's own handle would need privileges.
    for (const auto& instance : library.instances(whole.handle)) {
      gpu.devices.push_back(identify(library, index, instance));
    }
    whole.problem = "MIG is enabled, and there is no instance";
  }
  if (gpu.devices.empty()) gpu.devices.push_back(whole);
  return gpu;
}

/// Empty unless exactly one GPU or instance has a UUID that starts so.
std::vector<Device> with_uuid(std::span<const Gpu> gpus, std::string_view start) {
  if (!is_uuid_start(start)) return {};
  const auto fits = [wanted = to_lower_ascii(start)](const std::string& uuid) {
    return to_lower_ascii(uuid).starts_with(wanted);
  };
  std::vector<std::vector<Device>> matches;
  for (const Gpu& gpu : gpus) {
    if (fits(gpu.uuid)) {
      matches.push_back(gpu.devices);
      continue;
    }
    for (const Device& device : gpu.devices) {
      if (fits(device.uuid)) matches.push_back({device});
    }
  }
  return matches.size() == 1 ? matches[0] : std::vector<Device>{};
}

void add_new(std::vector<Device>& devices, const std::vector<Device>& more) {
  for (const Device& device : more) {
    if (std::ranges::find(devices, device) == devices.end()) devices.push_back(device);
  }
}

/// CUDA puts the fastest first, by a rule of its own, and breaks ties by PCI address.
bool cuda_counts_in_pci_order(std::span<const Gpu> gpus, std::string_view order) {
  return gpus.size() == 1 || std::ranges::all_of(gpus, [&](const Gpu& gpu) {
           const bool is_like_first = !gpu.model.empty() && gpu.model == gpus[0].model;
           return gpu.pci_address && (order == "PCI_BUS_ID" || is_like_first);
         });
}

}  // namespace

bool is_uuid_start(std::string_view text) {
  return text.size() > 4 && (text.starts_with("GPU-") || text.starts_with("MIG-"));
}

Result<std::vector<Gpu>> list_gpus(const Nvml& library) {
  WL_ASSIGN(const unsigned count, library.gpu_count());
  std::vector<Gpu> gpus(count);
  for (uint32_t index = 0; index < count; ++index) gpus[index] = describe(library, index);
  return gpus;
}

std::vector<Device> named_devices(std::span<const Gpu> gpus, std::span<const std::string> names) {
  std::vector<Device> devices;
  for (const std::string& name : names) {
    const auto index = parse_unsigned(name);
    auto found = index && *index < gpus.size() ? gpus[*index].devices : with_uuid(gpus, name);
    if (found.empty()) found.push_back({.problem = "'" + name + "' does not name one device"});
    add_new(devices, found);
  }
  return devices;
}

VisibleDevices visible_devices(std::span<const Gpu> gpus, const std::optional<std::string>& list,
                               std::string_view order) {
  std::vector<Gpu> by_address(gpus.begin(), gpus.end());
  std::ranges::stable_sort(by_address, {}, &Gpu::pci_address);
  std::vector<Device> all;
  for (const Gpu& gpu : gpus) add_new(all, gpu.devices);
  if (!list) return {.devices = all};

  std::vector<Device> devices;
  std::vector<std::string> entries;
  bool has_integer = false;
  for (size_t start = 0; start <= list->size();) {
    const size_t end = std::min(list->find(',', start), list->size());
    const auto entry = trim_spaces(std::string_view(*list).substr(start, end - start));
    start = end + 1;
    const auto number = parse_unsigned(entry);
    const auto found =
        number && *number < gpus.size() ? by_address[*number].devices : with_uuid(gpus, entry);
    if (found.empty()) break;
    has_integer |= number.has_value();
    if (std::ranges::find(entries, entry) == entries.end()) entries.emplace_back(entry);
    add_new(devices, found);
  }
  if (has_integer && !cuda_counts_in_pci_order(gpus, order)) return {all, entries};
  return {.devices = devices};
}

}  // namespace warplens::host
