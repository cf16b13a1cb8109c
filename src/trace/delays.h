// Where a kernel is delayed, for whom and for how long. docs/formats.md describes the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::trace {

enum class DelayMode : uint8_t { kRandom, kFixed, kCluster, kClusterFixed };

Result<DelayMode> parse_delay_mode(std::string_view name);
std::string_view delay_mode_name(DelayMode mode);

/// What holds for all points of a run.
struct DelayPolicy {
  DelayMode mode = DelayMode::kRandom;
  uint64_t seed = 0;
  uint32_t min_ns = 0;
  uint32_t warp_mask = 0;  ///< The warps of each CTA that are delayed; 0 for all.
  std::optional<uint32_t> cluster_rank;

  bool operator==(const DelayPolicy&) const = default;
};

enum class DelayMethod : uint8_t {
  kStall,  ///< The warp waits before the instruction.
  kQueue,  ///< Harmless work goes ahead of an asynchronous operation, while the warp runs on.
};

/// Narrows one point further than its policy does.
struct DelayTarget {
  uint32_t warp_mask = 0;       ///< 0 for all.
  std::optional<uint32_t> cta;  ///< Linear, x fastest.
  std::optional<uint32_t> cluster_rank;

  bool operator==(const DelayTarget&) const = default;
};

struct DelayFrame {
  std::string file;
  uint32_t line = 0;

  bool operator==(const DelayFrame&) const = default;
};

struct DelayPoint {
  std::string sass;
  bool on = false;
  uint32_t delay_ns = 0;  ///< Fixed or longest.
  std::optional<uint32_t> cluster_seed;
  DelayMethod method = DelayMethod::kStall;
  DelayTarget target;
  std::vector<DelayFrame> frames;  ///< From the inside out; empty with no line information.
  /// For a device function in a section of its own, whose instructions follow the kernel's.
  std::string function;
  uint32_t function_pc = 0;

  bool operator==(const DelayPoint&) const = default;
};

struct KernelDelays {
  std::string name;      ///< Mangled.
  std::string checksum;  ///< Hex. CUTracer 0.1 wrote none; its kernels are found by name.
  std::string timestamp;
  std::map<uint32_t, DelayPoint> points;  ///< By pc, which is 16 times the opcode_id.

  bool operator==(const KernelDelays&) const = default;
};

struct DelayConfig {
  uint32_t delay_ns = 0;
  std::optional<DelayPolicy> policy;            ///< CUTracer's files have none.
  std::map<std::string, KernelDelays> kernels;  ///< By `<name>_<checksum>`.

  bool operator==(const DelayConfig&) const = default;
};

inline constexpr uint64_t kMaxDelayConfigBytes = 256ULL << 20;

enum class UnknownKeys : uint8_t { kIgnore, kRefuse };

/// Reads ours and CUTracer's.
Result<DelayConfig> parse_delay_config(std::string_view text,
                                       UnknownKeys unknown = UnknownKeys::kIgnore);
Result<DelayConfig> read_delay_config(const std::filesystem::path& path,
                                      UnknownKeys unknown = UnknownKeys::kIgnore);

std::string delay_config_text(const DelayConfig& config);
/// Atomic.
Status write_delay_config(const std::filesystem::path& path, const DelayConfig& config);

}  // namespace warplens::trace
