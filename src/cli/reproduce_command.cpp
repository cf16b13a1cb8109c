#include <fmt/format.h>

#include <algorithm>

#include "campaign/reproduce.h"
#include "cli/campaign_options.h"
#include "cli/commands.h"
#include "report/read/reader.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

struct Flags {
  CampaignOptions shared{.target = {.oracle = {.failure = campaign::Failure::kNonZero}}};
  campaign::ReproduceOptions reproduce;
  std::filesystem::path findings;
  size_t finding = 0;
};

Result<std::vector<analysis::Finding>> chosen_findings(const Flags& flags) {
  WL_ASSIGN(report::Report report, report::read_report(flags.findings));
  std::vector<analysis::Finding>& all = report.findings;
  if (flags.finding > all.size()) {
    return Error{fmt::format("--finding is {}, and {} has {}", flags.finding,
                             flags.findings.native(), all.size())};
  }
  if (flags.finding != 0) all = {analysis::Finding(all[flags.finding - 1])};
  std::erase_if(all, [&](const analysis::Finding& finding) {
    return !campaign::is_race(finding) ||
           (flags.finding == 0 && finding.severity == analysis::Severity::kInfo);
  });
  if (!all.empty()) return std::move(all);
  return Error{flags.findings.native() + " has no race to reproduce",
               "hangs need no delay, and a finding of severity info needs --finding"};
}

std::string share_of(const campaign::Tally& tally) {
  return fmt::format("{} of {}", tally.reproductions(), tally.completed());
}

void print_summary(const campaign::ReproduceOptions& options,
                   const campaign::ReproduceResult& result) {
  if (result.best) {
    const campaign::Attempt& best = result.attempts[*result.best];
    const analysis::Finding& finding = options.findings[best.perturbation.finding];
    fmt::print("Reproduced the {} in {}.\nDelay: {}\n", printable(finding.kind),
               printable(finding.kernel),
               campaign::describe_delay(best.perturbation.points[0].point));
    for (const auto& point : best.perturbation.points)
      fmt::print("  at {}\n", printable(campaign::describe_point(point)));
    fmt::print("Failures, going by {}: {} with the delay, {} without\nReplay: {}\n",
               options.target.oracle.describe(), share_of(best.measured()),
               share_of(result.baseline),
               printable(campaign::replay_line(options.target, result.config)));
  } else if (!result.attempts.empty()) {
    fmt::print(
        "Not reproduced by {} of {} delays in {:.0f} s. With no delay, {} trials failed.\n"
        "This does not clear the findings.\n",
        result.attempts.size(), result.attempts.size() + result.untried, result.seconds,
        share_of(result.baseline));
    const auto count = [&](campaign::Verdict verdict) {
      return std::ranges::count(result.attempts, verdict, &campaign::Attempt::first);
    };
    if (result.untried > 0) fmt::print("Raise --budget to try the others.\n");
    if (count(campaign::Verdict::kTimedOut) > 0)
      fmt::print("Some trials timed out. If that is the failure, give --timeout-reproduces.\n");
    if (count(campaign::Verdict::kNotDelayed) > 0)
      fmt::print("Some delays could not be applied; reproduce.log says why.\n");
  } else if (!result.problem) {
    fmt::print("Not reproduced: the time ran out before the first delay. Raise --budget.\n");
  }
  fmt::print("Report: {}\n", printable(result.report));
}

int run(Flags& flags, std::vector<std::string> words) {
  campaign::ReproduceOptions& options = flags.reproduce;
  auto findings = chosen_findings(flags);
  if (!findings.ok()) return fail(findings.error(), kExitUsage);
  if (resolve_target(flags.shared, std::move(words)) != 0) return kExitUsage;
  options.findings = *std::move(findings);
  options.target = flags.shared.target;
  options.target.inputs.push_back(flags.findings);
  const auto runner = make_runner(flags.shared, options.work_dir());
  if (!runner.ok()) return fail(runner.error(), kExitUsage);
  const auto result = campaign::reproduce(options, **runner, make_listener(flags.shared));
  if (!result.ok()) return fail(result.error(), kExitUsage);
  print_summary(options, *result);
  if (result->input_is_unfit) return fail(*result->problem, kExitUsage);
  if (result->problem) return fail_campaign(*result->problem);
  return result->best ? 0 : kExitFailure;
}

}  // namespace

Command reproduce_command() {
  const auto flags = std::make_shared<Flags>();
  campaign::ReproduceOptions& options = flags->reproduce;
  Command command{
      .name = "reproduce",
      .help = "Make a race that check found go wrong, and print a command that replays it",
      .footer =
          "Example: warplens check -f json -o races.json -- ./app; warplens reproduce races.json "
          "-- ./app\n"
          "Exit status: 0 reproduced, 1 not reproduced, 2 bad usage or input",
      .run = [flags](std::vector<std::string> words) { return run(*flags, std::move(words)); }};
  command.options = {
      {.flags = "FINDINGS",
       .value_name = "FILE",
       .help = "The JSON report of check or analyze data-race",
       .set = path_setter(flags->findings),
       .is_required = true},
      {"--finding", "N", "Only the Nth of the file, from 1\nDefault: all errors and warnings",
       count_setter(flags->finding, 1, UINT32_MAX)},
      budget_option(options.budget),
      trials_option(options.trials),
      {"-o,--output-dir", "DIR", "Default: the current directory", path_setter(options.output_dir)},
      {"-m,--dump", "FILE", "The delay that reproduced\nDefault: DIR/reproducing_config.json",
       path_setter(options.config)},
      {"--report", "FILE", "Default: DIR/reproduce_report.json", path_setter(options.report)},
  };
  add_campaign_options(command, flags->shared);
  std::ranges::find(command.options, "--timeout", &Option::flags)->help =
      "For each trial\nDefault: five times the first one's time, and at least 10";
  return command;
}

}  // namespace warplens::cli
