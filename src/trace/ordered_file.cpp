#include "trace/ordered_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <span>
#include <thread>
#include <utility>

#include "support/files.h"

namespace warplens::trace {
namespace {

constexpr size_t kMaxCopiedPieceBytes = size_t{256} << 10;
constexpr size_t kMaxCopiedBytes = size_t{8} << 20;
constexpr size_t kMaxCopiedPieces = 1024;
constexpr size_t kMaxParts = 256;
/// The page cache fills fastest when a write starts and ends on a multiple of a large size.
constexpr uint64_t kStepBytes = uint64_t{1} << 20;
constexpr uint64_t kPreallocateFrom = uint64_t{4} << 20;
constexpr uint64_t kMaxPreallocation = uint64_t{64} << 20;
constexpr int kMostWriters = 2;
/// Longer than a step takes to reach the page cache. Waking a thread takes a good part of that.
constexpr std::chrono::milliseconds kLongestSpin{1};

void draw_into_cache(std::span<const iovec> parts) {
  constexpr size_t kLineBytes = 64;
  for (const iovec& part : parts) {
    const auto* bytes = static_cast<const volatile char*>(part.iov_base);
    for (size_t at = 0; at < part.iov_len; at += kLineBytes) static_cast<void>(bytes[at]);
  }
}

}  // namespace

/// The bytes of one system call.
struct OrderedFile::Step {
  uint64_t number = 0;
  uint64_t end = 0;  ///< With it, the pieces before this one are wholly written.
  size_t bytes = 0;
  size_t part_count = 0;
  std::array<iovec, kMaxParts> parts;
};

Status OrderedFile::open(const std::filesystem::path& path, uint64_t size_limit) {
  path_ = path;
  size_limit_ = size_limit;
  // ext4 flushes a truncated file when it is closed; a new one stays in the page cache.
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
      ::access(path.c_str(), W_OK) == 0) {
    ::unlink(path.c_str());
  }
  do {
    file_ = FileDescriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  } while (!file_.valid() && errno == EINTR);
  if (!file_.valid()) return file_error("write", path);
  struct statfs system {};
  preallocates_ = ::fstatfs(file_.get(), &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
  return {};
}

void OrderedFile::append(uint64_t sequence, std::string_view bytes, const RecordCounts& counts) {
  std::unique_lock lock(mutex_);
  if (failed()) return;
  const bool is_awaited = sequence == next_unclaimed_ && writers_ == 0;
  if (!is_awaited && bytes.size() <= kMaxCopiedPieceBytes && copied_bytes_ < kMaxCopiedBytes &&
      queue_.size() < kMaxCopiedPieces) {
    Piece& piece = queue_[sequence] = {.copy = std::string(bytes), .counts = counts};
    piece.unclaimed = piece.copy;
    copied_bytes_ += bytes.size();
    return;
  }
  queue_[sequence] = {.unclaimed = bytes, .counts = counts};
  if (writers_ < kMostWriters) write_queued(lock);
  written(sequence).wait(lock, [&] { return next_ > sequence || (failed() && writers_ == 0); });
}

void OrderedFile::wake_everyone() {
  for (std::condition_variable& each : written_) each.notify_all();
}

void OrderedFile::write_queued(std::unique_lock<std::mutex>& lock) {
  ++writers_;
  uint64_t woken = next_;
  const auto wake_until = [&](uint64_t end) {
    for (; woken < end; ++woken) written(woken).notify_all();
  };
  for (Step step; !failed() && queue_.contains(next_unclaimed_);) {
    claim(step);
    const uint64_t finished = next_;
    lock.unlock();
    wake_until(finished);
    wait_for_turn(step);
    const bool is_written = !failed() && write(step);
    if (!is_written) fail(errno);  // Changes nothing after an earlier failure.
    ++turn_;
    lock.lock();
    turn_passed_.notify_one();
    woken = next_;  // The other thread wakes the owners of what it has retired.
    if (is_written) retire_until(step.end);
  }
  --writers_;
  if (failed()) return wake_everyone();
  wake_until(next_);
}

/// Takes what is queued in order, up to the file's next multiple of kStepBytes.
void OrderedFile::claim(Step& step) {
  const size_t room = kStepBytes - claimed_bytes_ % kStepBytes;
  step.bytes = step.part_count = 0;
  for (auto entry = queue_.find(next_unclaimed_); entry != queue_.end(); ++entry) {
    auto& [sequence, piece] = *entry;
    if (sequence != next_unclaimed_ || step.bytes == room || step.part_count == kMaxParts) break;
    const bool is_full = size_limit_ > 0 && claimed_bytes_ + step.bytes >= size_limit_;
    if (!std::exchange(piece.is_admitted, true) && is_full && piece.counts.total() > 0) {
      piece.unclaimed = {};
      piece.counts = {};
      exceeded_ = true;
    }
    const std::string_view part = piece.unclaimed.substr(0, room - step.bytes);
    step.parts[step.part_count++] = {const_cast<char*>(part.data()), part.size()};
    step.bytes += part.size();
    piece.unclaimed.remove_prefix(part.size());
    if (piece.unclaimed.empty()) ++next_unclaimed_;
  }
  claimed_bytes_ += step.bytes;
  step.number = claimed_steps_++;
  step.end = next_unclaimed_;
}

void OrderedFile::wait_for_turn(const Step& step) {
  const auto has_come = [&] { return turn_ == step.number; };
  if (has_come()) return;
  draw_into_cache(std::span(step.parts).first(step.part_count));
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  while (!has_come() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  if (has_come()) return;
  std::unique_lock lock(mutex_);
  turn_passed_.wait(lock, has_come);
}

void OrderedFile::retire_until(uint64_t end) {
  for (; next_ < end; ++next_) {
    const Piece& piece = queue_.begin()->second;
    copied_bytes_ -= piece.copy.size();
    counts_.add(piece.counts);
    queue_.erase(queue_.begin());
  }
}

bool OrderedFile::write(Step& step) {
  // ext4 accepts writes faster into blocks that it has already allocated. The size is kept, so a
  // reader never sees them.
  const uint64_t end = size_ + step.bytes;
  if (preallocates_ && end > std::max(allocated_, kPreallocateFrom)) {
    allocated_ = end + std::min(end, kMaxPreallocation);
    preallocates_ = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size_),
                                static_cast<off_t>(allocated_ - size_)) == 0;
  }
  if (!write_all(file_.get(), std::span(step.parts).first(step.part_count))) return false;
  size_ = end;
  return true;
}

void OrderedFile::fail(Error error) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) status_ = std::move(error);
  wake_everyone();
}

void OrderedFile::fail(int error_number) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) error_number_ = error_number;
  wake_everyone();
}

Status OrderedFile::status() const {
  if (!failed() || !status_.ok()) return status_;
  errno = error_number_;
  return file_error("write", path_);
}

Status OrderedFile::close() {
  struct stat on_disk {};
  if (::fstat(file_.get(), &on_disk) == 0 && S_ISREG(on_disk.st_mode)) {
    size_ = static_cast<uint64_t>(on_disk.st_size);
    // Gives back the blocks that were allocated ahead.
    if (allocated_ > 0 && ::ftruncate(file_.get(), on_disk.st_size) != 0) {
      fail(file_error("trim", path_));
    }
  }
  if (!file_.close()) fail(errno);
  return status();
}

}  // namespace warplens::trace
