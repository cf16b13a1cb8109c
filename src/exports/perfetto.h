// Timelines as the JSON trace events that Perfetto opens: a process for each CTA, a thread for each
// warp.
#pragma once

#include <set>

#include "analysis/timeline.h"
#include "query/output.h"
#include "trace/read/reader.h"

namespace warplens::exports {

class PerfettoWriter {
 public:
  explicit PerfettoWriter(query::Output& output);

  /// Reads the trace to its end. Fails if it holds no GPU times.
  Status add(trace::TraceReader& reader);
  Status finish();

 private:
  class Launch;

  void put(const std::string& event);

  query::Output& output_;
  bool is_first_ = true;
  uint64_t next_id_ = 1;  ///< Of processes and threads alike: Perfetto takes a tid to be unique.
};

/// The error for a trace whose first records show that it has no GPU times, before any output.
Status check_has_gpu_times(const std::filesystem::path& trace);

}  // namespace warplens::exports
