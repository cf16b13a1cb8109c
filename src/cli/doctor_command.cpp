#include <cstdio>
#include <memory>

#include "campaign/library.h"
#include "cli/commands.h"
#include "cli/host_commands.h"
#include "cli/setters.h"
#include "host/doctor/doctor.h"

namespace warplens::cli {
namespace {

struct Request {
  doctor::Options options;
  bool json = false;
};

int run(Request request) {
  request.options.library = campaign::own_library();
  const Result<doctor::Report> report = doctor::examine(request.options);
  if (!report.ok()) return fail(report.error(), kExitUsage);
  if (request.json) {
    std::puts(report->json().c_str());
  } else {
    for (const std::string& line : report->lines()) std::puts(printable(line).c_str());
  }
  return report->count(doctor::Verdict::kFail) == 0 ? 0 : kExitFailure;
}

}  // namespace

Command doctor_command() {
  const auto request = std::make_shared<Request>();
  doctor::Options& options = request->options;
  return {
      .name = "doctor",
      .help = "Check CUPTI, the driver and all else that warplens needs, and trace a tiny kernel",
      .examples = {"warplens doctor", "warplens doctor --no-gpu --binary ./app"},
      .footer = "Exit status: 0 if no check fails, 1 if one does, 2 bad usage",
      .options = {{"--json", "", "Print JSON", switch_setter(request->json)},
                  {"--no-gpu", "", "Skip what needs a driver, and call no CUPTI function",
                   switch_setter(options.no_gpu)},
                  {"--cupti", "PATH", "Check only this library or installation",
                   path_setter(options.cupti)},
                  {"--binary", "FILE", "Check the CUPTI that this program or library links with",
                   path_setter(options.binary)},
                  {"--cmake-cache", "FILE", "Check that a build which enables CUPTI has it",
                   path_setter(options.cmake_cache)}},
      .run = [=](const std::vector<std::string>&) { return run(*request); },
  };
}

}  // namespace warplens::cli
