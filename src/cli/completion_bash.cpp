#include <fmt/format.h>

#include "cli/completion.h"

namespace warplens::cli {
namespace {

using completion::Value;

/// Bash splits words at = and :, so `--format=json` and `ns::kernel` arrive as three words each.
constexpr const char* kDriver = R"sh(
_warplens_offer() {
  local word
  case $1 in
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    words) for word in "${@:2}"; do [[ $word == "$current"* ]] && COMPREPLY+=("$word"); done ;;
    list)
      local earlier=${current%"${current##*,}"}
      for word in "${@:2}"; do [[ $earlier$word == "$current"* ]] && COMPREPLY+=("$earlier$word"); done
      ;;
  esac
  return 0
}

# The user's program, from word $1 on. bash-completion knows that program's own options.
_warplens_program() {
  local first=$1
  while [[ ${COMP_WORDS[first + 1]-} == = ]] && ((first + 2 < COMP_CWORD)); do ((first += 3)); done
  if declare -F _command_offset >/dev/null; then
    _command_offset "$first"
  elif ((first == COMP_CWORD)) && [[ $current != */* ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
  else
    compopt -o default
  fi
}

_warplens() {
  local current=${COMP_WORDS[COMP_CWORD]} command=warplens i word
  local -a subcommands flags positional value
  local takes_program
  COMPREPLY=()
  [[ $current == = ]] && current=
  _warplens_describe "$command"
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == -- && $takes_program ]]; then
      _warplens_program $((i + 1))
      return
    elif [[ $word && " ${subcommands[*]-} " == *" $word "* ]]; then
      command+=" $word"
      _warplens_describe "$command"
    elif _warplens_value "$command $word"; then
      [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++))
      if ((++i >= COMP_CWORD)); then
        _warplens_offer "${value[@]}"
        return
      fi
    fi
  done
  if [[ $current == -* ]]; then
    _warplens_offer words "${flags[@]}"
  elif ((${#subcommands[@]})); then
    _warplens_offer words "${subcommands[@]}"
  elif [[ ${positional[0]} == nothing ]]; then
    _warplens_offer words "${flags[@]}"
  else
    _warplens_offer "${positional[@]}"
  fi
}

complete -F _warplens warplens
)sh";

/// The arguments of _warplens_offer.
std::string offer(const Value& value) {
  if (value.kind == Value::Kind::kWords) {
    return fmt::format("{} {}", value.is_comma_list ? "list" : "words",
                       fmt::join(value.words, " "));
  }
  if (value.kind == Value::Kind::kFile) return "file";
  return value.kind == Value::Kind::kFolder ? "folder" : "nothing";
}

}  // namespace

std::string bash_completion(const Command& root) {
  std::string commands, values;
  for (const completion::Context& context : completion::contexts(root)) {
    const std::string path = fmt::format("{}", fmt::join(context.path, " "));
    std::vector<std::string> subcommands, flags;
    subcommands.reserve(context.subcommands.size());
    for (const Command* subcommand : context.subcommands) subcommands.push_back(subcommand->name);
    for (const completion::Flag& flag : context.flags) {
      for (const std::string& spelling : flag.spellings) {
        flags.push_back(spelling);
        if (flag.value_name.empty()) continue;
        values += fmt::format("    '{} {}') value=({}) ;;\n", path, spelling, offer(flag.value));
      }
    }
    if (context.takes_command) flags.emplace_back("--");
    commands += fmt::format(
        "    '{}')\n      subcommands=({}) positional=({}) takes_program={}\n      flags=({})\n"
        "      ;;\n",
        path, fmt::join(subcommands, " "), offer(context.positional),
        context.takes_command ? "yes" : "''", fmt::join(flags, " "));
  }
  return fmt::format(
      "# Made by `warplens completion bash`.\n\n"
      "_warplens_describe() {{\n  case $1 in\n{}  esac\n}}\n\n"
      "_warplens_value() {{\n  case $1 in\n{}    *) return 1 ;;\n  esac\n}}\n{}",
      commands, values, kDriver);
}

}  // namespace warplens::cli
