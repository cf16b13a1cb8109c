#include <memory>

#include "campaign/slurm_task.h"
#include "cli/commands.h"
#include "cli/host_commands.h"
#include "support/text.h"

namespace warplens::cli {

Command slurm_task_command() {
  struct Request {
    campaign::Trial trial;
    std::filesystem::path report;
  };
  const auto request = std::make_shared<Request>();
  const auto set_path = [](std::filesystem::path& path) {
    return [&path](const std::string& value) {
      path = value;
      return Status();
    };
  };
  const auto set_timeout = [=](const std::string& text) -> Status {
    const auto ms = parse_unsigned(text);
    if (!ms || *ms > INT64_MAX / std::micro::den) return Error{"'" + text + "' is not a duration"};
    request->trial.timeout = std::chrono::milliseconds(*ms);
    return {};
  };
  const auto set = [=](const std::string& text) -> Status {
    const size_t equals = text.find('=');
    if (equals == text.npos) return Error{"'" + text + "' is not NAME=VALUE"};
    request->trial.environment[text.substr(0, equals)] = text.substr(equals + 1);
    return {};
  };
  const auto unset = [=](const std::string& name) {
    request->trial.environment[name] = std::nullopt;
    return Status();
  };
  const auto run = [=](std::vector<std::string> command) {
    if (command.empty()) return fail({"no command was given", "put it after --"}, kExitUsage);
    request->trial.command = std::move(command);
    const Status ran = campaign::run_slurm_task(request->trial, request->report);
    return ran.ok() ? 0 : fail(ran.error());
  };
  return {
      .name = "slurm-task",
      .help = "Internal: what --slurm runs on a node",
      .examples = {"warplens slurm-task --report result --log output -- ./app"},
      .options = {{"--report", "FILE", "Receives the result", set_path(request->report), true},
                  {"--log", "FILE", "Receives the output", set_path(request->trial.log), true},
                  {"--timeout-ms", "N", "The time limit; 0 for none", set_timeout},
                  {"--set", "NAME=VALUE", "Set a variable", set, false, true},
                  {"--unset", "NAME", "Unset a variable", unset, false, true}},
      .takes_command = true,
      .is_hidden = true,
      .run = run,
  };
}

}  // namespace warplens::cli
