#include "trace/ordered_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "support/files.h"

namespace warplens::trace {
namespace {

constexpr size_t kMaxCopiedPieceBytes = size_t{256} << 10;
constexpr size_t kMaxCopiedBytes = size_t{8} << 20;
constexpr size_t kMaxCopiedPieces = 1024;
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
    queue_.emplace(sequence, Piece{.copy = std::string(bytes), .counts = counts});
    copied_bytes_ += bytes.size();
    return;
  }
  queue_.emplace(sequence, Piece{.borrowed = bytes, .counts = counts});
  if (my_turn) return write_queued(lock);
  written_.wait(lock, [&] { return next_ > sequence || (failed() && !writing_); });
}

void OrderedFile::write_queued(std::unique_lock<std::mutex>& lock) {
  writing_ = true;
  while (!failed() && !queue_.empty() && queue_.begin()->first == next_) {
    const Piece piece = std::move(queue_.extract(queue_.begin()).mapped());
    lock.unlock();
    written_.notify_all();
    const bool drops = size_limit_ > 0 && size_ >= size_limit_ && piece.counts.total() > 0;
    const Status wrote = drops ? Status() : write(piece.copy.empty() ? piece.borrowed : piece.copy);
    lock.lock();
    copied_bytes_ -= piece.copy.size();
    ++next_;
    if (drops) {
      exceeded_ = true;
    } else if (wrote.ok()) {
      counts_.add(piece.counts);
    } else if (!failed_.exchange(true)) {
      status_ = wrote;
    }
  }
  writing_ = false;
  written_.notify_all();
}

Status OrderedFile::write(std::string_view bytes) {
  // ext4 accepts writes faster into blocks that it has already allocated. The size is kept, so a
  // reader never sees them.
  const uint64_t end = size_ + bytes.size();
  if (preallocates_ && end > std::max(allocated_, kPreallocateFrom)) {
    allocated_ = end + std::min(end, kMaxPreallocation);
    preallocates_ = ::fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size_),
                                static_cast<off_t>(allocated_ - size_)) == 0;
  }
  if (!write_all(file_.get(), bytes_of(bytes))) return file_error("write", path_);
  size_ = end;
  return {};
}

void OrderedFile::fail(Error error) {
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) status_ = std::move(error);
  written_.notify_all();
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
