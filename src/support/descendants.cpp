#include "support/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "support/text.h"

namespace warplens {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::string mark() {
  return std::string("STARTED_BY_WARPLENS_").append(std::to_string(::getpid()));
}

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
  auto children = children_by_parent();
  std::vector<pid_t> found{::getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) {
      const pid_t pid = child.mapped();
      if (!inherited_.contains(pid) && (i > 0 || !is_strangers_orphan(pid))) found.push_back(pid);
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

}  // namespace warplens
