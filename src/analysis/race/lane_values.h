// What the lanes of a store or of a cp.async write.
#pragma once

#include "analysis/race/conflicts.h"

namespace warplens::analysis::race {

/// Sets where each lane of a cp.async reads from, and returns the lanes that read at all.
Lanes find_sources(const Event& event, const sass::Arch& arch, Places& sources);

class LaneValues {
 public:
  LaneValues(const Event& event, const sass::Arch& arch);

  bool is_known() const { return is_known_; }
  /// Fills in the bytes of one line. Returns those that two of the lanes give different values.
  ByteMask gather(const Access& access, Written& written) const;

 private:
  std::array<uint32_t, 4> of(uint32_t lane) const;
  std::array<uint32_t, 4> matrix_row(uint32_t lane) const;

  const Event& event_;
  std::optional<Places> sources_;
  bool is_known_;
  std::array<const uint32_t*, 4> rows_{};
};

}  // namespace warplens::analysis::race
