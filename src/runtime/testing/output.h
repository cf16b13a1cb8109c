// Reads back what the runtime wrote.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "trace/writer.h"

namespace warplens::runtime::fake {

struct ReadTrace {
  std::string file_name;
  trace::LaunchInfo launch;
  uint64_t checksum = 0;
  trace::Outcome outcome;
  std::map<uint64_t, uint32_t> records_by_warp;
  uint64_t wrong_records = 0;  ///< Torn, out of order, or after a gap.

  /// "complete: 4 warps x 5", "native: REASON" and so on, for comparing in one go.
  std::string summary() const;
};

ReadTrace read_trace(const std::filesystem::path& path);

/// A new folder that is removed afterwards.
class Folder {
 public:
  Folder();
  ~Folder();

  const std::filesystem::path& path() const { return path_; }
  std::vector<std::filesystem::path> files(std::string_view prefix,
                                           std::string_view suffix = "") const;

  /// By launch id.
  std::vector<ReadTrace> traces(std::string_view suffix = ".wlt") const;
  std::vector<std::string> summaries() const;

  /// The lines, of the files that start with `prefix`, that hold `text`.
  std::vector<std::string> lines(std::string_view text,
                                 std::string_view prefix = "cutracer_main_") const;

 private:
  std::filesystem::path path_;
};

}  // namespace warplens::runtime::fake
