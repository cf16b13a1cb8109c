// Merges what many launches and processes found into one report, in bounded memory.
#pragma once

#include <array>
#include <map>
#include <set>

#include "report/report.h"

namespace warplens::report {

/// For each severity apart, so that a flood of notes cannot crowd out an error.
inline constexpr size_t kMostFindings = 10'000;
inline constexpr size_t kMostUnchecked = 10'000;

/// Stand for whatever is past those limits.
Unchecked too_many_findings();
Unchecked too_many_unchecked(uint64_t launches);

/// Equal for occurrences of the same finding. It sorts by kernel, and then by place.
std::string identity_of(const Finding& finding);

/// Within the limits, the report does not depend on the order of the calls. Not thread-safe.
class Collector {
 public:
  /// A count of 0 stands for a finding whose launch did not get as far as counting.
  void add(Finding finding);
  void add(const Unchecked& unchecked);
  void add(const Skipped& skipped) { skipped_[skipped.reason] += skipped.count; }
  void add(analysis::Findings found);
  void add_checked(const std::string& kernel, uint64_t launches);

  Report report() const;

 private:
  size_t& held(Severity severity) { return held_[static_cast<size_t>(severity)]; }

  std::map<std::string, Finding> findings_;
  std::array<size_t, 3> held_{};
  bool dropped_findings_ = false;
  std::map<std::pair<std::string, std::string>, uint64_t> unchecked_;
  std::map<std::string, uint64_t> skipped_;
  std::set<std::string> kernels_;
  uint64_t launches_ = 0;
};

}  // namespace warplens::report
