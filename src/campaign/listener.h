#pragma once

#include <functional>
#include <string>

namespace warplens::campaign {

/// Where a campaign's messages go, one line at a time. By default, nowhere.
struct Listener {
  using Say = std::function<void(const std::string& line)>;

  Say progress = [](const std::string&) {};
  Say detail = [](const std::string&) {};  ///< For --verbose.
  Say warn = [](const std::string&) {};
};

}  // namespace warplens::campaign
