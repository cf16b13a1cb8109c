// Writes NDJSON records. Everything that a site's lines share is rendered once, so a line costs a
// few copies and its numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "trace/buffer.h"
#include "trace/encoder.h"
#include "trace/line_layout.h"
#include "trace/record.h"
#include "trace/writer.h"

namespace warplens::trace {

class LineTemplates {
 public:
  LineTemplates(const KernelInfo& kernel, Compat compat) : compat_(compat) { add(kernel.sites); }

  void add(std::span<const Site> sites);

  /// Appends whole lines until the batch ends or `out` holds `target_size` bytes.
  void write_lines(const LaunchInfo& launch, BatchCursor& cursor, size_t target_size,
                   Buffer& out) const;

 private:
  /// Fixed text, then a field.
  struct Piece {
    uint32_t text_size;
    Field field;
  };

  struct Template {
    size_t text_start;
    size_t first_piece;
    size_t max_line_bytes;
    uint32_t payload_words;
    uint32_t regs;
    uint32_t uregs;
    uint32_t value_words;
  };

  Compat compat_;
  std::vector<Template> templates_;
  std::vector<Piece> pieces_;  ///< Each template's last piece has no field.
  std::string text_;           ///< Ends in padding, because it is copied in whole blocks.
};

}  // namespace warplens::trace
