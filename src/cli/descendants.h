// The processes that a command has started, however it has grouped or detached them.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace warplens::cli {

/// Make it before the command starts. From then on, this process adopts the command's orphans,
/// unless it has other children.
class Descendants {
 public:
  Descendants();

  /// Sends SIGTERM to parents before their children, and SIGKILL to what is left two seconds later.
  void end() const;

 private:
  std::vector<pid_t> living() const;

  std::set<pid_t> inherited_;  ///< From the shell that became this process.
};

}  // namespace warplens::cli
