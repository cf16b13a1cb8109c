#include <fmt/format.h>
#include <unistd.h>

#include "campaign/unit.h"
#include "cli/campaign_options.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/report_delivery.h"
#include "cli/reporter.h"
#include "support/files.h"
#include "support/shell_words.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

struct Flags {
  CampaignOptions shared{.target = {.timeout = std::chrono::minutes(30),
                                    .oracle = {.failure = campaign::Failure::kNonZero}}};
  campaign::DiagnoseOptions diagnose{.folder = "warplens-diagnose"};
  ReportOptions report;
  std::string unit;
  std::vector<std::string> session_files;
  std::string out;
  std::string toolchain_version;
  bool local = false;
  bool distributed = false;
};

Result<campaign::Diagnosis> investigate(Flags& flags) {
  campaign::DiagnoseOptions& options = flags.diagnose;
  options.warplens = fs::canonical("/proc/self/exe");
  WL_ASSIGN(const auto runner, make_runner(flags.shared, options.folder));
  return campaign::diagnose(options, *runner, make_listener(flags.shared));
}

Result<int> diagnose_command_line(Flags& flags, std::vector<std::string> words) {
  if (!flags.out.empty() || !flags.session_files.empty())
    return Error{"--out and --state are for a unit", "use -o"};
  if (resolve_target(flags.shared, std::move(words)) != 0) return kExitUsage;
  WL_TRY(check_delivery(flags.report, flags.shared.target.inputs));
  flags.diagnose.checked = flags.diagnose.provoked = flags.shared.target;
  WL_ASSIGN(campaign::Diagnosis diagnosis, investigate(flags));
  return deliver(std::move(diagnosis.document), flags.report, STDOUT_FILENO);
}

/// The unit's folder becomes this process's, so names that the user gave must not depend on it.
Status enter_folder(const std::string& folder, Flags& flags) {
  if (folder.empty()) return {};
  for (std::string& name : flags.session_files) name = fs::absolute(name);
  for (std::string* name : {&flags.shared.library, &flags.diagnose.suppressions}) {
    if (!name->empty()) *name = fs::absolute(*name);
  }
  if (flags.diagnose.sanitizer.has_parent_path())
    flags.diagnose.sanitizer = fs::absolute(flags.diagnose.sanitizer);
  return ::chdir(folder.c_str()) == 0 ? Status() : file_error("enter the unit's folder", folder);
}

Result<int> diagnose_unit(Flags& flags) {
  WL_ASSIGN(const campaign::Unit unit, campaign::read_unit(flags.unit));
  if (!flags.out.empty()) flags.session_files.push_back(flags.out);
  for (const std::string& file : flags.session_files) {
    WL_TRY(check_not_an_input(file, {&flags.unit, 1}));
    WL_TRY(check_writable(file));
  }
  WL_TRY(check_delivery(flags.report, {&flags.unit, 1}));
  const fs::path started_in = fs::current_path();
  WL_TRY(enter_folder(unit.cwd, flags));
  campaign::Target& target = flags.shared.target;
  target.variables = unit.environment;
  if (target.kernel_filters.empty())
    target.kernel_filters = unit.kernel.substr(0, unit.kernel.find(','));
  if (resolve_target(flags.shared, unit.argv) != 0) return kExitUsage;
  flags.diagnose.checked = target;
  if (!unit.oracle.empty()) {
    target.oracle = {.not_interesting = unit.not_interesting,
                     .timeout_reproduces = target.oracle.timeout_reproduces};
    if (resolve_target(flags.shared, unit.oracle) != 0) return kExitUsage;
    flags.diagnose.always_stress = true;
  }
  flags.diagnose.provoked = target;

  Result<campaign::Diagnosis> diagnosis = investigate(flags);
  const std::string session = campaign::session_json(unit, diagnosis, flags.toolchain_version);
  if (flags.out.empty()) fmt::print("{}", session);
  for (const std::string& file : flags.session_files)
    WL_TRY(write_output_file(file, bytes_of(session)));
  if (!diagnosis.ok()) return fail(diagnosis.error());
  auto& reproduction = diagnosis->document.reproduction;
  if (reproduction && reproduction->reproduced && !unit.cwd.empty()) {
    reproduction->replay_command.insert(
        0, join_shell_words(std::vector<std::string>{"cd", fs::current_path()}) + " && ");
  }
  fs::current_path(started_in);
  if (flags.report.output == "-" && flags.out.empty()) flags.report.output.clear();
  if (flags.report.output.empty())
    flags.report.format = report::Format::kText;  // Standard output is the session's.
  WL_TRY(deliver(std::move(diagnosis->document), flags.report, STDERR_FILENO));
  return 0;
}

Result<int> run(Flags& flags, std::vector<std::string> words) {
  if (flags.local && flags.distributed)
    return Error{"--local and --distributed contradict each other", "drop one"};
  if (flags.distributed) return fail({"--distributed is not supported", "use --slurm"});
  if (flags.unit.empty() == words.empty()) {
    return Error{"give either a command or a unit",
                 "as in `warplens diagnose -- ./app` or `warplens diagnose unit.json`"};
  }
  flags.diagnose.folder = fs::absolute(flags.diagnose.folder).lexically_normal();
  flags.report.verbose = flags.shared.verbose;
  return flags.unit.empty() ? diagnose_command_line(flags, std::move(words)) : diagnose_unit(flags);
}

}  // namespace

Command diagnose_command() {
  const auto flags = std::make_shared<Flags>();
  campaign::DiagnoseOptions& options = flags->diagnose;
  Command command{
      .name = "diagnose",
      .help = "Check a command, explain its hang or reproduce its race, and write one report",
      .examples = {"warplens diagnose -o report.html -- ./app"},
      .footer = "Exit status: as for check",
      .options = {{"UNIT", "FILE", "CUTracer's description of a command, in place of one",
                   if_file(text_setter(flags->unit))}},
      .run = [=](const std::vector<std::string>& words) {
        return status_of([&] { return run(*flags, words); });
      }};
  add_report_options(command, flags->report, Findings::kSaved);
  std::erase_if(command.options,
                [](const Option& option) { return option.flags == "-v,--verbose"; });
  const std::vector<Option> own{
      {"--out-dir", "DIR", "For each step's files\nDefault: warplens-diagnose",
       path_setter(options.folder)},
      {"--suppress", "FILE", "Hide the findings that this file's lines match",
       if_file(text_setter(options.suppressions))},
      budget_option(options.budget),
      trials_option(options.trials),
      {"--compute-sanitizer", "PATH", "Also run this program's racecheck",
       path_setter(options.sanitizer)},
      {"--out", "FILE", "For a unit's session\nDefault: standard output",
       file_name_setter(flags->out)},
      {"--state", "FILE", "Gets a copy of it", list_appender(flags->session_files)},
      {"--toolchain-version", "TEXT", "Noted in it", text_setter(flags->toolchain_version)},
      {.flags = "--local", .set = switch_setter(flags->local), .is_hidden = true},
      {.flags = "--distributed", .set = switch_setter(flags->distributed), .is_hidden = true},
  };
  command.options.insert(command.options.end(), own.begin(), own.end());
  add_campaign_options(command, flags->shared, "For the check, and for each trial");
  return command;
}

}  // namespace warplens::cli
