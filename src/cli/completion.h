// Completion scripts for shells, derived from the commands' descriptions.
#pragma once

#include <cstdint>
#include <string_view>

#include "cli/command.h"

namespace warplens::cli {

std::string bash_completion(const Command& root);
std::string zsh_completion(const Command& root);
std::string fish_completion(const Command& root);

/// What the three have in common.
namespace completion {

struct Value {
  enum class Kind : uint8_t { kNothing, kFile, kFolder, kWords };
  Kind kind = Kind::kNothing;
  std::vector<std::string> words = {};
  bool is_comma_list = false;
};

struct Flag {
  std::vector<std::string> spellings;
  std::string summary;
  std::string value_name;  ///< Empty for a switch.
  Value value;
};

/// What may follow one command's name. Nothing hidden is in it.
struct Context {
  std::vector<std::string> path;  ///< As {"warplens", "analyze", "tma"}.
  std::vector<const Command*> subcommands;
  std::vector<Flag> flags;
  Value positional;
  bool takes_command = false;
};

/// One for `root` and for each command below it.
std::vector<Context> contexts(const Command& root);

/// The text with a backslash before each of `special`.
std::string escaped(std::string_view text, std::string_view special);

}  // namespace completion
}  // namespace warplens::cli
