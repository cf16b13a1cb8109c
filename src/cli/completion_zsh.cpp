#include <fmt/format.h>

#include "cli/completion.h"
#include "support/shell_words.h"

namespace warplens::cli {
namespace {

using completion::Context;
using completion::escaped;
using completion::Value;

/// The user's program and its own options.
constexpr const char* kAfterDashes = R"sh(  local -i dashes=${words[(ie)--]}
  if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
  fi
)sh";

/// As a file on fpath, the script is the body of _warplens; it can also be sourced.
constexpr const char* kRegistration = R"sh(if [[ ${funcstack[1]-} == _warplens ]]; then
  _warplens "$@"
else
  compdef _warplens warplens
fi
)sh";

std::string quoted(const std::string& word) { return join_shell_words({&word, 1}); }

std::string action(const Value& value) {
  if (value.kind == Value::Kind::kWords) {
    return fmt::format("{}{}{}", value.is_comma_list ? "_sequence compadd - " : "(",
                       fmt::join(value.words, " "), value.is_comma_list ? "" : ")");
  }
  if (value.kind == Value::Kind::kFile) return "_files";
  return value.kind == Value::Kind::kFolder ? "_files -/" : " ";
}

std::string arguments_call(const Context& context) {
  std::vector<std::string> specs;
  for (const completion::Flag& flag : context.flags) {
    for (const std::string& spelling : flag.spellings) {
      const bool has_value = !flag.value_name.empty();
      const char* joint = spelling.starts_with("--") ? "=" : "+";
      std::string spec = fmt::format("*{}{}[{}]", spelling, has_value ? joint : "",
                                     escaped(flag.summary, "\\[]:"));
      if (has_value) spec += fmt::format(":{}:{}", flag.value_name, action(flag.value));
      specs.push_back(quoted(spec));
    }
  }
  if (context.positional.kind != Value::Kind::kNothing) {
    specs.push_back(quoted(fmt::format("*:argument:{}", action(context.positional))));
  }
  return fmt::format("  _arguments \\\n    {}\n", fmt::join(specs, " \\\n    "));
}

std::string subcommand_choice(const Context& context, const std::string& function) {
  std::string entries;
  for (const Command* command : context.subcommands) {
    entries +=
        fmt::format("      {}\n", quoted(fmt::format("{}:{}", command->name, command->help)));
  }
  return fmt::format(R"sh(  if (( CURRENT > 2 )); then
    shift words
    (( CURRENT-- ))
    (( $+functions[{0}_$words[1]] )) && {0}_$words[1]
    return
  elif [[ $PREFIX != -* ]]; then
    local -a entries=(
{1}    )
    _describe command entries
    return
  fi
)sh",
                     function, entries);
}

}  // namespace

std::string zsh_completion(const Command& root) {
  std::string script = "#compdef warplens\n# Made by `warplens completion zsh`.\n\n";
  for (const Context& context : completion::contexts(root)) {
    const std::string function = fmt::format("_{}", fmt::join(context.path, "_"));
    script += fmt::format("{}() {{\n{}{}{}}}\n\n", function,
                          context.subcommands.empty() ? "" : subcommand_choice(context, function),
                          context.takes_command ? kAfterDashes : "", arguments_call(context));
  }
  return script + kRegistration;
}

}  // namespace warplens::cli
