#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

namespace warplens::analysis {

/// How many operations each CTA made, among the CTAs that made any.
class CtaCounts {
 public:
  struct Spread {
    uint64_t min = 0;
    uint64_t max = 0;
    double average = 0;
    uint64_t ctas = 0;
  };

  void add(const std::array<uint32_t, 3>& cta) {
    ++counts_[cta];
    ++total_;
  }

  uint64_t total() const { return total_; }

  Spread spread() const {
    if (counts_.empty()) return {};
    Spread spread{.min = UINT64_MAX, .ctas = counts_.size()};
    for (const auto& [cta, count] : counts_) {
      spread.min = std::min(spread.min, count);
      spread.max = std::max(spread.max, count);
    }
    spread.average = static_cast<double>(total_) / static_cast<double>(spread.ctas);
    return spread;
  }

 private:
  std::map<std::array<uint32_t, 3>, uint64_t> counts_;
  uint64_t total_ = 0;
};

}  // namespace warplens::analysis
