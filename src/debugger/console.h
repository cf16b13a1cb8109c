// All that an examination needs from the world, so that a recorded dialogue can stand in for it.
#pragma once

#include <chrono>
#include <string>

#include "support/result.h"
#include "support/text.h"

namespace warplens::debugger {

using Milliseconds = std::chrono::milliseconds;

class Console {
 public:
  virtual ~Console() = default;

  /// What a gdb command prints. It fails only if the debugger does, and then all later calls fail.
  virtual Result<std::string> run(const std::string& command) = 0;

  /// Resumes the process and stops it again. Returns what gdb printed meanwhile.
  virtual Result<std::string> let_run(Milliseconds time) = 0;

  /// Whether the process's host threads can reach an address too.
  virtual bool is_host_memory(uint64_t address) = 0;

  /// While set, an interrupt fails no call. It fails the first one afterwards.
  virtual void defer_interrupts(bool) {}

  /// By which to time its answers.
  virtual std::chrono::steady_clock::time_point now() { return std::chrono::steady_clock::now(); }
};

inline bool says(std::string_view answer, std::string_view part) {
  return answer.find(part) != std::string_view::npos;
}

inline std::string last_line(std::string_view answer) {
  const auto lines = split_list(answer, '\n');
  return lines.empty() ? "no message" : std::string(lines.back());
}

}  // namespace warplens::debugger
