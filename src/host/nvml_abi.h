// The part of nvml.h that warplens uses. tests/cpu/nvml_abi_check.cpp compares the two.
#pragma once

#include <cstdint>

namespace warplens::host::nvml {

using Handle = struct OpaqueDevice*;

enum class Code : uint32_t {
  kSuccess = 0,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kFunctionNotFound = 13,
  kArgumentVersionMismatch = 25,
};

inline constexpr unsigned kTextBytes = 96;  ///< Holds any UUID or model name.
inline constexpr unsigned kMigEnabled = 1;
inline constexpr uint64_t kNotAvailable = UINT64_MAX;

struct MemoryV2 {
  uint32_t version = sizeof(MemoryV2) | 2U << 24;
  uint64_t total = 0;
  uint64_t reserved = 0;
  uint64_t free = 0;
  uint64_t used = 0;
};

struct ProcessV1 {
  uint32_t pid;
  uint64_t used;
};

struct ProcessV2 {
  uint32_t pid;
  uint64_t used;
  uint32_t gpu_instance;
  uint32_t compute_instance;
};

struct PciInfo {
  char legacy_bus_id[16];
  uint32_t domain;
  uint32_t bus;
  uint32_t device;
  uint32_t device_id;
  uint32_t subsystem_id;
  char bus_id[32];
};

}  // namespace warplens::host::nvml
