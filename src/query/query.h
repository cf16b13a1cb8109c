// `warplens query`: picks records and prints them as CUTracer does, in bounded memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::query {

enum class Layout : uint8_t { kTable, kJson, kCsv, kNdjson };

/// Which of the matching records are shown, of each group if there are groups.
struct Window {
  uint64_t size = 10;
  bool from_end = false;
};

struct Query {
  std::filesystem::path trace;
  std::vector<std::string> filters;
  Window window;
  Layout layout = Layout::kTable;
  std::vector<std::string> fields;  ///< Empty for every key, in the order first seen.
  bool header = true;
  bool with_source = false;
  std::string group_by;
  bool count = false;
  uint64_t top = UINT64_MAX;
  std::filesystem::path output;  ///< Empty for standard output.
  bool compress = false;
};

struct Answer {
  uint64_t records = 0;  ///< Printed; not counted when grouping.
  std::vector<std::string> warnings;
  bool reader_left = false;  ///< The output was a pipe, and was closed early.
};

Result<Answer> run(const Query& query);

/// A comma list without repeats. "*" and "all" give none.
std::vector<std::string> parse_fields(std::string_view list);

}  // namespace warplens::query
