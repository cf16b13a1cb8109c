#include "support/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/process_tree.h"

namespace warplens {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::string mark() {
  return std::string("STARTED_BY_WARPLENS_").append(std::to_string(::getpid()));
}

}  // namespace

Descendants::Descendants() {
  siginfo_t unused{};
  if (::waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0) {
    const std::vector<pid_t> earlier = living();
    inherited_.insert(earlier.begin(), earlier.end());
  }
  if (!inherited_.empty()) ::setenv(mark().c_str(), "1", 1);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

/// The orphans of inherited children are adopted too, but lack the mark.
bool Descendants::is_strangers_orphan(pid_t child) const {
  if (inherited_.empty() || child == command_) return false;
  const std::string entry = mark() + "=1";
  std::ifstream environment(fs::path("/proc") / std::to_string(child) / "environ");
  for (std::string variable; std::getline(environment, variable, '\0');) {
    if (variable == entry) return false;
  }
  return true;
}

std::vector<pid_t> Descendants::living() const {
  std::vector<pid_t> found = family_of(::getpid(), [this](pid_t parent, pid_t child) {
    return !inherited_.contains(child) && (parent != ::getpid() || !is_strangers_orphan(child));
  });
  found.erase(found.begin());
  return found;
}

void Descendants::end() const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (const pid_t pid : living()) ::kill(pid, SIGTERM);
  // One that is stuck in the driver, or that is another user's, may never go.
  while (Clock::now() - start < 7s) {
    std::this_thread::sleep_for(20ms);
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    const std::vector<pid_t> left = living();
    if (left.empty()) return;
    if (Clock::now() - start < 2s) continue;
    for (const pid_t pid : left) ::kill(pid, SIGKILL);
  }
}

}  // namespace warplens
