#include "trace/ordered_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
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

}  // namespace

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
  const bool my_turn = sequence == next_;
  if (!my_turn && bytes.size() <= kMaxCopiedPieceBytes && copied_bytes_ < kMaxCopiedBytes &&
      queue_.size() < kMaxCopiedPieces) {
    Piece& piece = queue_[sequence] = {.copy = std::string(bytes), .counts = counts};
    piece.unwritten = piece.copy;
    copied_bytes_ += bytes.size();
    return;
  }
  queue_[sequence] = {.unwritten = bytes, .counts = counts};
  if (my_turn) return write_queued(lock);
  written(sequence).wait(lock, [&] { return next_ > sequence || (failed() && !writing_); });
}

void OrderedFile::wake_everyone() {
  for (std::condition_variable& each : written_) each.notify_all();
}

void OrderedFile::write_queued(std::unique_lock<std::mutex>& lock) {
  writing_ = true;
  uint64_t woken = next_ + 1;  // The first piece is this thread's own.
  const auto wake_until = [&](uint64_t end) {
    for (; woken < end; ++woken) written(woken).notify_all();
  };
  while (!failed() && queue_.contains(next_)) {
    const size_t bytes = gather_parts();
    const uint64_t finished = next_;
    lock.unlock();
    wake_until(finished);
    const Status wrote = write_parts(bytes);
    lock.lock();
    if (wrote.ok()) {
      retire(bytes);
    } else if (!failed_.exchange(true)) {
      status_ = wrote;
    }
  }
  writing_ = false;
  if (failed()) return wake_everyone();
  wake_until(next_);
}

/// Takes what is queued in order, up to the file's next multiple of kStepBytes.
size_t OrderedFile::gather_parts() {
  const size_t room = kStepBytes - size_ % kStepBytes;
  size_t bytes = 0;
  parts_.clear();
  for (auto& [sequence, piece] : queue_) {
    if (sequence != next_ + parts_.size() || bytes == room || parts_.size() == kMaxParts) break;
    const bool is_full = size_limit_ > 0 && size_ + bytes >= size_limit_;
    if (!std::exchange(piece.is_admitted, true) && is_full && piece.counts.total() > 0) {
      piece.unwritten = {};
      piece.counts = {};
      exceeded_ = true;
    }
    const std::string_view part = piece.unwritten.substr(0, room - bytes);
    parts_.push_back({const_cast<char*>(part.data()), part.size()});
    bytes += part.size();
  }
  return bytes;
}

void OrderedFile::retire(size_t bytes) {
  for (size_t left = parts_.size(); left > 0; --left) {
    Piece& piece = queue_.begin()->second;
    if (piece.unwritten.size() > bytes) return piece.unwritten.remove_prefix(bytes);
    bytes -= piece.unwritten.size();
    copied_bytes_ -= piece.copy.size();
    counts_.add(piece.counts);
    queue_.erase(queue_.begin());
    ++next_;
  }
}

Status OrderedFile::write_parts(size_t bytes) {
  // ext4 accepts writes faster into blocks that it has already allocated. The size is kept, so a
  // reader never sees them.
  const uint64_t end = size_ + bytes;
  if (preallocates_ && end > std::max(allocated_, kPreallocateFrom)) {
    allocated_ = end + std::min(end, kMaxPreallocation);
    preallocates_ = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size_),
                                static_cast<off_t>(allocated_ - size_)) == 0;
  }
  if (!write_all(file_.get(), parts_)) return file_error("write", path_);
  size_ = end;
  return {};
}

void OrderedFile::fail(Error error) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) status_ = std::move(error);
  wake_everyone();
}

Status OrderedFile::close() {
  struct stat status {};
  if (::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = static_cast<uint64_t>(status.st_size);
    // Gives back the blocks that were allocated ahead.
    if (allocated_ > 0 && ::ftruncate(file_.get(), status.st_size) != 0) {
      fail(file_error("trim", path_));
    }
  }
  if (!file_.close()) fail(file_error("write", path_));
  return status_;
}

}  // namespace warplens::trace
