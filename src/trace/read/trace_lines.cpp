#include "trace/read/trace_lines.h"

#include <fmt/format.h>

#include "trace/read/limits.h"

namespace warplens::trace {
namespace {

/// A small record can stand for a long line, so a whole batch's text could be huge.
constexpr size_t kSliceRecords = 32;

}  // namespace

Result<std::unique_ptr<TraceLines>> TraceLines::open(const std::filesystem::path& path) {
  WL_ASSIGN(OpenedInput opened, open_input(path));
  auto lines = std::make_unique<TraceLines>();
  lines->format_ = opened.format;
  if (opened.format != Format::kWlt) {
    lines->text_.emplace(lines->input_.emplace(std::move(opened.input)),
                         opened.format == Format::kZstd);
    return lines;
  }
  WL_ASSIGN(lines->wlt_, TraceReader::open(std::move(opened)));
  lines->encoder_ = make_ndjson_encoder(lines->wlt_->header(), 0, Compat::kCurrent);
  lines->encoder_->begin(lines->encoded_);
  lines->encoded_.room(LineSource::kPadding);
  return lines;
}

Result<std::optional<TraceLines::Line>> TraceLines::next() {
  if (wlt_) return next_encoded();
  auto line = text_->next(lines_read_++ == 0 ? kMaxMetadataBytes : kMaxRecordLineBytes);
  if (!line.ok()) return at_line(line.error());
  if (!*line && text_->ended_inside_frame() && cut_.empty())
    cut_ = "the file ends inside a zstd frame";
  return line;
}

Result<std::optional<TraceLines::Line>> TraceLines::next_encoded() {
  if (next_byte_ == encoded_.size()) {
    WL_ASSIGN(const bool more, encode_more());
    if (!more) return std::optional<Line>();
  }
  const std::string_view rest = encoded_.text().substr(next_byte_);
  const std::string_view line = rest.substr(0, rest.find('\n'));
  next_byte_ += line.size() + 1;
  ++lines_read_;
  return std::optional(Line{line});
}

Result<bool> TraceLines::encode_more() {
  while (next_record_ == batch_.heads().size()) {
    next_record_ = next_word_ = 0;
    WL_ASSIGN(const bool more, wlt_->next(batch_));
    if (!more) return false;
    encoder_->add_sites(wlt_->sites().subspan(encoded_sites_), encoded_);
    encoded_sites_ = wlt_->sites().size();
  }
  slice_.clear();
  for (; next_record_ < batch_.heads().size() && slice_.heads().size() < kSliceRecords;
       ++next_record_) {
    const RecordHead& head = batch_.heads()[next_record_];
    const size_t words = wlt_->sites()[head.site].payload_words();
    std::ranges::copy(batch_.words().subspan(next_word_, words),
                      slice_.add_numbered(head, words, batch_.index_of(next_record_)).begin());
    next_word_ += words;
  }
  encoded_.clear();
  next_byte_ = 0;
  encoder_->encode(wlt_->sites(), {slice_}, encoded_);
  encoded_.room(LineSource::kPadding);
  return true;
}

void TraceLines::note_cut_line() {
  cut_ = fmt::format("the file ends inside line {}", line_number());
}

std::vector<std::string> TraceLines::warnings() const {
  if (wlt_) return wlt_->warnings();
  if (cut_.empty()) return {};
  return {fmt::format("{}: {}; every whole record was read", input().path().native(), cut_)};
}

Error TraceLines::at_line(const Error& error) const {
  return {fmt::format("{}:{}: {}", input().path().native(), line_number(), error.what), error.hint};
}

}  // namespace warplens::trace
