#include <fmt/core.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/child.h"
#include "cli/hang_report.h"
#include "cli/injection.h"
#include "cli/output_file.h"
#include "cli/reporter.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "cli/trace_advice.h"
#include "debugger/family_watch.h"
#include "debugger/records.h"
#include "debugger/session.h"
#include "debugger/target.h"
#include "support/cuda_tools.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

using debugger::Examination;
using debugger::SessionOptions;

struct HangOptions {
  std::vector<int> pids;
  std::optional<uint32_t> after_s;
  std::vector<std::string> command;
  std::string core;
  std::string records;
  std::string dialogues;
  uint32_t timeout_s = 60;
  ReportOptions report;
};

constexpr uint64_t kLongestWaitS = 1'000'000;

struct Outcome {
  std::vector<Examination> examinations;
  std::optional<int> command_status;
};

std::atomic<bool> interrupted = false;

/// The debugger has to detach before this process ends.
void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (std::signal(signal, [](int) { interrupted = true; }) == SIG_IGN)
      std::signal(signal, SIG_IGN);
  }
}

Result<Outcome> examine_pids(const SessionOptions& session, const std::vector<int>& listed) {
  const std::set<pid_t> pids(listed.begin(), listed.end());
  for (const pid_t pid : pids) {
    if (!debugger::exists(pid))
      return Error{fmt::format("there is no process {}", pid), "nvidia-smi lists those on a GPU"};
  }
  catch_interrupts();
  std::vector<std::future<Examination>> running;
  running.reserve(pids.size());
  for (const pid_t pid : pids) {
    running.push_back(std::async(std::launch::async, [&session, pid] {
      return debugger::examine(session, pid, debugger::Patience::kFirstVerdict, interrupted);
    }));
  }
  Outcome outcome;
  for (auto& examination : running) outcome.examinations.push_back(examination.get());
  return outcome;
}

Result<Outcome> examine_core(const SessionOptions& session, const std::string& core) {
  catch_interrupts();
  Examination examination = debugger::examine(session, core, interrupted);
  if (examination.failure) return *examination.failure;
  return Outcome{{std::move(examination)}};
}

Result<Outcome> examine_command(const SessionOptions& session, const HangOptions& options,
                                const std::vector<std::string>& command) {
  using Clock = std::chrono::steady_clock;
  debugger::FamilyWatch watch(session);
  // Yama lets only ancestors attach, and cuda-gdb is the command's sibling.
  ::pthread_atfork(nullptr, nullptr, [] { ::prctl(PR_SET_PTRACER, ::getppid()); });
  const auto start = Clock::now() + std::chrono::seconds(options.after_s.value_or(0));
  const auto is_stuck = [&] { return Clock::now() >= start && watch.has_found_hang(); };
  WL_ASSIGN(const ChildEnd end, run_child(command, is_stuck));
  Outcome outcome{watch.finish()};
  if (end.was_ended) return outcome;
  outcome.command_status = end.status;
  if (end.interrupted) {
    outcome.examinations.push_back({.failure = Error{"a signal interrupted the run"}});
    return outcome;
  }
  // Whatever the samples left open, a command that ends was not stuck. But nothing is said for a
  // process that could not be watched.
  for (Examination& examination : outcome.examinations) {
    if (examination.failure) continue;
    examination.verdict = {.kind = debugger::Verdict::Kind::kNoHang,
                           .samples = examination.verdict.samples,
                           .notes = {"the command ended by itself"}};
  }
  return outcome;
}

Status check_usage(const HangOptions& options, const std::vector<std::string>& command) {
  const int sources =
      int{!options.pids.empty()} + int{options.after_s.has_value()} + int{!options.core.empty()};
  if (sources != 1 || (options.after_s.has_value() == command.empty())) {
    return Error{"hang needs one thing to examine",
                 "write --pid PID, --core FILE, or --after SECONDS -- COMMAND..."};
  }
  if (command.empty()) return {};
  if (const auto failure = why_unrunnable("hang", command)) return failure->error;
  return {};
}

