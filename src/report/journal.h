// What one process has found so far, in a file that is true at every moment, so that a kill loses
// nothing. `warplens check` reads it with read/journals.h.
//
// Each line is a JSON object that starts with a count of fixed width:
//   {"count":                   3,"checked":"kernel"}
// A line is appended once. After that only its count is overwritten, so the file grows with the
// number of different things to say and not with the number of launches.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "report/report.h"
#include "support/file_descriptor.h"
#include "support/result.h"

namespace warplens::report {

/// A file in the results folder, which a process removes when it cannot write. That works even with
/// a full disk or no free descriptor.
inline constexpr std::string_view kIntactMarker = "intact";
/// A process puts this there to have the whole command ended.
inline constexpr std::string_view kHungMarker = "hung";
inline constexpr std::string_view kJournalPrefix = "process-";

/// Any thread may call any function.
class Journal {
 public:
  /// The file stays locked while this process lives.
  static Result<std::unique_ptr<Journal>> create(const std::filesystem::path& folder);
  Journal(std::filesystem::path folder, FileDescriptor file);

  /// Tells readers that nothing more will come, although this process lives on.
  void unlock();

  void launch_started(const std::string& kernel);
  void launch_ended(const std::string& kernel);

  /// As in Collector, but the count is given apart.
  void add(const Finding& finding, uint64_t count);
  void add(const Unchecked& unchecked);
  void add(const Skipped& skipped);
  void add_checked(const std::string& kernel, uint64_t launches);

 private:
  struct Line {
    uint64_t offset = 0;
    uint64_t count = 0;
  };

  void add_unchecked(const Unchecked& unchecked);
  /// The sum wraps, which is how a count goes down.
  void add_to(const std::string& keys, uint64_t count);
  Line append(const std::string& keys, uint64_t count);
  void increase(Line& line, uint64_t count);
  void write_at(uint64_t offset, std::string_view text);

  const std::filesystem::path folder_;
  const FileDescriptor file_;

  std::mutex mutex_;
  std::unordered_map<std::string, Line> lines_;                    ///< By their keys.
  std::array<std::unordered_map<std::string, Line>, 3> findings_;  ///< By severity and identity.
  size_t unchecked_lines_ = 0;
  bool dropped_findings_ = false;
  uint64_t size_ = 0;
  bool failed_ = false;
};

}  // namespace warplens::report
