#include "cli/completion.h"

#include "support/text.h"

namespace warplens::cli::completion {
namespace {

Value value_of(const Option& option) {
  const std::string& name = option.value_name;
  const auto& words = option.choices.empty() ? option.suggestions : option.choices;
  if (!words.empty()) return {Value::Kind::kWords, words, name == "LIST" || name == "MODES"};
  if (name == "FILE" || name == "PATH") return {Value::Kind::kFile};
  return {name == "DIR" ? Value::Kind::kFolder : Value::Kind::kNothing};
}

/// A switch's opposite is a flag of its own, since the help describes only the switch.
void add_flags(const Option& option, std::vector<Flag>& flags) {
  Flag flag{.summary = option.help.substr(0, option.help.find('\n')),
            .value_name = option.value_name,
            .value = value_of(option)};
  for (const std::string_view spelling : split_list(option.flags, ',')) {
    if (spelling.starts_with('!')) {
      flags.push_back({.spellings = {std::string(spelling.substr(1))},
                       .summary = std::string("The opposite of ").append(flag.spellings.back())});
    } else {
      flag.spellings.emplace_back(spelling);
    }
  }
  flags.push_back(std::move(flag));
}

void add_contexts(const Command& command, std::vector<std::string> path,
                  std::vector<Context>& all) {
  path.push_back(command.name);
  Context context{.path = path,
                  .flags = {{{"-h", "--help"}, "Print the options and an example"}},
                  .takes_command = command.takes_command};
  if (path.size() == 1) context.flags.push_back({{"--version"}, "Print the version"});
  if (command.dashes_are_optional) context.positional.kind = Value::Kind::kFile;
  for (const Option& option : command.options) {
    if (option.is_hidden) continue;
    if (option.is_positional()) {
      context.positional = value_of(option);
    } else {
      add_flags(option, context.flags);
    }
  }
  for (const Command& subcommand : command.subcommands) {
    if (subcommand.is_hidden) continue;
    context.subcommands.push_back(&subcommand);
    add_contexts(subcommand, path, all);
  }
  all.push_back(std::move(context));
}

}  // namespace

std::vector<Context> contexts(const Command& root) {
  std::vector<Context> all;
  add_contexts(root, {}, all);
  return all;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != special.npos) result += '\\';
    result += c;
  }
  return result;
}

}  // namespace warplens::cli::completion
