// A report for a pull request.
#pragma once

#include "report/document.h"

namespace warplens::report {

/// GitHub refuses a comment of more characters.
inline constexpr size_t kLongestComment = 65'536;

/// At most kLongestComment bytes, and it says what it leaves out. Text from outside never becomes
/// markup, a link or a mention. It ends with any opinion_markdown().
std::string document_markdown(const Document& document, bool verbose);
std::string opinion_markdown(const Opinion& opinion);

}  // namespace warplens::report
