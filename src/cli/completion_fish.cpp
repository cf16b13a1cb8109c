#include <fmt/format.h>

#include "cli/completion.h"

namespace warplens::cli {
namespace {

using completion::Value;

constexpr const char* kFunctions = R"fish(# Made by `warplens completion fish`.

# Whether the line starts with these commands, and has not reached the user's program.
function __warplens_in
    set -l words (commandline -opc)
    contains -- -- $words; and return 1
    set -e words[1]
    for name in $argv
        test "$words[1]" = $name; or return 1
        set -e words[1]
    end
    return 0
end

# Whether these commands are all that the line has so far.
function __warplens_at
    __warplens_in $argv; and test (count (commandline -opc)) -eq (count warplens $argv)
end

function __warplens_list
    set -l earlier (commandline -ct | string replace -r -- '^--[^=]*=' '' | string replace -r -- '[^,]*$' '')
    printf '%s\n' "$earlier"$argv
end

function __warplens_program
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    set -l line (string escape -- $words) (commandline -ct)
    complete -C "$line"
end

complete -c warplens -f
complete -c warplens -n 'not __warplens_in' -a '(__warplens_program)'
)fish";

std::string quoted(std::string_view text) {
  return fmt::format("'{}'", completion::escaped(text, "\\'"));
}

std::string offer(const Value& value) {
  if (value.kind == Value::Kind::kWords) {
    return fmt::format(" -f -a '{}{}{}'", value.is_comma_list ? "(__warplens_list " : "",
                       fmt::join(value.words, " "), value.is_comma_list ? ")" : "");
  }
  if (value.kind == Value::Kind::kFile) return " -F";
  return value.kind == Value::Kind::kFolder ? " -f -a '(__fish_complete_directories)'" : " -f";
}

}  // namespace

std::string fish_completion(const Command& root) {
  std::string script = kFunctions;
  for (const completion::Context& context : completion::contexts(root)) {
    const std::string start = fmt::format(
        "complete -c warplens -n '__warplens_{} {}'", context.subcommands.empty() ? "in" : "at",
        fmt::join(context.path.begin() + 1, context.path.end(), " "));
    script += '\n';
    for (const Command* command : context.subcommands) {
      script += fmt::format("{} -a {} -d {}\n", start, command->name, quoted(command->help));
    }
    for (const completion::Flag& flag : context.flags) {
      script += start;
      for (const std::string& spelling : flag.spellings) {
        const bool is_long = spelling.starts_with("--");
        script += fmt::format(" -{} {}", is_long ? 'l' : 's', spelling.substr(is_long ? 2 : 1));
      }
      if (!flag.value_name.empty()) script += fmt::format(" -r{}", offer(flag.value));
      script += fmt::format(" -d {}\n", quoted(flag.summary));
    }
    if (context.positional.kind != Value::Kind::kNothing) {
      script += fmt::format("{}{}\n", start, offer(context.positional));
    }
  }
  return script;
}

}  // namespace warplens::cli
