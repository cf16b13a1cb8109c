#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "support/file_descriptor.h"
#include "support/result.h"

struct ZSTD_CCtx_s;

namespace warplens::query {

/// Where a query's text goes: append to text(), and call drain() now and then.
class Output {
 public:
  /// An empty path means standard output. Folders are created.
  static Result<Output> open(const std::filesystem::path& path, bool compress);

  std::string& text() { return text_; }

  /// Writes the text if there is enough of it.
  Status drain() { return text_.size() < kBlockBytes ? Status() : write(false); }
  Status finish();

  /// Whether writing failed only because a reader such as `head` has had enough.
  bool reader_left() const { return reader_left_; }

 private:
  static constexpr size_t kBlockBytes = size_t{64} << 10;

  Status write(bool last);

  std::string name_;
  FileDescriptor file_;
  std::shared_ptr<ZSTD_CCtx_s> zstd_;
  std::string text_;
  bool reader_left_ = false;
};

}  // namespace warplens::query
