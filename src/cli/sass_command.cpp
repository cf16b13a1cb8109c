#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

struct SassOptions {
  std::string cubin;
  std::string output;
  bool no_source_info = false;
  bool no_line_info = false;
  bool to_stdout = false;
  uint32_t timeout_s = 60;
};

Result<std::string> disassemble(const SassOptions& options) {
  WL_ASSIGN(const fs::path tool, find_nvdisasm());
  std::vector<std::string> command{tool};
  if (!options.no_source_info) command.emplace_back("-g");
  if (!options.no_line_info) command.emplace_back("-c");
  command.push_back(fs::absolute(options.cubin));
  WL_ASSIGN(ProcessOutput run, run_tool(command, std::chrono::seconds(options.timeout_s)));
  if (run.status == 0) return std::move(run.out);
  return Error{fmt::format("nvdisasm failed on {}: {}", options.cubin, trim_spaces(run.err))};
}

int run_sass(const SassOptions& options) {
  const fs::path output = options.output.empty()
                              ? fs::path(options.cubin).replace_extension(".sass")
                              : fs::path(options.output);
  std::error_code ignored;
  if (!options.to_stdout && fs::equivalent(options.cubin, output, ignored)) {
    return fail({fmt::format("writing {} would overwrite the input", output.native()),
                 "choose another name with -o"});
  }
  const auto text = disassemble(options);
  if (!text.ok()) return fail(text.error());
  if (options.to_stdout) {
    fmt::print("{}\n", *text);
    return 0;
  }
  fs::create_directories(output.parent_path(), ignored);
  const Status written = write_output_file(output, bytes_of(*text));
  if (!written.ok()) return fail(written.error());
  fmt::print(stderr, "SASS written to {}\n", output.native());
  return 0;
}

}  // namespace

Command sass_command() {
  const auto options = std::make_shared<SassOptions>();
  return {
      .name = "sass",
      .help = "Disassemble a cubin",
      .examples = {"warplens sass kernel.cubin --stdout"},
      .options = {{.flags = "CUBIN",
                   .value_name = "FILE",
                   .help = "The cubin to read",
                   .set = if_file(text_setter(options->cubin)),
                   .is_required = true},
                  {"-o,--output", "FILE", "The cubin's name with .sass by default",
                   text_setter(options->output)},
                  {"-G,--no-source-info", "", "Leave out source lines (no -g)",
                   switch_setter(options->no_source_info)},
                  {"-C,--no-line-info", "", "Also print data sections (no -c)",
                   switch_setter(options->no_line_info)},
                  {"--timeout", "N", "Seconds that nvdisasm may take; 60 by default",
                   number_setter(options->timeout_s, 1, UINT32_MAX)},
                  {"--stdout", "", "Print it instead", switch_setter(options->to_stdout)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_sass(*options); },
  };
}

}  // namespace warplens::cli
