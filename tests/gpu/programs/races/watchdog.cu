// Ends the program with status 3 when a launch outlasts CASE_TIMEOUT_S.
#include "harness.cuh"

static const bool started = [] {
  std::thread([] {
    for (;; usleep(20000)) {
      const double deadline = g_deadline;
      if (deadline > 0 && now_s() > deadline) quit(3, "watchdog", "kernel did not finish");
    }
  }).detach();
  return true;
}();
