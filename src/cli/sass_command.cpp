#include "cli/commands.h"

#include <fmt/format.h>

#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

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

}  // namespace warplens::cli
