// The formats of a report.
#pragma once

#include <array>

#include "report/document.h"

namespace warplens::report {

enum class Format : uint8_t { kText, kJson, kMarkdown, kSarif, kHtml };

/// In the order of Format.
inline constexpr std::array<std::string_view, 5> kFormatNames{"text", "json", "markdown", "sarif",
                                                              "html"};

std::optional<Format> format_named(std::string_view name);

/// By its suffix, in any case. Text for one that means no format.
Format format_of_file(std::string_view file);

/// JSON and SARIF are one line. `verbose` adds the harmless findings to text and Markdown; the
/// other formats always hold them.
std::string render(const Document& document, Format format, bool verbose = false);

}  // namespace warplens::report
