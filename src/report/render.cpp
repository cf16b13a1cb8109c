#include "report/render.h"

#include <algorithm>

#include "report/document_json.h"
#include "report/html.h"
#include "report/markdown.h"
#include "report/sarif.h"
#include "report/text.h"
#include "support/text.h"

namespace warplens::report {

std::optional<Format> format_named(std::string_view name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) return std::nullopt;
  return static_cast<Format>(found - kFormatNames.begin());
}

Format format_of_file(std::string_view file) {
  constexpr std::pair<std::string_view, Format> kSuffixes[] = {
      {".sarif", Format::kSarif}, {".sarif.json", Format::kSarif},  {".json", Format::kJson},
      {".md", Format::kMarkdown}, {".markdown", Format::kMarkdown}, {".html", Format::kHtml},
      {".htm", Format::kHtml}};
  const std::string name = to_lower_ascii(file);
  for (const auto& [suffix, format] : kSuffixes) {
    if (name.ends_with(suffix)) return format;
  }
  return Format::kText;
}

std::string render(const Document& document, Format format, bool verbose) {
  switch (format) {
    case Format::kJson: return document_json(document);
    case Format::kMarkdown: return document_markdown(document, verbose);
    case Format::kSarif: return document_sarif(document, checkout_root());
    case Format::kHtml: return document_html(document);
    case Format::kText: break;
  }
  return document_text(document, verbose);
}

}  // namespace warplens::report
