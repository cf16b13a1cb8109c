#include "report/ai/services.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/ai/keys.h"
#include "report/read/fields.h"
#include "support/json_text.h"

namespace warplens::report::ai {
namespace {

constexpr std::string_view kTokenLimit = "it reached the limit that --ai-max-tokens sets";

Result<Reply> parse_with(std::string_view json, void (*read)(const Fields&, Reply&)) {
  simdjson::dom::parser parser;
  Reply reply;
  WL_TRY(with_fields(parser, json, [&](const Fields& root) {
    root.get("model", reply.model);
    read(root, reply);
  }));
  return reply;
}

std::string openai_body(const Prompt& prompt, const Options& options) {
  // OpenAI's reasoning models refuse the old name, and some other servers know only that.
  const bool is_openai = options.url == kOpenAi.default_url;
  return fmt::format(
      R"({{{}"{}":{},"stream":false,"messages":[{{"role":"system","content":{}}},)"
      R"({{"role":"user","content":{}}}]}})",
      options.model.empty() ? "" : fmt::format(R"("model":{},)", json_string(options.model)),
      is_openai ? "max_completion_tokens" : "max_tokens", options.max_tokens,
      json_string(prompt.instructions), json_string(prompt.evidence));
}

Result<Reply> parse_openai_reply(std::string_view json) {
  return parse_with(json, [](const Fields& root, Reply& reply) {
    const std::vector<Fields> choices = root["choices"].items();
    if (choices.empty()) return;
    const Fields message = choices[0]["message"];
    message.get("content", reply.text);
    std::string reason;
    choices[0].get("finish_reason", reason);
    if (reason == "length") reply.early_end = kTokenLimit;
    if (reason == "content_filter") reply.early_end = "the service's filter stopped it";
    if (reply.text.empty() && message.has("refusal")) reply.early_end = "the model refused";
  });
}

std::string anthropic_body(const Prompt& prompt, const Options& options) {
  return fmt::format(
      R"({{"model":{},"max_tokens":{},"system":{},"messages":[{{"role":"user","content":{}}}]}})",
      json_string(options.model), options.max_tokens, json_string(prompt.instructions),
      json_string(prompt.evidence));
}

Result<Reply> parse_anthropic_reply(std::string_view json) {
  return parse_with(json, [](const Fields& root, Reply& reply) {
    for (const Fields& block : root["content"].items()) {
      if (block["type"].text() == "text") reply.text += block["text"].text();
    }
    std::string reason;
    root.get("stop_reason", reason);
    if (reason == "max_tokens") reply.early_end = kTokenLimit;
    if (reason == "refusal") reply.early_end = "the model refused";
    if (reason == "model_context_window_exceeded") {
      reply.early_end = "it filled the model's context, so lower --ai-budget";
    }
  });
}

}  // namespace

const Service kOpenAi{.key_variable = kOpenAiKey,
                      .url_variable = "OPENAI_BASE_URL",
                      .default_url = "https://api.openai.com/v1",
                      .path = "/chat/completions",
                      .key_header = "Authorization: Bearer ",
                      .always_needs_model = false,
                      .body = openai_body,
                      .parse_reply = parse_openai_reply};

const Service kAnthropic{.key_variable = kAnthropicKey,
                         .url_variable = "ANTHROPIC_BASE_URL",
                         .default_url = "https://api.anthropic.com",
                         .path = "/v1/messages",
                         .key_header = "x-api-key: ",
                         .fixed_headers = {"anthropic-version: 2023-06-01"},
                         .always_needs_model = true,
                         .body = anthropic_body,
                         .parse_reply = parse_anthropic_reply};

Complaint parse_complaint(std::string_view body) {
  constexpr std::string_view kCreditCodes[] = {"insufficient_quota", "credit_balance_exhausted",
                                               "enforced_spend_limit_reached"};
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(body.data(), body.size()).get(root) != simdjson::SUCCESS) {
    // Broken JSON may spell a key with escapes, in which it would not be recognised.
    return {std::string(body.find('\\') == body.npos ? body : "")};
  }
  const auto text_at = [&](const char* pointer) {
    std::string_view text;
    return root.at_pointer(pointer).get(text) == simdjson::SUCCESS ? text : std::string_view();
  };
  Complaint complaint;
  for (const char* pointer : {"/error/message", "/error", "/message", "/detail"}) {
    if (complaint.message.empty()) complaint.message = text_at(pointer);
  }
  for (const char* pointer : {"/error/code", "/error/type", "/error/details/error_code"}) {
    complaint.is_out_of_credit |= std::ranges::count(kCreditCodes, text_at(pointer)) > 0;
  }
  return complaint;
}

}  // namespace warplens::report::ai
