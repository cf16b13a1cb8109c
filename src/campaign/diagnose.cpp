#include "campaign/diagnose.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "campaign/reduce.h"
#include "campaign/reproduce.h"
#include "campaign/sanitizer.h"
#include "campaign/session.h"
#include "campaign/stress.h"
#include "report/read/reader.h"
#include "support/files.h"
#include "support/shell_words.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;
using analysis::Finding;

/// The command has already outlasted the check, so the debugger need not wait long.
constexpr const char* kAttachAfterS = "5";

report::FailureRate rate_of(const Tally& tally) {
  return {tally.reproductions(), tally.completed()};
}

std::vector<analysis::CodePlace> places_of(const std::vector<ListedPoint>& points) {
  std::vector<analysis::CodePlace> places;
  for (const auto& [key, kernel, pc, point] : points) {
    const bool in_callee = !point.function.empty();
    analysis::CodePlace& place = places.emplace_back();
    place.function = in_callee ? point.function : kernel;
    place.pc = in_callee ? point.function_pc : pc;
    place.sass = point.sass;
    for (const trace::DelayFrame& frame : point.frames)
      place.frames.push_back({frame.file, frame.line});
  }
  return places;
}

/// A step that fails at once has written little else.
std::string last_line(const fs::path& log) {
  const auto bytes = read_file(log, 1 << 16);
  const auto lines = split_list(bytes.ok() ? text_of(*bytes) : "", '\n');
  return lines.empty() ? "" : std::string(lines.back());
}

class Investigation {
 public:
  Investigation(const DiagnoseOptions& options, Runner& runner, const Listener& listener)
      : options_(options),
        runner_(runner),
        listener_(listener),
        report_(diagnosis_.document.report) {
    diagnosis_.document.sought = report::kRacesOrHangs;
    diagnosis_.document.command = join_shell_words(options.checked.command);
  }

  Result<Diagnosis> run() {
    WL_TRY(check());
    std::vector<Finding> races = report_.findings;
    std::erase_if(races, [](const Finding& finding) {
      return !is_race(finding) || finding.severity == analysis::Severity::kInfo;
    });
    const bool is_in_doubt = report_.exit_status() == report::ExitStatus::kUnchecked &&
                             report_.launches > 0 && report_.command_status == 0;
    if (interruption() == 0 && !races.empty()) guide(races);
    if (interruption() == 0 && !outcome().reproduced && !has_hang() &&
        (!races.empty() || is_in_doubt || options_.always_stress))
      provoke();
    if (interruption() != 0 && !outcome().reproduced)
      add_note("A signal interrupted the investigation.");
    if (outcome().reproduced && races.empty()) {
      report_.unchecked.push_back(
          {"", "the command fails under delays, for a reason that the check did not find"});
    }
    if (outcome() == report::Reproduction()) diagnosis_.document.reproduction.reset();
    return std::move(diagnosis_);
  }

 private:
  report::Reproduction& outcome() {
    auto& reproduction = diagnosis_.document.reproduction;
    return reproduction ? *reproduction : reproduction.emplace();
  }

  void add_note(const std::string& sentence) {
    outcome().note.append(outcome().note.empty() ? "" : " ").append(sentence);
  }

  bool has_hang() const { return report_.count(analysis::kind::kHang) > 0; }

  /// Runs the command under `words` as a trial, so that it gets a GPU and leaves no process.
  Result<TrialResult> run_under(const std::vector<std::string>& words, const fs::path& log) {
    Target target = options_.checked;
    target.command.insert(target.command.begin(), words.begin(), words.end());
    Trial trial = native_trial(target, options_.folder);
    trial.log = log;
    TrialResult ended;
    WL_TRY(runner_.run({&trial, 1}, [&](size_t, const TrialResult& result) {
      ended = result;
      return true;
    }));
    return ended;
  }

  Result<fs::path> racecheck() {
    listener_.progress("Running racecheck");
    const SanitizerOptions sanitizer{.program = options_.sanitizer, .output_dir = options_.folder};
    WL_ASSIGN(const auto words, sanitizer_words(sanitizer, listener_));
    ::unlink(sanitizer.log().c_str());
    WL_TRY(run_under(words, options_.folder / "racecheck.out"));
    diagnosis_.steps.emplace_back("racecheck", sanitizer.log());
    return sanitizer.log();
  }

  Result<report::Report> run_step(const std::string& step, std::vector<std::string> flags) {
    const fs::path file = options_.folder / (step + ".json");
    const fs::path log = options_.folder / (step + ".log");
    WL_TRY(prepare_output(file));
    ::unlink(file.c_str());
    flags.insert(flags.begin(), {options_.warplens, step, "--format", "json", "-o", file});
    flags.emplace_back("--");
    WL_ASSIGN(const TrialResult ended, run_under(flags, log));
    timed_out_ = ended.end == TrialEnd::kTimedOut;
    if (!fs::exists(file)) {
      const std::string why = ended.problem.empty() ? last_line(log) : ended.problem;
      return Error{
          fmt::format("`warplens {}` gave no report{}{}", step, why.empty() ? "" : ": ", why),
          "its output is in " + log.native()};
    }
    diagnosis_.steps.emplace_back(step, file);
    return report::read_report(file);
  }