Result<int> hang(const HangOptions& options) {
  std::vector<std::string> command = options.command;
  export_assignments(command);
  WL_TRY(check_usage(options, command));
  std::vector<std::string> inputs = command.empty() ? command : files_named_by(command);
  if (!options.core.empty()) inputs.push_back(options.core);
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, inputs));
  if (!options.records.empty()) {
    WL_TRY(check_not_an_input(options.records, inputs));
    WL_TRY(check_writable(options.records));
  }
  SessionOptions session{.timeout = std::chrono::seconds(options.timeout_s),
                         .dialogues = options.dialogues,
                         .warn = warn};
  // A process under warplens answers for itself.
  const bool needs_debugger =
      options.pids.empty() || !std::ranges::all_of(options.pids, [](int pid) {
        const auto target = debugger::describe_target(pid);
        return !debugger::exists(pid) || (target.ok() && target->runs_under_warplens());
      });
  if (needs_debugger) {
    WL_ASSIGN(session.cuda_gdb, find_cuda_gdb());
  }

  WL_ASSIGN(const Outcome outcome, options.after_s ? examine_command(session, options, command)
                                   : options.core.empty() ? examine_pids(session, options.pids)
                                                          : examine_core(session, options.core));
  reporter.describe(
      {.sought = "hangs",
       .observations = collect_examinations(outcome.examinations, reporter.collector()),
       .debugger_evidence = debugger_evidence(outcome.examinations),
       .may_be_idle = true});
  WL_ASSIGN(const int status, reporter.deliver(outcome.command_status,
                                               options.after_s ? STDERR_FILENO : STDOUT_FILENO));
  if (!options.records.empty()) {
    const std::string records = debugger::records_text(outcome.examinations);
    WL_TRY(write_output_file(options.records, bytes_of(records)));
  }
  return status;
}

}  // namespace

Command hang_command() {
  const auto options = std::make_shared<HangOptions>();
  const auto add_pid = [=](const std::string& text) -> Status {
    WL_ASSIGN(const uint64_t pid, whole_number(text, 1, INT32_MAX));
    options->pids.push_back(static_cast<int>(pid));
    return {};
  };
  Command command{
      .name = "hang",
      .help = "Explain why a kernel is stuck, with cuda-gdb",
      .examples = {"warplens hang --pid 4711", "warplens hang --after 60 -- ./app"},
      .footer = "Exit status: 0 no hang, 1 a hang, 2 bad usage, 3 undecided, 4 the command failed",
      .options = {{.flags = "-p,--pid",
                   .value_name = "PID",
                   .help = "A running process; repeat it for a job's ranks",
                   .set = add_pid,
                   .is_repeatable = true,
                   .is_list = true},
                  {"--after", "SECONDS", "Run the command, and examine it if it lasts this long",
                   number_setter(options->after_s, 0, kLongestWaitS)},
                  {"--core", "FILE", "A GPU core dump", if_file(text_setter(options->core))},
                  {"--records", "FILE", "Save the samples, for `analyze deadlock`",
                   text_setter(options->records)},
                  {"--timeout", "SECONDS", "For each cuda-gdb command; 60 by default",
                   number_setter(options->timeout_s, 1, kLongestWaitS)},
                  {.flags = "--record-dialogues",
                   .value_name = "DIR",
                   .set = text_setter(options->dialogues),
                   .is_hidden = true},
                  {.flags = "COMMAND",
                   .value_name = "WORD",
                   .help = "With --after, following --",
                   .set = list_appender(options->command),
                   .is_repeatable = true}},
      .takes_command = true,
      .refuses_repeats = true,
      .run = [=](const std::vector<std::string>& words) {
        options->command.insert(options->command.end(), words.begin(), words.end());
        return status_of([&] { return hang(*options); });
      }};
  add_report_options(command, options->report, Findings::kHangs);
  return command;
}

}  // namespace warplens::cli
