// Runs code that may crash or hang in a process of its own.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "support/result.h"

namespace warplens::doctor {

/// The child's end. Each fact is sent at once, so it outlives a crash.
class Teller {
 public:
  explicit Teller(int pipe) : pipe_(pipe) {}

  void tell(const std::string& name, const std::string& value) const;
  void tell_number(const std::string& name, uint64_t value) const;

  /// Names what the child does next, for the message if it never returns.
  void step(const std::string& what) const { tell("step", what); }

 private:
  int pipe_;
};

struct Answer {
  std::map<std::string, std::string> facts;
  std::string output;  ///< The start of its stdout and stderr.
  std::string mishap;  ///< How it crashed, timed out or exited early; empty if it did not.
  Status status;       ///< What the probe returned.

  std::string text(const std::string& name) const;
  std::optional<uint64_t> number(const std::string& name) const;

  /// The mishap, or else the probe's error; empty if all went well.
  std::string failure() const;
};

/// Forks, and gives `probe` 10 seconds. Exit handlers run only if the probe calls `exit_normally`.
Answer ask_child(const std::function<Status(const Teller&)>& probe);

/// Ends a probe that has succeeded as a program would end.
[[noreturn]] void exit_normally(const Teller& teller);

/// For probes: loads a library with all its symbols bound, or gives the loader's message.
Result<void*> load_library(const Teller& teller, const std::string& name);

/// For probes: the file that a loaded library came from.
std::filesystem::path file_of(void* library);

}  // namespace warplens::doctor
