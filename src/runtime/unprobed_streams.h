#pragma once

#include <cuda.h>

#include <mutex>
#include <optional>

namespace warplens::runtime {

/// Where kernels were launched without probes. Nothing tells when those end, so each may still be
/// running, except beside a launch of its own stream.
class UnprobedStreams {
 public:
  void note(CUstream stream) {
    const std::lock_guard lock(mutex_);
    is_anywhere_ = is_anywhere_ || (only_ && only_ != named(stream));
    only_ = named(stream);
  }

  void note_anywhere() {
    const std::lock_guard lock(mutex_);
    is_anywhere_ = true;
  }

  void note_all_of(const UnprobedStreams& other) {
    const std::scoped_lock locks(mutex_, other.mutex_);
    is_anywhere_ =
        is_anywhere_ || other.is_anywhere_ || (only_ && other.only_ && only_ != other.only_);
    if (other.only_) only_ = other.only_;
  }

  bool may_run_beside(CUstream stream) const {
    const std::lock_guard lock(mutex_);
    return is_anywhere_ || (only_ && (only_ != named(stream) || stream == CU_STREAM_PER_THREAD));
  }

 private:
  static CUstream named(CUstream stream) { return stream ? stream : CU_STREAM_LEGACY; }

  mutable std::mutex mutex_;
  std::optional<CUstream> only_;
  bool is_anywhere_ = false;
};

}  // namespace warplens::runtime
