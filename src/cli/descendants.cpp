#include "cli/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = parse_unsigned(entry->path().filename().native());
    std::string text;
    if (!pid || !std::getline(std::ifstream(entry->path() / "stat"), text, '\0')) continue;
    // The name before it may hold anything.
    std::istringstream fields(text.substr(text.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent) children.emplace(parent, static_cast<pid_t>(*pid));
  }
  return children;
}

}  // namespace

Descendants::Descendants() {
  siginfo_t unused{};
  if (::waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0) {
    const std::vector<pid_t> earlier = living();
    inherited_.insert(earlier.begin(), earlier.end());
  }
  // An orphan of theirs could not be told from the command's.
  if (inherited_.empty()) ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<pid_t> Descendants::living() const {
  auto children = children_by_parent();
  std::vector<pid_t> found{::getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) {
      if (!inherited_.contains(child.mapped())) found.push_back(child.mapped());
    }
  }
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

}  // namespace warplens::cli
