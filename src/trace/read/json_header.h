// Reads the two JSON documents that describe an NDJSON trace: its first line and its manifest.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "trace/manifest.h"
#include "trace/read/json.h"

namespace warplens::trace {

struct Metadata {
  KernelInfo kernel;
  LaunchInfo launch;
  std::optional<std::string> foreign_line;  ///< As TraceHeader::foreign_metadata.
};

Result<Metadata> parse_metadata(JsonObject line);

struct Manifest {
  Tally tally;
  uint64_t ctx = 0;
  uint64_t grid_launch_id = 0;
  KernelInfo kernel;  ///< Only what the metadata line lacks, and the kernel's identity.
  std::set<std::pair<Mode, uint32_t>> probed_after;
};

/// Nothing when the trace has no manifest.
Result<std::optional<Manifest>> read_manifest_of(const std::filesystem::path& trace);

/// Adds what the manifest knows, unless it describes another kernel.
void merge_manifest(const Manifest& manifest, Metadata& metadata);

}  // namespace warplens::trace
