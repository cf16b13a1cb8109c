#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/injection.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "cli/setting_options.h"
#include "cli/trace_advice.h"
#include "support/files.h"
#include "support/shell_words.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

struct TraceOptions {
  GivenSettings settings;
  std::string library;
};

/// In CUTracer's words, for the scripts that read it.
void print_banner(const trace::Settings& settings, const std::vector<std::string>& command) {
  if (settings.mirror == trace::Mirror::kOff) return;
  const std::string rule = std::string(60, '=') + "\n";
  std::string banner = fmt::format("{}CUTracer Configuration:\n  {} = {}\n", rule,
                                   kInjectionVariable, environment_value(kInjectionVariable));
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (const auto given = settings.given.find(spec.variable); given != settings.given.end()) {
      banner += fmt::format("  {} = {}\n", spec.shown_name(), printable(given->second));
    }
  }
  banner += fmt::format("{0}Running: {1}\n{0}", rule, printable(join_shell_words(command)));
  write_all(settings.mirror == trace::Mirror::kStdout ? STDOUT_FILENO : STDERR_FILENO,
            bytes_of(banner));
}

int run_trace(const TraceOptions& options, std::vector<std::string> command) {
  std::set<std::string> set_by_flag = export_flags(options.settings);
  for (const std::string& variable : export_assignments(command)) set_by_flag.erase(variable);
  auto settings = trace::settings_from_environment(set_by_flag);
  if (!settings.ok()) return fail(settings.error(), kExitUsage);
  if (const auto failure = why_unrunnable("trace", command)) {
    return fail(failure->error, failure->status);
  }
  const Status ready = export_injection(options.library, *settings);
  if (!ready.ok()) return fail(ready.error());

  print_banner(*settings, command);
  for (const std::string& warning : settings->warnings) warn(warning);
  if (const auto warning = scrubbing_launcher(command)) warn(*warning);
  return execute(command);  // Which passes the command's status and signals through.
}

}  // namespace

Command trace_command() {
  const auto options = std::make_shared<TraceOptions>();
  Command command{
      .name = "trace",
      .help = "Run a command and trace its GPU kernels",
      .examples = {"warplens trace -i reg_trace -k gemm -o out -- python model.py"},
      .footer = "Exit status: the command's",
      .takes_command = true,
      .dashes_are_optional = true,
      .refuses_repeats = true,
      .run = [=](std::vector<std::string> words) { return run_trace(*options, std::move(words)); }};
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (!spec.is_flag_of_trace()) continue;
    command.options.push_back(setting_option(spec, true, options->settings));
  }
  command.options.push_back(
      {"--library,--cutracer-so", "PATH", "The library to inject", text_setter(options->library)});
  return command;
}

}  // namespace warplens::cli
