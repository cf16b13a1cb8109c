// Where a kernel is delayed, for whom and for how long. docs/delays.md describes the file.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::trace {

/// Listed among the modes, though it records nothing.
inline constexpr std::string_view kDelayModeName = "random_delay";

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
  bool after = false;  ///< Warps stall after the instruction, where they can.

  bool by_cluster() const {
    return mode == DelayMode::kCluster || mode == DelayMode::kClusterFixed;
  }
  /// Chosen warps all stall for the longest time, so that a warpgroup stays together.
  bool is_random() const {
    return (mode == DelayMode::kRandom || mode == DelayMode::kCluster) && warp_mask == 0;
  }

  bool operator==(const DelayPolicy&) const = default;
};

enum class DelayMethod : uint8_t {
  kStall,  ///< The warp waits before the instruction.
  kSlow,   ///< An asynchronous operation takes effect late, while the warps run on.
};

/// Narrows one stall further than its policy does.
struct DelayTarget {
  uint32_t warp_mask = 0;  ///< 0 for all.
  std::optional<std::array<uint32_t, 3>> cta;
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

  std::string key() const { return name + '_' + checksum; }
  bool any_is_on() const;

  bool operator==(const KernelDelays&) const = default;
};

struct DelayConfig {
  uint32_t delay_ns = 0;
  std::optional<DelayPolicy> policy;            ///< CUTracer's files have none.
  std::map<std::string, KernelDelays> kernels;  ///< By `<name>_<checksum>`.

  bool operator==(const DelayConfig&) const = default;
};

struct DelaySettings {
  bool enabled = false;
  uint32_t max_ns = 0;
  DelayPolicy policy;
  double enable_probability = 0.5;
  std::vector<std::string> patterns;  ///< Empty for the default sites.
  uint32_t warpgroup_mask = 0;        ///< Of warps; replaces the policy's mask.
  std::shared_ptr<const DelayConfig> replay;

  /// False for a kernel that a replay leaves alone.
  bool may_delay(std::string_view mangled) const;
};

inline constexpr uint64_t kMaxDelayConfigBytes = 256ULL << 20;

enum class UnknownKeys : uint8_t { kIgnore, kRefuse };

/// Reads ours and CUTracer's.
Result<DelayConfig> parse_delay_config(std::string_view text,
                                       UnknownKeys unknown = UnknownKeys::kIgnore);
Result<DelayConfig> read_delay_config(const std::filesystem::path& path,
                                      UnknownKeys unknown = UnknownKeys::kIgnore);

/// A config that grows, with each kernel's text made only once.
class DelayConfigText {
 public:
  explicit DelayConfigText(const DelayConfig& start);

  void add(const std::string& key, const KernelDelays& kernel);
  std::string text() const;

 private:
  std::string frame_;  ///< The file with no kernel.
  std::map<std::string, std::string> kernels_;
};

std::string delay_config_text(const DelayConfig& config);
/// Atomic.
Status write_delay_config(const std::filesystem::path& path, const DelayConfig& config);

}  // namespace warplens::trace
