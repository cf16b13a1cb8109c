// The text of source lines, from whichever files exist on this machine.
#pragma once

#include <map>
#include <set>
#include <string>

#include "analysis/finding.h"

namespace warplens::report {

/// Those of the numbered lines that can be read, with their indentation, and cut if very long.
std::map<uint32_t, std::string> read_source_lines(const std::string& file,
                                                  const std::set<uint32_t>& numbers);

class SourceFiles {
 public:
  /// Without its indentation, and cut if it is very long. Empty when it cannot be read.
  std::string line(const analysis::SourceFrame& frame);

 private:
  std::map<std::pair<std::string, uint32_t>, std::string> lines_;
};

}  // namespace warplens::report
