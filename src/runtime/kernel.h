// A kernel of the traced program, and how one launch of it is shaped.
#pragma once

#include <cuda.h>

#include <array>
#include <compare>
#include <cstdint>
#include <string>

namespace warplens::runtime {

using Dim3 = std::array<uint32_t, 3>;

/// How much work the settings ask us to spend on a kernel.
enum class Interest : uint8_t { kLogOnly, kChecksum, kTrace };

struct Kernel {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  std::string mangled;
  std::string demangled;
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  bool matches_filter = false;
  Interest interest = Interest::kLogOnly;
  /// Only shared memory is checked, and it has none of its own.
  bool clean_without_dynamic_shared = false;

  auto operator<=>(const Kernel&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Whether the launch counts as checked just as it is.
inline bool needs_no_probes(const Kernel& kernel, uint32_t dynamic_shared_bytes) {
  return kernel.clean_without_dynamic_shared && dynamic_shared_bytes == 0;
}

struct LaunchConfig {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  Dim3 cluster{};  ///< Zero unless a launch attribute sets it.
  uint32_t dynamic_shared_bytes = 0;
  bool cooperative = false;

  uint32_t block_threads() const { return block[0] * block[1] * block[2]; }
  uint64_t ctas() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
};

/// The driver's launch and kernel node structures all spell their shape the same way.
template <typename Params>
LaunchConfig config_of(const Params& params) {
  return {.grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
          .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
          .dynamic_shared_bytes = params.sharedMemBytes};
}

inline void apply_attribute(CUlaunchAttributeID id, const CUlaunchAttributeValue& value,
                            LaunchConfig& config) {
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) config.cooperative = value.cooperative != 0;
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    config.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
  }
}

}  // namespace warplens::runtime
