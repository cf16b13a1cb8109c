// Chooses file names. They are the peer's, which hold no pid, so two processes that share a folder
// would overwrite each other. The first to lock the folder keeps the plain names, and overwrites
// what earlier runs left; the others add "_pid<N>". The ranks of a job, which may be on several
// hosts, get a folder each.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/file_descriptor.h"
#include "trace/writer.h"

namespace warplens::runtime {

class OutputFolder {
 public:
  /// Creates the folder with its parents. An empty path is the working directory.
  static Result<std::unique_ptr<OutputFolder>> open(const std::filesystem::path& as_given);

  /// "rank<N>" in a job of several ranks, going by its launcher's variables; otherwise empty.
  static std::string rank_folder();

  /// Absolute, because the program may change directory.
  const std::filesystem::path& path() const { return path_; }

  /// A path that no other launch of this process gets.
  std::filesystem::path next_trace(uint64_t checksum, std::string_view kernel,
                                   trace::Format format);

  /// For a region: goes on counting where `earlier` is, so that no trace overwrites another's.
  void count_on_from(OutputFolder& earlier);

  /// Has the paths kept from now on, for traces().
  void keep_paths() { keeps_paths_ = true; }
  std::vector<std::filesystem::path> traces();

  /// Writes the cubin on the first call, and returns the path for a trace's header.
  Result<std::string> dump_cubin(uint64_t checksum, std::string_view kernel, ByteView cubin);

 private:
  bool written_during_this_run(const std::filesystem::path& file) const;
  Status link_or_write(const std::filesystem::path& path, ByteView cubin);

  std::filesystem::path as_given_;
  std::filesystem::path path_;
  FileDescriptor lock_;
  bool owns_plain_names_ = false;
  int64_t run_start_ns_ = 0;

  std::mutex mutex_;
  std::map<std::string, uint64_t> iterations_;
  std::map<std::string, Status> dumps_;
  std::map<size_t, std::filesystem::path> latest_of_size_;
  bool keeps_paths_ = false;
  std::vector<std::filesystem::path> traces_;
};

}  // namespace warplens::runtime
