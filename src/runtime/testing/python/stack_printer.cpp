// For a real Python to load through ctypes, in place of a launch.
#include <atomic>
#include <cstdio>

#include "runtime/call_stack.h"

namespace {

std::atomic<bool> launching = false;
std::atomic<bool> hogging = false;
std::atomic<bool> printed = false;

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void print_stack(int mode) {
  const auto stack =
      warplens::runtime::take_call_stack(static_cast<warplens::trace::StackMode>(mode));
  std::printf("%s\n", stack.source.empty() ? "none" : stack.source.c_str());
  for (const std::string& frame : stack.frames) std::printf("%s\n", frame.c_str());
  std::fflush(stdout);
}

void print_stack_while_hogged(int mode) {
  launching = true;
  launching.notify_all();
  hogging.wait(false);
  print_stack(mode);
  printed = true;
  printed.notify_all();
}

void wait_for_launch() { launching.wait(false); }

/// Called with the GIL held, it is a thread that waits for a lock which the launch holds.
void hog() {
  hogging = true;
  hogging.notify_all();
  printed.wait(false);
}
}
#pragma GCC visibility pop
