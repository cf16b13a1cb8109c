#include "trace/read/line_source.h"

#include <fmt/format.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "support/byte_order_mark.h"
#include "support/text.h"
#include "trace/read/limits.h"

namespace warplens::trace {
namespace {

constexpr size_t kRefillBytes = size_t{128} << 10;

}  // namespace

LineSource::LineSource(Input& input, bool compressed)
    : input_(input), zstd_(compressed ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx) {
  if (compressed && !zstd_) throw std::bad_alloc();
  if (compressed) ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, kMaxZstdWindowLog);
}

Result<std::optional<LineSource::Line>> LineSource::next(size_t max_bytes) {
  while (true) {
    WL_ASSIGN(std::optional<Line> line, next_raw(max_bytes));
    if (!line) return line;
    if (line->text.starts_with("\xff\xfe") || line->text.starts_with("\xfe\xff")) {
      return Error{"the text is UTF-16", "save it as UTF-8"};
    }
    line->text = trim_spaces(without_byte_order_mark(line->text));
    if (!line->text.empty()) return line;
  }
}

Result<std::optional<LineSource::Line>> LineSource::next_raw(size_t max_bytes) {
  while (!unwanted_runs_.empty() && unwanted_runs_.back().begin == text_.data() + begin_) {
    begin_ += unwanted_runs_.back().bytes;
    line_number_ += unwanted_runs_.back().lines;
    unwanted_runs_.pop_back();
  }
  ++line_number_;
  for (size_t searched = 0;;) {
    const std::string_view rest = text_.text().substr(begin_);
    const size_t size = std::min(rest.find('\n', searched), rest.size());
    if (size > max_bytes) {
      return Error{fmt::format("the line is longer than the limit of {} MiB", max_bytes >> 20)};
    }
    if (size < rest.size()) {
      begin_ += size + 1;
      return std::optional(Line{rest.substr(0, size)});
    }
    searched = size;
    WL_ASSIGN(const bool more, refill());
    if (more && unwanted_) screen_after(searched);
    if (more) continue;
    if (size == 0) return std::optional<Line>();
    begin_ = text_.size();
    return std::optional(Line{.text = text_.text(), .terminated = false});
  }
}

/// The line that `offset` lies in is being read already.
void LineSource::screen_after(size_t offset) {
  const size_t end = text_.text().find('\n', offset);
  if (end == std::string_view::npos) return;
  unwanted_runs_ = find_unwanted(text_.text().substr(end + 1), unwanted_);
  std::ranges::reverse(unwanted_runs_);
}

size_t LineSource::refill_bytes() const { return unwanted_ ? screening_bytes() : kRefillBytes; }

Result<bool> LineSource::refill() {
  if (begin_ > 0) {
    const size_t unread = text_.size() - begin_;
    std::memmove(text_.data(), text_.data() + std::exchange(begin_, 0), unread);
    text_.commit(text_.data() + unread);
  }
  if (zstd_) return decompress_more();
  char* start = text_.room(refill_bytes() + kPadding);
  WL_ASSIGN(const size_t got, input_.read({start, refill_bytes()}));
  text_.commit(start + got);
  return got > 0;
}

Result<bool> LineSource::decompress_more() {
  while (true) {
    WL_ASSIGN(const std::string_view bytes, input_.peek(1));
    if (bytes.empty() && !inside_frame_) return false;
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    char* start = text_.room(refill_bytes() + kPadding);
    ZSTD_outBuffer out{start, refill_bytes(), 0};
    const size_t pending = ZSTD_decompressStream(zstd_.get(), &out, &in);
    if (ZSTD_getErrorCode(pending) == ZSTD_error_frameParameter_windowTooLarge) {
      return Error{fmt::format("a zstd frame needs a window above the limit of {} MiB",
                               1 << (kMaxZstdWindowLog - 20))};
    }
    if (ZSTD_isError(pending)) {
      return Error{fmt::format("damaged zstd data after byte {}: {}", input_.offset(),
                               ZSTD_getErrorName(pending))};
    }
    input_.skip(in.pos);
    text_.commit(start + out.pos);
    expanded_bytes_ += out.pos;
    if (expanded_bytes_ > kFreeExpansionBytes &&
        expanded_bytes_ / kMaxExpansion > input_.offset()) {
      return Error{
          fmt::format("the zstd data expands more than the limit of {} times", kMaxExpansion),
          "if it is a real trace, decompress it with zstd -d first"};
    }
    inside_frame_ = pending != 0;
    if (out.pos > 0 || bytes.empty()) return out.pos > 0;
  }
}

}  // namespace warplens::trace
