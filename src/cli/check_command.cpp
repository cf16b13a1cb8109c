#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/child.h"
#include "cli/commands.h"
#include "cli/injection.h"
#include "cli/reporter.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "cli/setting_options.h"
#include "cli/trace_advice.h"
#include "report/journal.h"
#include "report/read/journals.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

struct CheckOptions {
  GivenSettings settings;
  std::string library;
  ReportOptions report;
};

class ResultsFolder {
 public:
  ResultsFolder() = default;
  ResultsFolder(const ResultsFolder&) = delete;
  ~ResultsFolder() {
    std::error_code ignored;
    if (!path_.empty()) fs::remove_all(path_, ignored);
  }

  Status create() {
    const std::string_view chosen = environment_value("TMPDIR");
    const fs::path parent = fs::absolute(chosen.empty() ? "/tmp" : chosen);
    std::string name = parent / "warplens-check-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
      return Error{file_error("create a folder in", parent).what, "set TMPDIR to a writable one"};
    }
    path_ = name;
    return report::prepare_journals(path_);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// A filter left over from `trace` would otherwise hide races.
void drop_inherited_settings() {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (spec.under_check == trace::UnderCheck::kFlagOrVariable) continue;
    for (const char* variable : spec.variables()) {
      if (environment_value(variable).empty()) continue;
      const bool has_flag = spec.is_flag_of_check();
      warn(fmt::format("check ignores {}{}{}", variable, has_flag ? "; use " : "",
                       has_flag ? spec.long_flag() : ""));
      ::unsetenv(variable);
    }
  }
}

Result<trace::Settings> export_settings(const CheckOptions& options, const fs::path& results) {
  drop_inherited_settings();
  GivenSettings flags = options.settings;
  flags.try_emplace("WARPLENS_TRACE_FORMAT", "wlt");
  flags[trace::kResultsVariable] = results;
  return trace::settings_from_environment(export_flags(flags));
}

Result<int> check(const CheckOptions& options, std::vector<std::string> command) {
  export_assignments(command);
  if (const auto failure = why_unrunnable("check", command)) return failure->error;
  ResultsFolder results;
  WL_TRY(results.create());
  WL_ASSIGN(trace::Settings settings, export_settings(options, results.path()));
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, files_named_by(command)));
  WL_TRY(export_injection(options.library, settings));
  for (const std::string& warning : settings.warnings) warn(warning);
  if (const auto warning = scrubbing_launcher(command)) warn(*warning);

  const fs::path marker = results.path() / report::kHungMarker;
  WL_ASSIGN(const ChildEnd end,
            run_child(command, [&] { return ::access(marker.c_str(), F_OK) == 0; }));
  report::Collector& collector = reporter.collector();
  report::read_journals(results.path(), collector);
  report::note_if_idle(collector, "the command");
  if (end.interrupted) collector.add(report::Unchecked{"", "a signal interrupted the run"});
  if (!end.was_ended) return reporter.deliver(end.status, STDERR_FILENO);
  collector.add(report::Unchecked{"", "the command was ended, since a kernel did not finish"});
  return reporter.deliver(std::nullopt, STDERR_FILENO);
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<CheckOptions>();
  Command command{
      .name = "check",
      .help = "Run a command and report its kernels' races and hangs",
      .examples = {"warplens check -- python model.py", "warplens check --fast -- python train.py",
                   "warplens check --memory shared -k gemm -f json -o races.json -- ./app"},
      .footer =
          "Exit status: 0 clean, 1 findings, 2 bad usage, 3 not all was checked, 4 the command "
          "failed",
      .takes_command = true,
      .dashes_are_optional = true,
      .refuses_repeats = true,
      .run = [=](const std::vector<std::string>& words) {
        return status_of([&] { return check(*options, words); });
      }};
  add_report_options(command, options->report, Findings::kRaces);
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (!spec.is_flag_of_check()) continue;
    Option option = setting_option(spec, spec.under_check == trace::UnderCheck::kFlagOrVariable,
                                   options->settings);
    if (option.flags == "--trace-format") {
      option.help = "For --save-traces: wlt, ndjson or zstd\nDefault: wlt";
      option.suggestions = {"wlt", "ndjson", "zstd"};
    }
    command.options.push_back(std::move(option));
  }
  command.options.push_back(
      {"--library", "PATH", "The library to inject", text_setter(options->library)});
  return command;
}

}  // namespace warplens::cli
