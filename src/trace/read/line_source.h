#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "trace/buffer.h"
#include "trace/read/input.h"
#include "trace/read/screen.h"

struct ZSTD_DCtx_s;

namespace warplens::trace {

/// The lines of a plain or zstd-compressed text, without blank ones and byte order marks.
class LineSource {
 public:
  /// Readable bytes after every line, which simdjson needs.
  static constexpr size_t kPadding = 64;

  struct Line {
    std::string_view text;  ///< Valid until the next call.
    bool terminated = true;
  };

  LineSource(Input& input, bool compressed);

  /// Nothing at the end. An error says what is wrong, but not where.
  Result<std::optional<Line>> next(size_t max_bytes);

  /// From now on, lines for which this holds may be left out.
  void screen_with(LineTest unwanted) { unwanted_ = std::move(unwanted); }

  /// Of the line last returned or refused, from 1.
  uint64_t line_number() const { return line_number_; }
  bool ended_inside_frame() const { return inside_frame_; }

 private:
  Result<std::optional<Line>> next_raw(size_t max_bytes);
  void screen_after(size_t offset);
  size_t refill_bytes() const;
  /// False at the end of the text.
  Result<bool> refill();
  Result<bool> decompress_more();

  Input& input_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
  bool inside_frame_ = false;
  uint64_t expanded_bytes_ = 0;
  Buffer text_;
  size_t begin_ = 0;
  uint64_t line_number_ = 0;
  LineTest unwanted_;
  std::vector<LineRun> unwanted_runs_;  ///< In `text_`, the next one last.
};

}  // namespace warplens::trace
