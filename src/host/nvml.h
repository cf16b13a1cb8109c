// NVIDIA's management library, loaded at run time.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/nvml_abi.h"
#include "host/residual.h"
#include "support/result.h"

namespace warplens::host {

/// Initialised for as long as it lives. Each error names the call that failed.
class Nvml {
 public:
  using PciAddress = std::array<uint32_t, 3>;  ///< Domain, bus and device.

  static Result<std::unique_ptr<Nvml>> open();
  Nvml(const Nvml&) = delete;
  ~Nvml();

  Result<unsigned> gpu_count() const;
  Result<nvml::Handle> gpu(unsigned index) const;
  Result<std::string> uuid(nvml::Handle device) const;
  Result<std::string> model(nvml::Handle gpu) const;
  Result<PciAddress> pci_address(nvml::Handle gpu) const;

  Result<bool> is_partitioned(nvml::Handle gpu) const;
  /// The MIG instances of a partitioned GPU.
  std::vector<Result<nvml::Handle>> instances(nvml::Handle gpu) const;

  /// Nothing if the driver or the device cannot tell reserved memory from used.
  Result<std::optional<nvml::MemoryV2>> memory(nvml::Handle device) const;
  /// Compute, graphics and MPS processes, without their names.
  Result<std::vector<GpuProcess>> processes(nvml::Handle device) const;

 private:
  explicit Nvml(void* library) : library_(library) {}

  template <typename... Arguments>
  nvml::Code call(const char* function, Arguments... arguments) const;
  template <typename... Arguments>
  Status require(const char* function, Arguments... arguments) const;
  template <typename Process>
  nvml::Code list(const std::string& function, nvml::Handle device,
                  std::vector<GpuProcess>& processes) const;
  Result<std::string> text(const char* function, nvml::Handle device) const;
  Error failure(const std::string& function, nvml::Code code) const;

  void* const library_;
  bool is_initialised_ = false;
};

}  // namespace warplens::host
