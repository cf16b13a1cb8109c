#pragma once

#include <filesystem>

#include "support/progress.h"
#include "trace/read/reader.h"

namespace warplens::trace {

/// Writes all that `reader` has left to `output`, its outcome included. What could not be kept is
/// an error, and an error leaves no output.
Status convert(TraceReader& reader, const std::filesystem::path& output,
               const WriterOptions& options, Progress& progress);

}  // namespace warplens::trace
