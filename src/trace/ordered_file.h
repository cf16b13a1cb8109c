// Appends numbered pieces from many threads in the order of their numbers, so that the file is a
// valid prefix whenever the process dies. It never seeks, so the file may be a pipe.
//
// A thread that finds the next piece queued writes for as long as there is one, which keeps
// wake-ups out of the serial part. A small piece is queued as a copy and its thread goes on. Any
// other waits until it is written: that is the back-pressure of a slow disk.
//
// Two such threads take turns. While one writes a step, the other draws the next into its own
// cache, from which the kernel copies much faster than from another core's.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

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
  /// The same for a failure to write. It allocates nothing, so it serves when memory has run out.
  void fail(int error_number);
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // Once every append() has returned:
  uint64_t next_sequence() const { return next_; }
  uint64_t size() const { return size_; }
  const RecordCounts& counts() const { return counts_; }
  Status status() const;
  Status close();

 private:
  struct Piece {
    std::string copy;
    std::string_view unclaimed;  ///< Of the copy, or of the bytes of a thread that waits.
    RecordCounts counts;
    bool is_admitted = false;  ///< Under the size limit.
  };
  struct Step;

  std::condition_variable& written(uint64_t sequence) {
    return written_[sequence % written_.size()];
  }
  void wake_everyone();
  void write_queued(std::unique_lock<std::mutex>& lock);
  void claim(Step& step);
  void wait_for_turn(const Step& step);
  bool write(Step& step);
  void retire_until(uint64_t end);

  std::filesystem::path path_;
  uint64_t size_limit_ = 0;

  std::mutex mutex_;
  /// Many, because waking every thread after each piece would hold up the next write.
  std::array<std::condition_variable, 64> written_;
  std::map<uint64_t, Piece> queue_;
  size_t copied_bytes_ = 0;
  uint64_t next_ = 0;  ///< The first piece that is not wholly written.
  uint64_t next_unclaimed_ = 0;
  uint64_t claimed_bytes_ = 0;
  uint64_t claimed_steps_ = 0;
  int writers_ = 0;
  Status status_;
  int error_number_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> exceeded_ = false;
  RecordCounts counts_;

  std::atomic<uint64_t> turn_ = 0;  ///< The number of the step that may be written.
  std::condition_variable turn_passed_;

  // Belong to the thread whose turn it is.
  FileDescriptor file_;
  uint64_t size_ = 0;
  uint64_t allocated_ = 0;
  bool preallocates_ = false;
};

}  // namespace warplens::trace