  Status check() {
    std::vector<std::string> flags{"--library", options_.checked.library};
    if (const std::string& filters = options_.checked.kernel_filters; !filters.empty())
      flags.insert(flags.end(), {"-k", filters});
    if (!options_.suppressions.empty())
      flags.insert(flags.end(), {"--suppress", options_.suppressions});
    if (!options_.sanitizer.empty()) {
      WL_ASSIGN(const fs::path log, racecheck());
      flags.insert(flags.end(), {"--sanitizer-log", log});
    }
    listener_.progress(fmt::format("Checking for races and hangs; the output goes to {}",
                                   (options_.folder / "check.log").native()));
    const Result<report::Report> checked = run_step("check", flags);
    if (!checked.ok() && interruption() != 0) {
      report_.unchecked.push_back({"", "a signal interrupted the run"});
      return {};
    }
    if (!checked.ok() && !timed_out_) return checked.error();
    if (checked.ok()) report_ = *checked;
    if (timed_out_) {
      report_.command_status.reset();
      report_.unchecked.push_back({"", "the check did not finish within --timeout"});
    }
    if (report_.command_status || has_hang() || interruption() != 0) return {};

    listener_.progress(
        "The command did not finish, and the check cannot say why; running it under the debugger");
    const Result<report::Report> examined = run_step("hang", {"--after", kAttachAfterS});
    if (!examined.ok()) {
      report_.unchecked.push_back({"", examined.error().message()});
      return {};
    }
    report_.findings.insert(report_.findings.end(), examined->findings.begin(),
                            examined->findings.end());
    report_.unchecked.insert(report_.unchecked.end(), examined->unchecked.begin(),
                             examined->unchecked.end());
    return {};
  }

  /// False, with a note, if the step failed or was cut short.
  template <typename StepResult>
  bool note_step(const char* step, const Result<StepResult>& result, const fs::path& report) {
    if (result.ok()) diagnosis_.steps.emplace_back(step, report);
    const std::optional<Error> problem = result.ok() ? result->problem : result.error();
    if (problem && interruption() == 0)
      add_note(fmt::format("`{}` stopped: {}.", step, problem->message()));
    return !problem;
  }

  void guide(const std::vector<Finding>& races) {
    listener_.progress("Delaying one side of each race");
    ReproduceOptions options{.target = options_.provoked,
                             .findings = races,
                             .budget = options_.budget,
                             .trials = options_.trials,
                             .output_dir = options_.folder};
    // A delay can make it hang, and that must not use up the budget.
    if (options.target.timeout >= options.budget) options.target.timeout = {};
    const Result<ReproduceResult> result = reproduce(options, runner_, listener_);
    can_provoke_ = note_step("reproduce", result, result.ok() ? result->report : "") ||
                   (result.ok() && result->input_is_unfit);
    if (!result.ok()) return;
    outcome().method = "reproduce";
    outcome().without_delay = rate_of(result->baseline);
    if (!result->best) {
      if (!result->attempts.empty()) {
        add_note(
            fmt::format("None of {} delays aimed at the findings made the command fail. That does "
                        "not clear them.",
                        result->attempts.size()));
      }
      return;
    }
    const Attempt& best = result->attempts[*result->best];
    adopt(describe_delay(best.perturbation.points[0].point), best.perturbation.points,
          best.measured(), result->config);
    if (best.perturbation.points.size() > 1) shrink(result->config);
  }

  void provoke() {
    if (!can_provoke_) return;
    listener_.progress("Trying random delays");
    const Result<StressResult> result =
        stress({.target = options_.provoked, .output_dir = options_.folder}, runner_, listener_);
    if (!note_step("stress", result, result.ok() ? result->report : "")) {
      report_.unchecked.push_back({"", "the trials with random delays were not completed"});
    }
    if (!result.ok()) return;
    if (!result->trigger) {
      if (result->tally.completed() > 0)
        add_note(
            fmt::format("None of {} trials with random delays failed.", result->tally.completed()));
      return;
    }
    outcome().method = "stress";
    adopt(fmt::format("stall each warp at random for up to {} us",
                      result->trials[*result->trigger].delay_ns / 1000.0),
          result->points, result->tally, result->config);
    shrink(result->config);
  }

  void adopt(std::string delay, const std::vector<ListedPoint>& points, const Tally& tally,
             const fs::path& config) {
    outcome().reproduced = true;
    outcome().delay = std::move(delay);
    outcome().points = places_of(points);
    outcome().with_delay = rate_of(tally);
    outcome().replay_command = replay_line(options_.provoked, config);
  }

  void shrink(const fs::path& config) {
    if (interruption() != 0) return;
    listener_.progress("Reducing the delays");
    const ReduceOptions options{.target = options_.provoked,
                                .config = config,
                                .minimal_config = options_.folder / "minimal_config.json",
                                .report = options_.folder / "reduce_report.json",
                                .strategy = Strategy::kBisect,
                                .confirm_runs = options_.trials};
    const Result<ReduceResult> result = reduce(options, runner_, listener_);
    if (!note_step("reduce", result, options.report)) return;
    if (!result->essential.empty())
      return adopt(outcome().delay, result->essential, result->confirmation,
                   options.minimal_config);
    outcome() = {.method = outcome().method,
                 .without_delay = outcome().without_delay,
                 .note = outcome().note};
    add_note("The command also fails with every delay off, so the delays show nothing.");
    report_.unchecked.push_back({"", "the command also fails with no delay"});
    can_provoke_ = false;
  }

  const DiagnoseOptions& options_;
  Runner& runner_;
  const Listener& listener_;
  Diagnosis diagnosis_;
  report::Report& report_;
  bool timed_out_ = false;
  bool can_provoke_ = true;  ///< False once failures are known to say nothing.
};

}  // namespace

Result<Diagnosis> diagnose(const DiagnoseOptions& options, Runner& runner,
                           const Listener& listener) {
  return Investigation(options, runner, listener).run();
}

}  // namespace warplens::campaign
