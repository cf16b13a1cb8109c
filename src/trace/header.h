// What a trace file holds besides its records.
#pragma once

#include <array>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>

#include "trace/record.h"
#include "trace/writer.h"

namespace warplens::trace {

struct TraceHeader {
  std::shared_ptr<const KernelInfo> kernel;
  LaunchInfo launch;
  /// Another tool's `kernel_metadata` line, where it differs from the one that warplens would write
  /// for this kernel and launch. An empty string means that the trace had none.
  std::optional<std::string> foreign_metadata;
};

/// From the instruction table, or from the record itself in old traces. "?" if from neither.
std::string_view site_sass(const KernelInfo& kernel, const Site& site);

class RecordCounts {
 public:
  uint64_t& operator[](Mode mode) { return counts_[static_cast<size_t>(mode)]; }
  uint64_t operator[](Mode mode) const { return counts_[static_cast<size_t>(mode)]; }
  uint64_t total() const { return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0}); }

  void add(const RecordCounts& other) {
    for (const Mode mode : kAllModes) (*this)[mode] += other[mode];
  }

  bool operator==(const RecordCounts&) const = default;

 private:
  std::array<uint64_t, kAllModes.size()> counts_{};
};

inline constexpr std::string_view kUnfinishedReason =
    "the writer did not finish: its process is still running, was killed or ran out of disk";

/// "complete", "incomplete", "native" or "unknown".
std::string_view state_name(Outcome::State state);
std::optional<Outcome::State> find_state(std::string_view name);

}  // namespace warplens::trace
