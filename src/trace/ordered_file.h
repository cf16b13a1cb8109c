// Appends numbered pieces from many threads in the order of their numbers, so that the file is a
// valid prefix whenever the process dies. It never seeks, so the file may be a pipe.
//
// The thread whose turn it is also writes the pieces queued behind its own, which keeps wake-ups
// out of the serial part. A small piece is queued as a copy and its thread goes on. Any other waits
// until it is written: that is the back-pressure of a slow disk.
#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "support/file_descriptor.h"
#include "trace/header.h"

namespace warplens::trace {

class OrderedFile {
 public:
  /// Once the file holds `size_limit` bytes, pieces with records are dropped. 0 is no limit.
  Status open(const std::filesystem::path& path, uint64_t size_limit = 0);
  bool exceeded_size_limit() const { return exceeded_.load(std::memory_order_relaxed); }

  /// Pieces are numbered from 0, without gaps.
  void append(uint64_t sequence, std::string_view bytes, const RecordCounts& counts = {});

  /// Discards all that is not written yet. The first failure is the one that close() reports.
  void fail(Error error);
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // Once every append() has returned:
  uint64_t next_sequence() const { return next_; }
  uint64_t size() const { return size_; }
  const RecordCounts& counts() const { return counts_; }
  Status status() const { return status_; }
  Status close();

 private:
  struct Piece {
    std::string copy;
    std::string_view unwritten;  ///< Of the copy, or of the bytes of a thread that waits.
    RecordCounts counts;
    bool is_admitted = false;  ///< Under the size limit.
  };

  std::condition_variable& written(uint64_t sequence) {
    return written_[sequence % written_.size()];
  }
  void wake_everyone();
  void write_queued(std::unique_lock<std::mutex>& lock);
  size_t gather_parts();
  Status write_parts(size_t bytes);
  void retire(size_t bytes);

  std::filesystem::path path_;
  uint64_t size_limit_ = 0;

  std::mutex mutex_;
  /// Many, because waking every thread after each piece would hold up the next write.
  std::array<std::condition_variable, 64> written_;
  std::map<uint64_t, Piece> queue_;
  size_t copied_bytes_ = 0;
  uint64_t next_ = 0;
  bool writing_ = false;
  Status status_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> exceeded_ = false;
  RecordCounts counts_;

  // Belong to the thread that set `writing_`.
  FileDescriptor file_;
  std::vector<iovec> parts_;
  uint64_t size_ = 0;
  uint64_t allocated_ = 0;
  bool preallocates_ = false;
};

}  // namespace warplens::trace
