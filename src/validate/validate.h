// `warplens validate` and `warplens compare`. Each reads a trace once, in bounded memory.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "trace/writer.h"
#include "validate/contents.h"

namespace warplens::validate {

/// kJson stands for every format with NDJSON's keys.
enum class Syntax : uint8_t { kJson, kText };

std::optional<Syntax> syntax_by_name(const std::filesystem::path& path);

struct Verdict {
  bool valid() const { return errors.empty(); }

  Syntax syntax = Syntax::kJson;
  trace::Format format = trace::Format::kNdjson;
  uint64_t records = 0;
  uint64_t bytes = 0;
  std::string first_type;  ///< Of the first data record.
  std::vector<std::string> errors;
  std::string incomplete;  ///< Why a valid wlt file lacks records, by its own account.
};

/// Without a `syntax`, the first line tells it. `contents` may be null.
Verdict validate(const std::filesystem::path& path, std::optional<Syntax> syntax,
                 Contents* contents = nullptr);

struct Comparison {
  uint64_t text_records = 0;
  uint64_t json_records = 0;
  bool counts_match = false;
  bool contents_match = false;
  // Of the JSON side:
  uint64_t ctas = 0;
  uint64_t warps = 0;
  uint64_t instructions = 0;
  std::vector<std::string> differences;
};

Comparison compare(const std::filesystem::path& text, const std::filesystem::path& json);

}  // namespace warplens::validate
