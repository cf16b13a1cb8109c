#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace warplens {

/// One line that redraws itself, only on a terminal and only once the work has lasted a while.
/// It is erased on destruction. Any thread may update it, as often as it likes.
class Progress {
 public:
  /// Shows "LABEL: 1234 UNIT".
  Progress(std::string label, std::string unit, int fd = STDERR_FILENO,
           std::chrono::milliseconds delay = std::chrono::seconds(1));
  ~Progress();

  /// A `fraction` from 0 to 1 adds a percentage; a negative one means that the total is unknown.
  void update(uint64_t done, double fraction = -1);

 private:
  void draw(const std::string& text) const;

  const std::string label_;
  const std::string unit_;
  const int fd_;
  const bool on_terminal_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_draw_;
  bool drawn_ = false;
};

}  // namespace warplens
