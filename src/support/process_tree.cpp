#include "support/process_tree.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "support/text.h"

namespace warplens {
namespace {

namespace fs = std::filesystem;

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

std::vector<pid_t> family_of(pid_t pid, const std::function<bool(pid_t, pid_t)>& admits) {
  auto children = children_by_parent();
  std::vector<pid_t> family{pid};
  for (size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) {
      if (!admits || admits(family[i], child.mapped())) family.push_back(child.mapped());
    }
  }
  return family;
}

}  // namespace warplens
