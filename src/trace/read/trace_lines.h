// A trace of any format as lines of text, for the commands that work on keys and not on the record
// model. A wlt file gives the lines that converting it would write.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/encoder.h"
#include "trace/read/line_source.h"
#include "trace/read/reader.h"

namespace warplens::trace {

class TraceLines {
 public:
  using Line = LineSource::Line;

  static Result<std::unique_ptr<TraceLines>> open(const std::filesystem::path& path);

  /// Nothing at the end. Lines are padded as LineSource's are, and errors say where.
  Result<std::optional<Line>> next();

  /// As LineSource's.
  void screen_with(LineTest unwanted) {
    if (text_) text_->screen_with(std::move(unwanted));
  }

  /// For a caller that finds the last line unfinished.
  void note_cut_line();
  /// That the file was cut short, or that data was passed over. Final at the end.
  std::vector<std::string> warnings() const;

  /// "PATH:LINE: " before the cause.
  Error at_line(const Error& error) const;

  Format format() const { return format_; }
  const Input& input() const { return wlt_ ? wlt_->input() : *input_; }
  uint64_t line_number() const { return wlt_ ? lines_read_ : text_->line_number(); }
  /// With its source lines. Null for the formats whose header is just the first line.
  const KernelInfo* kernel() const { return wlt_ ? wlt_->header().kernel.get() : nullptr; }

 private:
  Result<std::optional<Line>> next_encoded();
  /// False at the end.
  Result<bool> encode_more();

  Format format_ = Format::kNdjson;
  uint64_t lines_read_ = 0;
  std::string cut_;

  std::optional<Input> input_;
  std::optional<LineSource> text_;

  std::unique_ptr<TraceReader> wlt_;
  std::unique_ptr<Encoder> encoder_;
  size_t encoded_sites_ = 0;
  RecordBatch batch_;
  RecordBatch slice_;
  size_t next_record_ = 0;
  size_t next_word_ = 0;
  Buffer encoded_;
  size_t next_byte_ = 0;
};

}  // namespace warplens::trace
