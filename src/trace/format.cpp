#include <fmt/format.h>

#include "support/text.h"
#include "trace/writer.h"

namespace warplens::trace {

Result<Format> parse_format(std::string_view name) {
  const std::string lower = to_lower_ascii(name);
  if (lower == "ndjson" || lower == "2") return Format::kNdjson;
  if (lower == "zstd" || lower == "1") return Format::kZstd;
  if (lower == "wlt") return Format::kWlt;
  const bool is_cutracers = lower == "text" || lower == "0" || lower == "clp" || lower == "3";
  return Error{is_cutracers ? fmt::format("CUTracer's format '{}' is not supported yet", name)
                            : fmt::format("unknown format '{}'", name),
               "choose ndjson, zstd or wlt"};
}

std::string_view format_name(Format format) {
  constexpr std::array<std::string_view, 3> kNames{"ndjson", "zstd", "wlt"};
  return kNames.at(static_cast<size_t>(format));
}

std::string_view format_suffix(Format format) {
  constexpr std::array<std::string_view, 3> kSuffixes{".ndjson", ".ndjson.zst", ".wlt"};
  return kSuffixes.at(static_cast<size_t>(format));
}

std::optional<Format> format_by_suffix(const std::filesystem::path& path) {
  const std::string extension = to_lower_ascii(path.extension().native());
  if (extension == ".ndjson") return Format::kNdjson;
  if (extension == ".zst") return Format::kZstd;
  if (extension == ".wlt") return Format::kWlt;
  return std::nullopt;
}

}  // namespace warplens::trace
