// Between a command's words and the line that a shell would take for them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens {

/// The words, each quoted if it needs to be.
std::string join_shell_words(std::span<const std::string> words);

/// The words of a line that has no shell syntax but quoting. Any other line is handed to sh.
Result<std::vector<std::string>> command_of_line(std::string_view line);

/// Whether a shell would take this leading word for VAR=value.
bool is_assignment(std::string_view word);

}  // namespace warplens
