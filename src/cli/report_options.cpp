#include "cli/report_options.h"

#include "cli/setters.h"

namespace warplens::cli {
namespace {

/// An unset shell variable must not send the evidence to the default service.
Setter destination_setter(std::string& destination) {
  return [&](const std::string& value) -> Status {
    if (value.empty()) return Error{"the value is empty"};
    destination = value;
    return {};
  };
}

std::vector<Option> ai_options(report::ai::Options& ai) {
  constexpr size_t kLargest = 10'000'000;
  constexpr size_t kLongestWaitS = 86'400;
  constexpr size_t kMostRetries = 10;
  return {{"--ai,!--no-ai", "",
           "Send the findings and their source to a language model, for an opinion",
           switch_setter(ai.is_on)},
          {"--ai-dry-run", "", "Print what --ai would send, and send nothing",
           switch_setter(ai.dry_run)},
          {"--ai-model", "NAME", "The model to ask", text_setter(ai.model)},
          {"--ai-url", "URL", "A server of your own, as http://127.0.0.1:8080/v1",
           destination_setter(ai.url)},
          {"--ai-command", "LINE", "A shell line that reads the prompt and prints the reply",
           destination_setter(ai.command)},
          {.flags = "--ai-client",
           .value_name = "KIND",
           .help = "By default, whichever the flags and the environment set up",
           .set = text_setter(ai.client),
           .choices = {"openai", "anthropic", "command"}},
          {"--ai-budget", "BYTES", "The most evidence to send; 24000 by default",
           count_setter(ai.budget_bytes, report::ai::kSmallestBudget, kLargest)},
          {"--ai-max-tokens", "N", "The longest reply; 4096 by default",
           count_setter(ai.max_tokens, 1, kLargest)},
          {"--ai-timeout", "SECONDS", "For each attempt; 600 by default",
           count_setter(ai.timeout_s, 1, kLongestWaitS)},
          {"--ai-retries", "N", "After a rate limit, a server's error or a timeout; 2 by default",
           count_setter(ai.retries, 0, kMostRetries)}};
}

}  // namespace

void add_report_options(Command& command, ReportOptions& report, Findings findings) {
  std::vector<Option>& options = command.options;
  const auto set_format = [&](const std::string& name) {
    report.format = report::format_named(name);
    return Status();
  };
  options.push_back({.flags = "-f,--format",
                     .value_name = "FORMAT",
                     .help = "By default as the suffix of --output says, or else text",
                     .set = set_format,
                     .choices = {report::kFormatNames.begin(), report::kFormatNames.end()}});
  options.push_back(
      {"-o,--output", "FILE", "Write the report to a file", text_setter(report.output)});
  if (findings == Findings::kRaces) {
    options.push_back({"--suppress", "FILE", "Hide the findings that this file's lines match",
                       text_setter(report.suppressions)});
    options.push_back({"--sanitizer-log", "FILE", "Merge the findings of a racecheck log",
                       file_name_setter(report.sanitizer_log)});
  }
  if (findings != Findings::kHangs) {
    options.push_back({"-v,--verbose", "", "Also show the findings of severity info",
                       switch_setter(report.verbose)});
  }
  for (Option& option : ai_options(report.ai)) options.push_back(std::move(option));
}

}  // namespace warplens::cli
