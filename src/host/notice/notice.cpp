#include "host/notice/notice.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "support/byte_order_mark.h"

namespace warplens::notice {
namespace {

constexpr std::string_view kDefaultText =
    "warplens: this process tried to use a GPU but has none (CUDA_VISIBLE_DEVICES is empty). Ask "
    "your administrator how to request one.";
constexpr size_t kLongestText = 4096;
constexpr int kLongestWaitMs = 1000;  ///< For a full pipe or a stopped terminal.

std::atomic<bool> was_shown = false;
bool started_without_stderr = false;
/// Not on the stack, which may be small. The extra byte tells whether a character was cut.
char file_text[kLongestText + 1];

/// Opening a FIFO or a device may block or have effects, so only a regular file is read.
std::optional<size_t> read_start(const char* path) {
  struct stat status {};
  if (path == nullptr || ::stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const int file = ::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = ::read(file, file_text, sizeof file_text);
  ::close(file);
  return size < 0 ? std::nullopt : std::optional<size_t>(size);
}

/// Without its last newline.
std::string_view wording() {
  const std::optional<size_t> read = read_start(::secure_getenv("WARPLENS_NOTICE_FILE"));
  if (!read) return kDefaultText;
  size_t end = *read;
  if (end > kLongestText) {
    const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
    for (end = kLongestText; end > kLongestText - 3 && continues_character(file_text[end]);) --end;
  }
  const bool has_mark = std::memcmp(file_text, kByteOrderMark.data(), kByteOrderMark.size()) == 0;
  size_t size = 0;
  for (size_t i = has_mark ? kByteOrderMark.size() : 0; i < end; ++i) {
    if (file_text[i] != '\r') file_text[size++] = file_text[i];
  }
  while (size > 0 && file_text[size - 1] == '\n') --size;
  return {file_text, size};
}

/// A real stderr is inherited or made by dup2, so it does not close on exec.
bool has_stderr() { return !started_without_stderr && ::fcntl(STDERR_FILENO, F_GETFD) == 0; }

bool wants_colour() {
  const char* no_color = ::secure_getenv("NO_COLOR");
  return (no_color == nullptr || *no_color == '\0') && ::isatty(STDERR_FILENO) == 1;
}

iovec piece(std::string_view text) { return {const_cast<char*>(text.data()), text.size()}; }

/// A broken pipe, a limit on file size or a background job's terminal must not end or stop the
/// program, so their signals are held and the one that this write raised is taken back.
void write_without_signals(const iovec* pieces, int count) {
  sigset_t held, before, pending;
  sigemptyset(&held);
  for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) sigaddset(&held, signal);
  ::sigprocmask(SIG_BLOCK, &held, &before);
  ::sigpending(&pending);
  if (::writev(STDERR_FILENO, pieces, count) < 0 && (errno == EPIPE || errno == EFBIG)) {
    const int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
    sigemptyset(&held);
    sigaddset(&held, raised);
    const timespec no_wait{};
    if (sigismember(&pending, raised) == 0) ::sigtimedwait(&held, nullptr, &no_wait);
  }
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
}

void write_notice() {
  pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT};
  if (!has_stderr() || ::poll(&stream, 1, kLongestWaitMs) != 1) return;
  const std::string_view text = wording();
  if (text.empty()) return;
  const bool colour = wants_colour();
  const iovec pieces[] = {piece(colour ? "\033[1;33m" : ""), piece(text),
                          piece(colour ? "\033[0m\n" : "\n")};
  write_without_signals(pieces, std::size(pieces));
}

}  // namespace

bool mode_is(const char* mode) {
  const char* value = ::secure_getenv("WARPLENS_NOTICE");
  return value != nullptr && std::strcmp(value, mode) == 0;
}

bool is_armed() {
  const char* devices = ::secure_getenv("CUDA_VISIBLE_DEVICES");
  return devices != nullptr && *devices == '\0' && !mode_is("off");
}

void note_whether_stderr_is_open() { started_without_stderr = ::fcntl(STDERR_FILENO, F_GETFD) < 0; }

void show() {
  if (!is_armed() || was_shown.exchange(true)) return;
  const int program_errno = errno;
  int cancel_state = 0;
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  write_notice();
  ::pthread_setcancelstate(cancel_state, nullptr);
  errno = program_errno;
}

}  // namespace warplens::notice
