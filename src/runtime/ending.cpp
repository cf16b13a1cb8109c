#include "runtime/ending.h"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "report/journal.h"
#include "support/files.h"

namespace warplens::runtime {

void end_process(const trace::Settings& settings) {
  using namespace std::chrono_literals;
  // Dying first would let a script go on to its next command.
  if (!settings.results_dir.empty() &&
      replace_file_without_flush(settings.results_dir / report::kHungMarker, {}).ok()) {
    std::this_thread::sleep_for(3s);
  }
  ::kill(::getpid(), SIGTERM);
  std::this_thread::sleep_for(2s);
  ::kill(::getpid(), SIGKILL);
  ::_exit(128 + SIGKILL);  // A container's first process cannot kill itself.
}

}  // namespace warplens::runtime
