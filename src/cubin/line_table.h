// Source lines from `.debug_line`, which -lineinfo and -G write.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cubin/relocations.h"

namespace warplens::cubin {

struct SourceLine {
  std::string_view file;  ///< Valid as long as its LineTable.
  uint32_t line = 0;
};

class LineTable {
 public:
  /// Lines are a convenience, so a table that cannot be read gives what came before the damage.
  LineTable(const ElfFile& file, const std::vector<RelocationTable>& relocations);

  /// For inlined code, the innermost frame.
  std::optional<SourceLine> find(SectionIndex section, uint32_t offset) const;

 private:
  class Unit;

  struct Row {
    size_t file = 0;
    uint32_t line = 0;  ///< Zero from the end of a sequence on.
  };

  std::vector<std::string> files_;
  std::map<std::pair<SectionIndex, uint64_t>, Row> rows_;
};

}  // namespace warplens::cubin
