// Reads the JSON that document_json.h writes.
#pragma once

#include <filesystem>

#include "report/document.h"
#include "support/result.h"

namespace warplens::report {

/// Needs no more keys than parse_report().
Result<Document> parse_document(std::string_view json);

Result<Document> read_document(const std::filesystem::path& path);

}  // namespace warplens::report
