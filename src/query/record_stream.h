// The records of a trace or a launch event file, with what earlier lines tell about them: `sass`
// from the instruction table, `caller` from a call stack and, if asked for, the source line.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "query/filter.h"
#include "query/record.h"
#include "query/source_lines.h"
#include "trace/read/trace_lines.h"

namespace warplens::query {

class RecordStream {
 public:
  static constexpr std::array<std::string_view, 4> kAddedKeys{"sass", "caller", "source_file",
                                                              "source_line"};

  /// `with_source` adds the keys source_file and source_line.
  static Result<RecordStream> open(const std::filesystem::path& path, bool with_source);

  RecordStream(RecordStream&&) noexcept;
  ~RecordStream();

  /// Lets next() leave out records that cannot pass the filter, which is much faster.
  void screen_with(const Filter& filter);

  /// Null at the end. The record lasts until the next call.
  Result<const Record*> next();

  /// Whether the last record is the kernel_metadata line.
  bool at_header() const { return at_header_; }
  /// Going by the header; 0 without one.
  uint64_t launched_warps() const { return launched_warps_; }
  uint64_t line_number() const { return lines_->line_number(); }
  const trace::Input& input() const { return lines_->input(); }
  std::vector<std::string> warnings() const;

 private:
  struct Parser;

  RecordStream(std::unique_ptr<trace::TraceLines> lines, bool with_source);

  /// False if the line was cut off.
  Result<bool> parse(const trace::TraceLines::Line& line, std::string_view& type);
  Status read_header();
  Status find_source_lines();
  Status define_callstack();
  void add_caller();
  void add_instruction_keys();

  std::unique_ptr<trace::TraceLines> lines_;
  std::unique_ptr<Parser> parser_;
  bool with_source_;
  Record record_;
  bool at_header_ = false;
  uint64_t launched_warps_ = 0;
  std::vector<std::string> sass_;  ///< As JSON, by opcode_id.
  SourceLines source_lines_;
  std::map<std::string, std::string, std::less<>> callers_;  ///< Both as JSON.
  size_t caller_bytes_ = 0;
};

}  // namespace warplens::query
