// All that a run of the detectors has to say. docs/findings.md describes it for users.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/finding.h"

namespace warplens::report {

using analysis::Finding;
using analysis::Severity;
using analysis::Unchecked;

/// What the user asked to leave out.
struct Skipped {
  std::string reason;
  uint64_t count = 1;  ///< Launches.

  bool operator==(const Skipped&) const = default;
};

inline constexpr std::string_view kGlobalMemorySkipped = "global memory, by --memory shared";

/// One line of a suppression file, and how much it hid.
struct Suppressed {
  std::string file;
  uint32_t line = 0;
  std::string rule;
  uint64_t findings = 0;

  bool operator==(const Suppressed&) const = default;
};

enum class ExitStatus : uint8_t { kClean, kFindings, kBadInput, kUnchecked, kCommandFailed };

struct Report {
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;
  std::vector<Skipped> skipped;
  std::vector<Suppressed> suppressed;
  uint64_t kernels = 0;               ///< Checked, wholly or in part.
  uint64_t launches = 0;              ///< The same.
  std::optional<int> command_status;  ///< As in a shell; none when no command was run.
  bool may_be_idle = false;           ///< It can be clean although it counts no launch.

  uint64_t count(Severity severity) const;
  uint64_t count(std::string_view kind) const;
  ExitStatus exit_status() const;

  bool operator==(const Report&) const = default;
};

std::string_view severity_name(Severity severity);

/// Which of a read and a write came first is an accident of timing, so both kinds give one name.
std::string_view kind_in_any_order(std::string_view kind);

}  // namespace warplens::report
