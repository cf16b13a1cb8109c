// The file beside an NDJSON or zstd trace that holds what CUTracer's lines have no place for.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "trace/header.h"

namespace warplens::trace {

inline constexpr uint64_t kNewestManifestVersion = 2;

std::filesystem::path manifest_path(const std::filesystem::path& trace);

/// What was written, as far as the writer knows.
struct Tally {
  Outcome outcome;
  uint64_t bytes = 0;
  RecordCounts counts;
};

std::string manifest_text(const TraceHeader& header, std::span<const Site> sites,
                          const Tally& tally);

}  // namespace warplens::trace
