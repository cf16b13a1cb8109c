// How a subcommand describes itself. main.cpp alone knows CLI11, which is slow to compile.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

struct Option {
  /// As "-o,--output"; "--stop,!--no-stop" for a switch with an opposite; "FILE" for a positional.
  std::string flags;
  std::string value_name;  ///< Empty for a switch, which is set to "1" or "0".
  std::string help;
  std::function<Status(const std::string& value)> set;  ///< An error is bad usage.
  bool is_required = false;
  bool is_repeatable = false;
};

struct Command {
  std::string name;
  std::string help;
  std::string footer;  ///< An example, and the exit statuses.
  std::vector<Option> options;
  bool takes_command = false;                                ///< After "--".
  std::function<int(std::vector<std::string> command)> run;  ///< Returns the exit status.
};

std::vector<Command> campaign_commands();
std::vector<Command> host_commands();

}  // namespace warplens::cli
