#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "cli/host_commands.h"
#include "cli/injection.h"
#include "cli/output_file.h"
#include "cli/setters.h"
#include "host/residual.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

struct Request {
  host::ResidualOptions check;
  std::string json;
  bool strict = false;
  bool verbose = false;
};

Status save(const host::ResidualReport& report, const std::string& path) {
  const std::string text = host::residual_json(report) + "\n";
  if (path == "-") {
    if (!write_all(STDOUT_FILENO, bytes_of(text))) return file_error("write", "standard output");
    return {};
  }
  WL_TRY(check_writable(path));
  return write_output_file(path, bytes_of(text));
}

int run(Request request, std::vector<std::string> command) {
  export_assignments(command);
  request.check.visible_devices = host::own_visible_devices();
  const host::ResidualReport report = host::check_residual(request.check);
  const std::vector<std::string> warnings = host::residual_warnings(report);
  for (const std::string& warning : warnings) warn(warning);
  if (request.verbose) {
    for (const std::string& note : host::residual_notes(report)) {
      std::fprintf(stderr, "%s\n", printable(note).c_str());
    }
  }
  if (const Status saved = request.json.empty() ? Status() : save(report, request.json);
      !saved.ok()) {
    if (command.empty()) return fail(saved.error(), kExitUsage);
    warn(saved.error().message());
  }
  if (request.strict && !warnings.empty()) {
    if (command.empty()) return kExitFailure;
    return fail({command[0] + " was not started", "free that memory, or leave out --strict"});
  }
  return command.empty() ? 0 : execute(command);
}

}  // namespace

Command residual_command() {
  const auto request = std::make_shared<Request>();
  const auto add_device = [=](const std::string& name) -> Status {
    if (!parse_unsigned(name) && !host::is_uuid_start(name)) {
      return Error{"'" + name + "' is neither an index nor a UUID", "nvidia-smi -L lists both"};
    }
    request->check.devices.push_back(name);
    return {};
  };
  const auto set_threshold = [=](const std::string& text) -> Status {
    const auto mib = parse_unsigned(text);
    if (!mib) return Error{"'" + text + "' is not a whole number of MiB"};
    request->check.threshold_mib = *mib;
    return {};
  };
  return {
      .name = "residual",
      .help = "Warn of GPU memory that is already in use, then run a command",
      .examples = {"warplens residual --verbose", "warplens residual --strict -- ./benchmark"},
      .footer = "Exit status: the command's, or 0; 1 if --strict finds memory in use, 2 bad usage",
      .options = {{.flags = "--device",
                   .value_name = "GPU",
                   .help = "An NVML index or UUID; repeatable. By default, CUDA_VISIBLE_DEVICES",
                   .set = add_device,
                   .is_repeatable = true},
                  {"--threshold-mib", "N", "Warn above this; 100 by default", set_threshold},
                  {"--json", "FILE", "Record each device's result; - for stdout",
                   file_name_setter(request->json)},
                  {"--strict", "", "Exit 1 after a warning, and do not run the command",
                   switch_setter(request->strict)},
                  {"-v,--verbose", "", "Also list clean and skipped devices",
                   switch_setter(request->verbose)}},
      .takes_command = true,
      .run = [=](std::vector<std::string> command) { return run(*request, std::move(command)); },
  };
}

}  // namespace warplens::cli
