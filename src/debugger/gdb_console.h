// A running cuda-gdb. It is driven through its command line, with `interpreter-exec mi` for tables,
// because cuda-gdb 13.0 crashes in an attach when MI is its main interpreter.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>

#include "debugger/console.h"
#include "debugger/turn.h"
#include "support/file_descriptor.h"

namespace warplens::debugger {

class GdbConsole : public Console {
 public:
  /// `target` is 0 for a core dump. `limit` holds for each command. Once `cancelled` is set, the
  /// command under way is the last.
  GdbConsole(pid_t target, Milliseconds limit, const std::atomic<bool>& cancelled)
      : target_(target), limit_(limit), cancelled_(cancelled) {}
  GdbConsole(const GdbConsole&) = delete;
  ~GdbConsole() override { static_cast<void>(close()); }

  Status start(const std::filesystem::path& program);

  /// Detaches. A debugger that does not answer is left to do so later, since killing it while it
  /// calls a function in the process would crash the process.
  Status close();

  Result<std::string> run(const std::string& command) override;
  Result<std::string> let_run(Milliseconds time) override;
  bool is_host_memory(uint64_t address) override;
  void defer_interrupts(bool defer) override { defers_interrupts_ = defer; }
  /// It stands still during the wait for a turn.
  std::chrono::steady_clock::time_point now() override { return Console::now() - waited_; }

 private:
  Turn await_turn();
  Status send(const std::string& command);
  /// Nothing if the time runs out or the debugger ends.
  std::optional<std::string> receive(Milliseconds time);
  /// Fails, for good, if the answer says that the debugger has lost the driver.
  Result<std::string> accept(std::string answer);
  Result<std::string> await(const std::string& command);

  const pid_t target_;
  const Milliseconds limit_;
  const std::atomic<bool>& cancelled_;
  pid_t debugger_ = 0;
  FileDescriptor socket_;
  std::string received_;
  std::string end_mark_;
  std::chrono::steady_clock::duration waited_{};
  uint64_t commands_ = 0;
  bool has_ended_ = false;
  bool defers_interrupts_ = false;
  bool may_have_stop_pending_ = false;
  std::optional<Error> failure_;
};

}  // namespace warplens::debugger
