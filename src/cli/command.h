// How a command describes itself. The parser, --help and the shells' completions follow from this.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

struct Option {
  /// As "-o,--output"; "--stop,!--no-stop" for a switch with an opposite; "FILE" for a positional.
  std::string flags;
  /// Empty for a switch, which is set to "1" or "0". Shells complete FILE and PATH with files, and
  /// DIR with folders.
  std::string value_name;
  std::string help;
  std::function<Status(const std::string& value)> set;  ///< An error is bad usage.
  bool is_required = false;
  bool is_repeatable = false;
  std::vector<std::string> choices = {};      ///< If there are any, other values are bad usage.
  std::vector<std::string> suggestions = {};  ///< What shells offer, where other values are valid.
  bool is_list = false;  ///< With is_repeatable: `--pid 1,2` and `--pid 1 2` set each number.
  bool is_hidden = false;

  bool is_switch() const { return value_name.empty(); }
  bool is_positional() const { return !flags.starts_with('-'); }
};

struct Command {
  std::string name;
  std::string help;
  std::vector<std::string> examples = {};  ///< Whole command lines. A test parses each.
  std::string footer;                      ///< Follows the examples; the exit statuses, mostly.
  std::vector<Option> options;
  bool takes_command = false;        ///< After "--".
  bool dashes_are_optional = false;  ///< The first word that is no option starts the command too.
  bool refuses_repeats = false;      ///< Otherwise the last of an option's values counts.
  bool is_hidden = false;
  std::vector<Command> subcommands = {};                     ///< If there are any, one must follow.
  std::function<int(std::vector<std::string> command)> run;  ///< Returns the exit status.
};

std::vector<Command> campaign_commands();
std::vector<Command> host_commands();

}  // namespace warplens::cli
