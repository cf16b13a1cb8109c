#include "report/ai/client.h"

#include "report/ai/command_client.h"
#include "report/ai/service_client.h"
#include "support/text.h"

namespace warplens::report::ai {
namespace {

bool is_set(const char* variable) { return !environment_value(variable).empty(); }

bool is_set_up(const Service& service) {
  return is_set(service.key_variable) || is_set(service.url_variable);
}

/// Empty if nothing points to one.
std::string implied_client(const Options& options) {
  if (!options.command.empty()) return "command";
  if (!options.url.empty()) return "openai";
  if (options.model.starts_with("claude") && is_set_up(kAnthropic)) return "anthropic";
  if (is_set_up(kOpenAi)) return "openai";
  return is_set_up(kAnthropic) ? "anthropic" : "";
}

void fill_from_environment(Options& options) {
  const auto fill = [](std::string& value, const char* variable) {
    if (value.empty()) value = environment_value(variable);
  };
  // A flag that names a destination beats every variable that names another.
  const bool has_flag = !options.url.empty() || !options.command.empty();
  if (!has_flag) fill(options.client, "WARPLENS_AI_CLIENT");
  if (!has_flag) fill(options.command, "WARPLENS_AI_COMMAND");
  if (!has_flag) fill(options.url, "WARPLENS_AI_URL");
  fill(options.model, "WARPLENS_AI_MODEL");
  if (options.client.empty()) options.client = implied_client(options);
}

}  // namespace

Result<std::unique_ptr<Client>> make_client(Options options) {
  fill_from_environment(options);
  if (options.client == "command") return make_command_client(options);
  if (options.client == "openai") return make_service_client(kOpenAi, options);
  if (options.client == "anthropic") return make_service_client(kAnthropic, options);
  if (!options.client.empty()) {
    return Error{"there is no model client '" + options.client + "'",
                 "set WARPLENS_AI_CLIENT to openai, anthropic or command"};
  }
  return Error{"no model is set up",
               "give --ai-url or --ai-command, or set OPENAI_API_KEY or ANTHROPIC_API_KEY"};
}

}  // namespace warplens::report::ai
