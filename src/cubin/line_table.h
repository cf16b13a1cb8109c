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

  /// Where that frame was inlined, from the inside out.
  std::vector<SourceLine> inlined_at(SectionIndex section, uint32_t offset) const;

 private:
  class Unit;

  static constexpr uint32_t kNone = UINT32_MAX;

  struct Row {
    uint32_t offset = 0;
    uint32_t file = kNone;    ///< None at the end of a sequence.
    uint32_t line = 0;        ///< Zero when unknown.
    uint32_t caller = kNone;  ///< An earlier row.
  };

  const Row* row_at(SectionIndex section, uint32_t offset) const;

  std::vector<std::string> files_;
  std::vector<Row> rows_;  ///< In the order of the line programs.
  /// Indices of rows, by offset. Of several at one offset, the last counts.
  std::map<SectionIndex, std::vector<uint32_t>> sections_;
};

}  // namespace warplens::cubin
