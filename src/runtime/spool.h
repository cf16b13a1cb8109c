#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>

#include "support/file_descriptor.h"
#include "support/result.h"
#include "trace/record.h"

namespace warplens::runtime {

/// One nameless file that holds batches for every trace that cannot have a descriptor yet. A
/// graph's nodes all finish together, and there can be thousands of them.
class Spool {
 public:
  struct Extent {
    uint64_t offset = 0;
    size_t records = 0;
    size_t words = 0;
  };

  explicit Spool(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Result<Extent> put(const trace::RecordBatch& batch);

  /// Reads a batch back and gives up its space. Call it exactly once for each extent.
  Status take(const Extent& extent, const trace::KernelInfo& kernel, trace::RecordBatch& batch);

 private:
  Result<uint64_t> claim(size_t bytes);
  void release();

  const std::filesystem::path folder_;
  std::mutex mutex_;
  FileDescriptor file_;  ///< Open while there are extents.
  uint64_t end_ = 0;
  uint64_t extents_ = 0;
};

}  // namespace warplens::runtime
