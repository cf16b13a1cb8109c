#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "support/file_descriptor.h"

namespace warplens {
namespace {

/// A closed pipe or a file size limit raises a signal that would kill the traced program. While
/// this lives, the calling thread sees them as errors only.
class WriteSignalGuard {
 public:
  WriteSignalGuard() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    ::pthread_sigmask(SIG_BLOCK, &signals_, &previous_);
  }
  ~WriteSignalGuard() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  void discard_raised() const {
    const int cause = errno;
    const timespec no_wait{};
    if (cause == EPIPE || cause == EFBIG) ::sigtimedwait(&signals_, nullptr, &no_wait);
    errno = cause;
  }

 private:
  sigset_t signals_;
  sigset_t previous_;
};

/// Not derived from the file's own name, which may already be as long as a name can be.
std::filesystem::path temporary_neighbour(const std::filesystem::path& path) {
  static std::atomic<uint64_t> serial{0};
  return path.parent_path() / fmt::format(".warplens-{}-{}.tmp", ::getpid(), serial++);
}

Status write_then_move(const std::filesystem::path& path, ByteView content,
                       int (*move)(const char* from, const char* to)) {
  const auto temporary = temporary_neighbour(path);
  FileDescriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file.valid()) return file_error("write", path);
  if (write_all(file.get(), content) && file.close() &&
      move(temporary.c_str(), path.c_str()) == 0) {
    return {};
  }
  Error error = file_error("write", path);
  ::unlink(temporary.c_str());
  return error;
}

int swap_into_place(const char* from, const char* to) {
  struct stat status {};
  if (::lstat(to, &status) != 0 || !S_ISREG(status.st_mode) ||
      ::renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE) != 0) {
    return std::rename(from, to);
  }
  return ::unlink(from);
}

}  // namespace

Error file_error(std::string_view action, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return Error{fmt::format("cannot {} {}: {}", action, path.native(), cause)};
}

bool write_all(int fd, ByteView content) {
  std::array whole{iovec{const_cast<uint8_t*>(content.data()), content.size()}};
  return write_all(fd, whole);
}

bool write_all(int fd, std::span<iovec> parts) {
  const WriteSignalGuard guard;
  for (size_t done = 0;;) {
    for (; !parts.empty() && parts.front().iov_len <= done; parts = parts.subspan(1)) {
      done -= parts.front().iov_len;
    }
    if (parts.empty()) return true;
    parts.front().iov_base = static_cast<char*>(parts.front().iov_base) + done;
    parts.front().iov_len -= done;
    const ssize_t written = ::writev(fd, parts.data(), static_cast<int>(parts.size()));
    if (written < 0 && errno != EINTR) {
      guard.discard_raised();
      return false;
    }
    done = written < 0 ? 0 : static_cast<size_t>(written);
  }
}

Result<Bytes> read_file(const std::filesystem::path& path, uint64_t max_bytes) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) return file_error("read", path);
  const Error too_large{
      fmt::format("{} is larger than the limit of {} bytes", path.native(), max_bytes)};
  if (static_cast<uint64_t>(status.st_size) > max_bytes) return too_large;

  // Pipes and /proc report no size, so the size is only a first guess.
  Bytes content(static_cast<size_t>(status.st_size) + 1);
  size_t used = 0;
  while (true) {
    if (used == content.size()) content.resize(2 * used + 4096);
    const ssize_t got = ::read(file.get(), content.data() + used, content.size() - used);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return file_error("read", path);
    if (got == 0) break;
    used += static_cast<size_t>(got);
    if (used > max_bytes) return too_large;
  }
  content.resize(used);
  return content;
}

Status write_file_atomically(const std::filesystem::path& path, ByteView content) {
  return write_then_move(path, content, std::rename);
}

bool link_if_equal(const std::filesystem::path& source, ByteView content,
                   const std::filesystem::path& target) {
  // Not a name that is written to, since a killed process leaves this one on `source`'s content.
  const auto link = temporary_neighbour(target).replace_extension(".link");
  if (::link(source.c_str(), link.c_str()) != 0) return false;
  // Compared after linking, since anyone may have replaced `source`.
  const Result<Bytes> linked = read_file(link, content.size());
  const bool is_in_place = linked.ok() && std::ranges::equal(*linked, content) &&
                           ::rename(link.c_str(), target.c_str()) == 0;
  ::unlink(link.c_str());  // Also after a rename, which leaves two names of one file as they are.
  return is_in_place;
}

Status write_output_file(const std::filesystem::path& path, ByteView content) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
    return write_file_atomically(path, content);
  }
  FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.valid() && write_all(file.get(), content) && file.close()) return {};
  return file_error("write", path);
}

Status replace_file_without_flush(const std::filesystem::path& path, ByteView content) {
  return write_then_move(path, content, swap_into_place);
}

}  // namespace warplens
