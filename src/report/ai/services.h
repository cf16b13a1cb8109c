// What differs between the two kinds of HTTP API.
#pragma once

#include <vector>

#include "report/ai/client.h"

namespace warplens::report::ai {

struct Service {
  const char* key_variable;
  const char* url_variable;
  std::string_view default_url;
  std::string_view path;        ///< Follows the base URL.
  std::string_view key_header;  ///< The key follows.
  std::vector<std::string> fixed_headers;
  bool always_needs_model;
  /// `options.url` is the base URL in use.
  std::string (*body)(const Prompt& prompt, const Options& options);
  Result<Reply> (*parse_reply)(std::string_view json);
};

/// Chat Completions, which llama.cpp, vLLM and Ollama serve too.
extern const Service kOpenAi;
/// The Messages API.
extern const Service kAnthropic;

struct Complaint {
  std::string message;
  bool is_out_of_credit = false;  ///< It comes as a rate limit, but waiting does not help.
};

/// From the body of an error, in either service's shape or in none.
Complaint parse_complaint(std::string_view body);

}  // namespace warplens::report::ai
