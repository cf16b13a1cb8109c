// What `compare` remembers of a trace.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/id_set.h"

namespace warplens::validate {

struct Contents {
  Status add(std::array<uint64_t, 3> cta, uint64_t warp, std::string_view text);

  std::map<std::string, uint64_t, std::less<>> records_by_type;
  analysis::IdSet ctas;
  analysis::IdSet warps;
  std::set<std::string, std::less<>> sass;
  size_t sass_bytes = 0;
};

/// One sentence for each way in which they differ.
std::vector<std::string> differences(const Contents& text, const Contents& json);

}  // namespace warplens::validate
