// One launch's histogram on disk. It grows as regions close, and holds no descriptor in between.
#pragma once

#include <filesystem>

#include "analysis/histogram.h"
#include "runtime/log.h"

namespace warplens::runtime {

class HistogramFile {
 public:
  HistogramFile(std::filesystem::path path, const trace::KernelInfo& kernel)
      : path_(std::move(path)), histogram_(kernel) {}

  /// Batches must come in the trace's order, one at a time.
  void add(const trace::RecordBatch& batch);

  /// A launch with no region leaves no file.
  void finish(Log& log);

 private:
  void append(std::string_view rows);

  const std::filesystem::path path_;
  analysis::Histogram histogram_;
  bool created_ = false;
  Status written_;
};

}  // namespace warplens::runtime
