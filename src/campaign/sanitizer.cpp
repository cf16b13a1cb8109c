#include "campaign/sanitizer.h"

#include <fmt/format.h>

#include "campaign/session.h"
#include "support/cuda_tools.h"
#include "support/process.h"

namespace warplens::campaign {
namespace {

/// compute-sanitizer expands %p and the like in a log's name.
std::string literal_name(const std::filesystem::path& path) {
  std::string name;
  for (const char c : path.native()) name.append(c == '%' ? 2 : 1, c);
  return name;
}

}  // namespace

Result<std::vector<std::string>> sanitizer_words(const SanitizerOptions& options,
                                                 const Listener& listener) {
  constexpr auto kHelpLimit = std::chrono::seconds(30);
  constexpr const char* kTensorFlag = "--check-tensor-ops";
  std::filesystem::path program = options.program;
  if (program.empty()) {
    WL_ASSIGN(program, find_compute_sanitizer());
  }
  const Result<ProcessOutput> help = run_tool({program, "--help"}, kHelpLimit);
  if (!help.ok()) return Error{help.error().what, "name the program with --compute-sanitizer"};
  WL_TRY(prepare_output(options.log()));

  std::vector<std::string> words{program,
                                 "--tool",
                                 options.tool,
                                 "--target-processes",
                                 "all",
                                 "--log-file",
                                 literal_name(options.log())};
  if ((help->out + help->err).find(kTensorFlag) != std::string::npos) {
    words.insert(words.end(), {kTensorFlag, "yes"});
  } else {
    listener.warn(fmt::format("{} has no {}, so tensor operations go unchecked", program.native(),
                              kTensorFlag));
  }
  if (options.tool == "memcheck") words.insert(words.end(), {"--report-api-errors", "explicit"});
  return words;
}

}  // namespace warplens::campaign
