#include "trace/read/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/files.h"

namespace warplens::trace {
namespace {

constexpr size_t kReadBytes = size_t{128} << 10;

}  // namespace

Result<Input> Input::open(const std::filesystem::path& path, const std::filesystem::path& name) {
  Input input;
  input.path_ = name;
  input.file_ = FileDescriptor(path == kStandardInput ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                      : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!input.file_.valid() || ::fstat(input.file_.get(), &status) != 0) {
    return file_error("read", path);
  }
  input.file_size_ = static_cast<uint64_t>(status.st_size);
  return input;
}

Result<std::string_view> Input::peek(size_t wanted) {
  while (end_ - begin_ < wanted && !at_end_) {
    if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    buffer_.resize(std::max(buffer_.size(), end_ + kReadBytes));
    WL_ASSIGN(const size_t got, read_file(std::span(buffer_).subspan(end_)));
    end_ += got;
  }
  return std::string_view(buffer_.data() + begin_, end_ - begin_);
}

Result<size_t> Input::read(std::span<char> out) {
  if (const size_t peeked = std::min(end_ - begin_, out.size()); peeked > 0 || at_end_) {
    std::memcpy(out.data(), buffer_.data() + begin_, peeked);
    skip(peeked);
    return peeked;
  }
  WL_ASSIGN(const size_t got, read_file(out));
  offset_ += got;
  return got;
}

Result<size_t> Input::read_file(std::span<char> out) {
  while (true) {
    const ssize_t got = ::read(file_.get(), out.data(), out.size());
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return file_error("read", path_);
    at_end_ = got == 0;
    return static_cast<size_t>(got);
  }
}

void Input::skip(size_t bytes) {
  ensure(bytes <= end_ - begin_, "only peeked bytes are skipped");
  begin_ += bytes;
  offset_ += bytes;
}

double Input::fraction() const {
  return file_size_ == 0 ? -1 : static_cast<double>(offset_) / static_cast<double>(file_size_);
}

}  // namespace warplens::trace
