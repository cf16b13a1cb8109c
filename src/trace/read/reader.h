// Reads a trace of any format as a stream of batches, in memory that does not grow with the number
// of records.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "trace/header.h"
#include "trace/read/open.h"

namespace warplens::trace {

class TraceReader {
 public:
  /// Tells the format by the first bytes, and reads the header.
  static Result<std::unique_ptr<TraceReader>> open(const std::filesystem::path& path);
  static Result<std::unique_ptr<TraceReader>> open(OpenedInput opened);

  virtual ~TraceReader() = default;

  /// Replaces `batch` with the next records, which are numbered. False at the end, and a file that
  /// was cut short ends after its last whole record. Other damage is an error that says where.
  virtual Result<bool> next(RecordBatch& batch) = 0;

  Format format() const { return format_; }

  /// Its kernel has no sites: they are found while reading.
  const TraceHeader& header() const { return header_; }

  /// Covers every record read so far.
  std::span<const Site> sites() const { return sites_; }

  const RecordCounts& counts() const { return counts_; }
  const Input& input() const { return input_; }

  // Final once next() has returned false:
  const Outcome& outcome() const { return outcome_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Whether the file holds data of a later version that was passed over.
  bool skipped_data() const { return skipped_data_; }

 protected:
  TraceReader(Input input, Format format) : input_(std::move(input)), format_(format) {}

  virtual Status read_header() = 0;

  static bool is_full(const RecordBatch& batch);
  Status add_site(Site site);
  void warn(const std::string& warning);

  Input input_;
  TraceHeader header_{.kernel = std::make_shared<KernelInfo>()};
  RecordCounts counts_;
  Outcome outcome_{Outcome::State::kUnknown, "no manifest lies beside the trace"};
  bool skipped_data_ = false;

 private:
  const Format format_;
  std::vector<Site> sites_;
  size_t site_table_bytes_ = 0;
  std::vector<std::string> warnings_;
};

std::unique_ptr<TraceReader> make_ndjson_reader(Input input, Format format);
std::unique_ptr<TraceReader> make_wlt_reader(Input input);

}  // namespace warplens::trace
