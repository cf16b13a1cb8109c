// The processes that a command has started, however it has grouped or detached them.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace warplens {

/// Make it before the command starts. From then on, this process adopts the command's orphans.
class Descendants {
 public:
  Descendants();

  void note_command(pid_t command) { command_ = command; }

  /// Sends SIGTERM to parents before their children, and SIGKILL to what is left two seconds later.
  void end() const;

 private:
  std::vector<pid_t> living() const;
  bool is_strangers_orphan(pid_t child) const;

  pid_t command_ = 0;
  std::set<pid_t> inherited_;  ///< From the shell that became this process.
};

}  // namespace warplens
