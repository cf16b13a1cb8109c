// Reads one trace to its end, and says where its warps stood.
#pragma once

#include <functional>

#include "analysis/hang/diagnosis.h"
#include "analysis/hang/loops.h"
#include "trace/read/reader.h"

namespace warplens::cli {

struct TraceEnd {
  /// Has the text that a trace with no metadata keeps in its records.
  std::shared_ptr<const trace::KernelInfo> kernel;
  analysis::hang::Diagnosis diagnosis;
  std::vector<analysis::hang::LiveWarp> live;
  uint64_t exited = 0;
  uint64_t records = 0;
  bool is_whole = false;  ///< The kernel is known to have ended.
};

using BatchVisitor = std::function<void(const trace::RecordBatch&)>;

Status for_each_batch(trace::TraceReader& reader, const BatchVisitor& visit);

/// Another analysis can see the records on their way, through `also`.
Result<TraceEnd> read_to_end(trace::TraceReader& reader, const BatchVisitor& also);

}  // namespace warplens::cli
