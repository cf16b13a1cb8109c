#pragma once

#include <memory>
#include <string_view>

#include "trace/buffer.h"

struct ZSTD_CCtx_s;

namespace warplens::trace {

/// One thread's working memory for encoding. It outlives launches, so a small one allocates
/// nothing.
class Scratch {
 public:
  static Scratch& of_this_thread();

  enum class Checksum : bool { kNone, kInFrame };

  /// Skips ahead sooner than level 1 where it finds no repeat, but unlike zstd's negative levels
  /// still codes the bytes in between, which is all that can be done for a kernel's numbers.
  static constexpr int kQuickLevel = -1;

  /// Appends `content` to `out` as one zstd frame.
  void compress(std::string_view content, int level, Checksum checksum, Buffer& out);

  Buffer& uncompressed() { return uncompressed_; }
  Buffer& output() { return output_; }

 private:
  struct FreeContext {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  Buffer uncompressed_;
  Buffer output_;
  std::unique_ptr<ZSTD_CCtx_s, FreeContext> context_;
};

}  // namespace warplens::trace
