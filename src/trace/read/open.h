// From a path to the bytes of a trace, whatever holds them.
#pragma once

#include "trace/read/input.h"
#include "trace/writer.h"

namespace warplens::trace {

struct OpenedInput {
  Input input;
  Format format = Format::kNdjson;  ///< Text counts as NDJSON: only its lines tell them apart.
};

/// Tells the format by the first bytes. A CLP archive is unpacked, so that its input is NDJSON.
Result<OpenedInput> open_input(const std::filesystem::path& path);

/// The error for a text trace given to a command that needs NDJSON's keys.
Error text_trace_error();

}  // namespace warplens::trace
