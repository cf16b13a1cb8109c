#include <cstdlib>

#include "campaign/library.h"
#include "campaign/sanitizer.h"
#include "cli/commands.h"
#include "cli/injection.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "cli/trace_advice.h"
#include "support/shell_words.h"

namespace warplens::cli {
namespace {

struct Flags {
  campaign::SanitizerOptions sanitizer;
  std::vector<std::string> assignments;
};

int run(Flags& flags, std::vector<std::string> command) {
  export_assignments(flags.assignments);
  export_assignments(command);
  if (const auto failure = why_unrunnable("compute-sanitizer", command))
    return fail(failure->error, failure->status);
  ::unsetenv(campaign::kInjectionVariable);  // The driver serves one tool at a time.
  auto words = campaign::sanitizer_words(flags.sanitizer, {.warn = warn});
  if (!words.ok()) return fail(words.error());
  words->insert(words->end(), command.begin(), command.end());
  return execute(*words);
}

}  // namespace

Command sanitizer_command() {
  const auto flags = std::make_shared<Flags>();
  const auto add_variable = [&assignments = flags->assignments](const std::string& text) -> Status {
    if (!is_assignment(text)) return Error{"'" + text + "' is not NAME=VALUE"};
    assignments.push_back(text);
    return {};
  };
  return {
      .name = "compute-sanitizer",
      .help = "Run a command under NVIDIA's compute-sanitizer, and keep its log",
      .examples = {"warplens compute-sanitizer --tool racecheck -o out -- ./app"},
      .footer =
          "The exit status is compute-sanitizer's. `check --sanitizer-log` merges racecheck.log.",
      .options = {{.flags = "--tool",
                   .value_name = "TOOL",
                   .help = "Default: racecheck",
                   .set = text_setter(flags->sanitizer.tool),
                   .choices = {"racecheck", "memcheck", "initcheck", "synccheck"}},
                  {"-o,--output-dir", "DIR", "For TOOL.log\nDefault: the current directory",
                   path_setter(flags->sanitizer.output_dir)},
                  {"--compute-sanitizer", "PATH", "The program; searched for by default",
                   path_setter(flags->sanitizer.program)},
                  {.flags = "--env",
                   .value_name = "NAME=VALUE",
                   .help = "Set for the command. Repeatable",
                   .set = add_variable,
                   .is_repeatable = true}},
      .takes_command = true,
      .dashes_are_optional = true,
      .run = [=](std::vector<std::string> words) { return run(*flags, std::move(words)); },
  };
}

}  // namespace warplens::cli
