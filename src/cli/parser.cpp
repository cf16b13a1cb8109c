#include "cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "support/suggest.h"

namespace warplens::cli {
namespace {

using Words = std::vector<std::string>;

void set(const Option& option, const std::string& value) {
  if (const Status taken = option.set(value); !taken.ok()) {
    throw CLI::ValidationError(option.flags.substr(option.flags.rfind(',') + 1),
                               taken.error().message());
  }
}

CLI::Option* add_switch(CLI::App& parser, const Option& option) {
  const auto set_count = [&](int64_t count) { set(option, count > 0 ? "1" : "0"); };
  CLI::Option* added = parser.add_flag_function(option.flags, set_count, option.help);
  // CLI11 would answer `--json=maybe` with a bare std::invalid_argument.
  return added->take_last()->each([added](const std::string& value) {
    if (bool is_on = false; !CLI::detail::lexical_cast(value, is_on)) {
      throw CLI::ConversionError(added->get_name(), Words{value});
    }
  });
}

CLI::Option* add_repeatable(CLI::App& parser, const Option& option) {
  const auto set_each = [&](const Words& values) {
    for (const std::string& value : values) set(option, value);
  };
  CLI::Option* added = parser.add_option_function<Words>(option.flags, set_each, option.help);
  if (option.is_list) added->delimiter(',');
  const bool takes_several = option.is_positional() || option.is_list;
  if (!takes_several && !option.is_required) added->option_text(option.value_name);
  return added->allow_extra_args(takes_several)->take_all();
}

CLI::Option* add_single(CLI::App& parser, const Option& option, bool refuses_repeats) {
  const auto set_one = [&](const std::string& value) { set(option, value); };
  CLI::Option* added = parser.add_option_function<std::string>(option.flags, set_one, option.help);
  return refuses_repeats ? added : added->take_last();
}

void add_option(CLI::App& parser, const Option& option, bool refuses_repeats) {
  CLI::Option* added = option.is_switch()     ? add_switch(parser, option)
                       : option.is_repeatable ? add_repeatable(parser, option)
                                              : add_single(parser, option, refuses_repeats);
  if (!option.is_switch()) added->type_name(option.value_name)->required(option.is_required);
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
  if (option.is_hidden) added->group("");
}

std::string footer_of(const Command& command) {
  std::string footer;
  for (const std::string& example : command.examples) {
    footer.append("Example: ").append(example).append("\n");
  }
  footer += command.footer;
  if (footer.ends_with('\n')) footer.pop_back();
  return footer;
}

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Command& command)
      : shows_command_(command.takes_command &&
                       std::ranges::none_of(command.options, &Option::is_positional)) {}

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = CLI::Formatter::make_usage(app, std::move(name));
    if (shows_command_) usage.insert(usage.find_last_not_of('\n') + 1, " -- COMMAND...");
    return usage;
  }

  /// Without the value that CLI11 shows after a switch's opposite.
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = CLI::Formatter::make_option_name(option, is_positional);
    return CLI::detail::find_and_replace(name, "{false}", "");
  }

 private:
  bool shows_command_;
};

void describe(CLI::App& parser, const Command& command) {
  parser.formatter(std::make_shared<HelpFormatter>(command));
  for (const Option& option : command.options) add_option(parser, option, command.refuses_repeats);
  for (const Command& subcommand : command.subcommands) {
    CLI::App& child = *parser.add_subcommand(subcommand.name, subcommand.help);
    child.group(subcommand.is_hidden ? "" : "Commands");
    if (!subcommand.subcommands.empty()) child.require_subcommand(1);
    describe(child, subcommand);
  }
  parser.footer(footer_of(command));
  parser.prefix_command(command.dashes_are_optional);
}

const Command* subcommand_named(const Command& parent, const std::string& name) {
  const auto found = std::ranges::find(parent.subcommands, name, &Command::name);
  return found == parent.subcommands.end() ? nullptr : &*found;
}

/// The last command that the leading words name, and the first word after its name.
std::pair<const Command*, std::string> leading_command(const Command& root, const Words& words) {
  const Command* command = &root;
  for (const std::string& word : words) {
    const Command* next = subcommand_named(*command, word);
    if (next == nullptr) return {command, word};
    command = next;
  }
  return {command, ""};
}

Error unknown_command(const Command& parent, const std::string& word) {
  std::vector<std::string_view> names;
  for (const Command& command : parent.subcommands) {
    if (subcommand_named(command, word) != nullptr) {
      return {std::string("unknown command '").append(word).append("'"),
              std::string("did you mean '").append(command.name).append(" ").append(word) + "'?"};
    }
    if (!command.is_hidden) names.push_back(command.name);
  }
  return unknown_word("command", word, names);
}

}  // namespace

int parse_and_run(const Command& root, Words arguments) {
  CLI::App app(root.help, root.name);
  app.set_version_flag("--version", "warplens, version " WARPLENS_VERSION);
  app.require_subcommand(0, 1);
  describe(app, root);

  // The words of the user's program are not ours to parse.
  const auto [named, next_word] = leading_command(root, arguments);
  const auto dashes = named->takes_command ? std::ranges::find(arguments, "--") : arguments.end();
  const Words from_dashes(dashes, arguments.end());
  arguments.erase(dashes, arguments.end());
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const bool is_misspelt =
        !named->subcommands.empty() && !next_word.empty() && !next_word.starts_with('-');
    return fail(
        is_misspelt ? unknown_command(*named, next_word) : Error{error.what(), "see --help"},
        kExitUsage);
  }

  const CLI::App* parser = &app;
  const Command* command = &root;
  while (!parser->get_subcommands().empty()) {
    parser = parser->get_subcommands().front();
    command = subcommand_named(*command, parser->get_name());
  }
  if (!command->run) {
    std::fputs(parser->help().c_str(), stderr);
    return kExitUsage;
  }
  Words words = command->dashes_are_optional ? parser->remaining() : Words();
  const bool dashes_end_options = words.empty() && !from_dashes.empty();
  words.insert(words.end(), from_dashes.begin() + dashes_end_options, from_dashes.end());
  return command->run(std::move(words));
}

}  // namespace warplens::cli
