#pragma once

#include <csignal>
#include <cstdint>
#include <functional>
#include <thread>

namespace warplens::runtime {

/// Threads that start in its scope never get the program's signals.
class BlockedSignals {
 public:
  BlockedSignals();
  ~BlockedSignals();

 private:
  sigset_t previous_{};
};

/// Starts a thread that takes none of the program's signals. A closed pipe or a file size limit
/// is then an error for it to handle, and not the end of the process.
std::jthread start_thread(const char* name, std::function<void()> body);

/// How many processors this process may run on.
uint32_t usable_processors();

}  // namespace warplens::runtime
