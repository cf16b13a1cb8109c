// Keeps Ctrl-C and its like from ending the process while a model thinks.
#pragma once

#include <csignal>

namespace warplens::cli {

/// Holds the signals back for as long as it lives, and swallows those that came.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  bool came();

 private:
  sigset_t held_{};
  sigset_t original_{};
  bool came_ = false;
};

}  // namespace warplens::cli
