#include "support/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "support/files.h"

namespace warplens {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};

size_t terminal_columns(int fd) {
  winsize size{};
  return ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string label, std::string unit, int fd, std::chrono::milliseconds delay)
    : label_(std::move(label)),
      unit_(std::move(unit)),
      fd_(fd),
      on_terminal_(::isatty(fd) == 1),
      next_draw_(std::chrono::steady_clock::now() + delay) {}

Progress::~Progress() {
  if (drawn_) draw("");
}

void Progress::update(uint64_t done, double fraction) {
  if (!on_terminal_) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto now = std::chrono::steady_clock::now();
  if (!lock || now < next_draw_) return;
  next_draw_ = now + kRedrawInterval;
  drawn_ = true;

  std::string count = fmt::format(": {} {}", done, unit_);
  if (fraction >= 0) count += fmt::format(" ({:.0f}%)", 100 * std::min(fraction, 1.0));
  // A line that wraps cannot be redrawn.
  const size_t columns = terminal_columns(fd_);
  draw(label_.substr(0, columns - std::min(columns, count.size() + 1)) + count);
}

void Progress::draw(const std::string& text) const {
  write_all(fd_, bytes_of("\r" + text + "\033[K"));
}

}  // namespace warplens
