// The variables that hold API keys, and keeping their values out of all that we write.
#pragma once

#include <string>

#include "support/result.h"

namespace warplens::report::ai {

inline constexpr const char* kOpenAiKey = "OPENAI_API_KEY";
inline constexpr const char* kAnthropicKey = "ANTHROPIC_API_KEY";
/// For the server that --ai-url names.
inline constexpr const char* kOwnKey = "WARPLENS_AI_KEY";

inline constexpr std::string_view kHiddenKey = "[key]";

/// Without the blanks that a file leaves around it; empty if it is not set.
Result<std::string> key_in(const char* variable);

/// With kHiddenKey for the value of each of those variables.
std::string without_keys(std::string text);

}  // namespace warplens::report::ai
