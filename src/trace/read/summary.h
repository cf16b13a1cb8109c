// What `warplens info` tells about a trace.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "trace/header.h"

namespace warplens::trace {

struct HotLine {
  std::string file;
  uint32_t line = 0;
  uint64_t records = 0;
};

struct HotInstruction {
  uint32_t opcode_id = 0;
  uint32_t pc = 0;
  std::string sass;
  uint64_t records = 0;
};

struct TraceSummary {
  std::filesystem::path path;
  Format format = Format::kNdjson;
  uint64_t bytes = 0;
  TraceHeader header;
  RecordCounts counts;
  Outcome outcome;
  std::vector<std::string> warnings;
  std::vector<HotLine> hottest_lines;  ///< Most records first; empty without line information.
  std::vector<HotInstruction> hottest_instructions;
};

/// Reads the whole trace, showing progress, and keeps the `top` hottest lines and instructions.
Result<TraceSummary> summarize_trace(const std::filesystem::path& path, size_t top);

/// The traces at a path: the file itself, or those in a folder and below it in natural order.
Result<std::vector<std::filesystem::path>> find_traces(const std::filesystem::path& path);

}  // namespace warplens::trace
