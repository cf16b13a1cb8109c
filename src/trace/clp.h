// CLP archives are made from a finished NDJSON file by YScope's `clp-s`.
#pragma once

#include <filesystem>

#include "support/result.h"

namespace warplens::trace {

/// The first `clp-s` on PATH.
Result<std::filesystem::path> find_clp();

/// Where an archive's lines go until it is made. Never the name of an existing file.
std::filesystem::path clp_staging_path(const std::filesystem::path& archive);

/// Replaces the lines by the archive, which takes over their manifest. A failure keeps the lines.
Status archive_as_clp(const std::filesystem::path& lines, const std::filesystem::path& archive);

}  // namespace warplens::trace
