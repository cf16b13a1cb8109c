#include "campaign/slurm_task.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <thread>

#include "campaign/local_runner.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kFirstLine = "warplens slurm-task 1\n";
constexpr std::string_view kLastLine = "end\n";
constexpr std::array<std::string_view, 3> kEndNames{"exited", "timed_out", "lost"};

volatile std::sig_atomic_t was_continued = 0;

void note_continuation() {
  struct sigaction action {};
  action.sa_handler = [](int) { was_continued = 1; };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGCONT, &action, nullptr);
}

/// Slurm signals a job's processes one by one, so the command may die before this process hears of
/// it. The job's state tells as well, but Slurm may have forgotten that when the runner asks.
void await_late_signal(const TrialResult& result) {
  const bool looks_killed = result.status == 128 + SIGTERM || result.status == 128 + SIGKILL;
  const auto deadline = std::chrono::steady_clock::now() + (looks_killed ? 2s : 100ms);
  while (interruption() == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(20ms);
  }
}

std::string node_name() {
  if (const auto name = environment_value("SLURMD_NODENAME"); !name.empty()) {
    return std::string(name);
  }
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return host.data();
}

}  // namespace

std::string task_report_text(const TaskReport& report) {
  std::string text(kFirstLine);
  const auto add = [&](std::string_view key, std::string value) {
    std::ranges::replace(value, '\n', ' ');
    text.append(key).append(" ").append(value).append("\n");
  };
  const TrialResult& result = report.result;
  add("outcome", std::string(kEndNames.at(static_cast<size_t>(result.end))));
  add("status", std::to_string(result.status));
  add("microseconds", std::to_string(std::llround(result.seconds * 1e6)));
  add("attempts", std::to_string(result.attempts));
  add("place", result.place);
  add("residual", result.residual);
  add("problem", result.problem);
  for (const std::string& warning : report.warnings) add("warning", warning);
  return text.append(kLastLine);
}

std::optional<TaskReport> parse_task_report(std::string_view text) {
  if (!text.starts_with(kFirstLine)) return std::nullopt;
  text.remove_prefix(kFirstLine.size());
  const auto take = [&](const std::string& key) -> std::optional<std::string_view> {
    const size_t end = text.find('\n');
    if (end == text.npos || !text.starts_with(key + " ")) return std::nullopt;
    const std::string_view value = text.substr(key.size() + 1, end - key.size() - 1);
    text.remove_prefix(end + 1);
    return value;
  };
  const auto* const end = std::ranges::find(kEndNames, take("outcome").value_or(""));
  const auto status = parse_unsigned(take("status").value_or(""));
  const auto microseconds = parse_unsigned(take("microseconds").value_or(""));
  const auto attempts = parse_unsigned(take("attempts").value_or(""));
  const auto place = take("place"), residual = take("residual"), problem = take("problem");
  TaskReport report;
  while (const auto warning = take("warning")) report.warnings.emplace_back(*warning);
  if (end == kEndNames.end() || !status || *status > 255 || !microseconds || !attempts || !place ||
      !residual || !problem || text != kLastLine) {
    return std::nullopt;
  }
  report.result = {.end = static_cast<TrialEnd>(end - kEndNames.begin()),
                   .status = static_cast<int>(*status),
                   .seconds = static_cast<double>(*microseconds) / 1e6,
                   .attempts = static_cast<unsigned>(*attempts),
                   .place = std::string(*place),
                   .residual = std::string(*residual),
                   .problem = std::string(*problem)};
  return report;
}

std::string quote_for_sh(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) {
    if (c == '\'') {
      quoted += "'\\''";
    } else {
      quoted += c;
      // sbatch refuses a script with a DOS line break in it.
      if (c == '\r') quoted += "''";
    }
  }
  return quoted + "'";
}

std::string task_command(const std::filesystem::path& warplens, const Trial& trial,
                         const std::filesystem::path& report) {
  std::string command = quote_for_sh(warplens.native()) + " slurm-task";
  const auto add = [&](const std::string& word) { command.append(" ").append(quote_for_sh(word)); };
  add("--report=" + report.native());
  add("--log=" + trial.log.native());
  add("--timeout-ms=" + std::to_string(trial.timeout.count()));
  for (const auto& [name, value] : trial.environment) {
    add(value ? "--set=" + name + "=" + *value : "--unset=" + name);
  }
  add("--");
  std::ranges::for_each(trial.command, add);
  return command;
}

std::string array_script(const std::filesystem::path& directory,
                         std::span<const std::string> commands) {
  // Left to itself, Slurm would run in /tmp if the node lacked the directory.
  std::string script = "#!/bin/sh\ncd " + quote_for_sh(directory.native()) + " || exit\n";
  script += "case $SLURM_ARRAY_TASK_ID in\n";
  for (size_t index = 0; index < commands.size(); ++index) {
    script += std::to_string(index) + ") exec " + commands[index] + " ;;\n";
  }
  return script + "esac\nexit 1\n";
}

Status run_slurm_task(const Trial& trial, const std::filesystem::path& report_path) {
  catch_interrupts();
  note_continuation();
  ::unlink(report_path.c_str());  // From before Slurm restarted this task.
  TaskReport report;
  Listener listener;
  listener.warn = [&](const std::string& warning) { report.warnings.push_back(warning); };
  WL_TRY(make_local_runner({}, listener)->run({&trial, 1}, [&](size_t, const TrialResult& result) {
    report.result = result;
    return true;
  }));
  await_late_signal(report.result);
  if (interruption() != 0) return Error{"the task got signal " + std::to_string(interruption())};
  if (was_continued && report.result.end == TrialEnd::kTimedOut) {
    return Error{"the trial's time ran out after the task had been suspended"};
  }
  report.result.place = node_name();
  report.result.attempts += parse_unsigned(environment_value("SLURM_RESTART_COUNT")).value_or(0);
  return write_file_atomically(report_path, bytes_of(task_report_text(report)));
}

}  // namespace warplens::campaign
