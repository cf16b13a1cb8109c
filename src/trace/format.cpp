#include <fmt/format.h>

#include "support/text.h"
#include "trace/clp.h"
#include "trace/writer.h"

namespace warplens::trace {

Result<Format> parse_format(std::string_view name) {
  const std::string lower = to_lower_ascii(name);
  if (lower == "text" || lower == "0") return Format::kText;
  if (lower == "zstd" || lower == "1") return Format::kZstd;
  if (lower == "ndjson" || lower == "2") return Format::kNdjson;
  if (lower == "clp" || lower == "3") return Format::kClp;
  if (lower == "wlt") return Format::kWlt;
  return Error{fmt::format("unknown format '{}'", name), "choose ndjson, zstd, wlt, text or clp"};
}

Status check_format_available(Format format) {
  if (format == Format::kClp) WL_TRY(find_clp());
  return {};
}

std::string_view format_name(Format format) {
  constexpr std::array<std::string_view, 5> kNames{"ndjson", "zstd", "wlt", "text", "clp"};
  return kNames.at(static_cast<size_t>(format));
}

std::string_view format_suffix(Format format) {
  constexpr std::array<std::string_view, 5> kSuffixes{".ndjson", ".ndjson.zst", ".wlt", ".log",
                                                      ".clp"};
  return kSuffixes.at(static_cast<size_t>(format));
}

std::optional<Format> format_by_suffix(const std::filesystem::path& path) {
  const std::string extension = to_lower_ascii(path.extension().native());
  if (extension == ".ndjson") return Format::kNdjson;
  if (extension == ".zst") return Format::kZstd;
  if (extension == ".wlt") return Format::kWlt;
  if (extension == ".log") return Format::kText;
  if (extension == ".clp") return Format::kClp;
  return std::nullopt;
}

}  // namespace warplens::trace
