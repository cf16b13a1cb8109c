// What a query must see twice, or in another order, waits on disk once it outgrows memory.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file_descriptor.h"
#include "support/result.h"

namespace warplens::query {

/// A list of byte strings. Its file lies in TMPDIR and has no name.
class Spool {
 public:
  class Reader {
   public:
    /// Between two values that bytes() had.
    Reader(const Spool& spool, uint64_t begin, uint64_t end)
        : spool_(&spool), next_(begin), end_(end) {}

    /// Nothing at the end. The entry lasts until the next call.
    Result<std::optional<std::string_view>> next();

   private:
    Result<std::string_view> take(size_t bytes);

    const Spool* spool_;
    uint64_t next_;
    uint64_t end_;
    std::string buffer_;
    size_t taken_ = 0;
  };

  explicit Spool(size_t memory_bytes = size_t{4} << 20) : memory_bytes_(memory_bytes) {}

  Status add(std::string_view entry);
  void clear();
  uint64_t bytes() const { return file_bytes_ + recent_.size(); }

  /// Visits every entry in order.
  Status replay(const std::function<Status(std::string_view)>& visit) const;

 private:
  Status spill();
  Status copy(uint64_t offset, char* out, size_t bytes) const;

  size_t memory_bytes_;
  FileDescriptor file_;
  uint64_t file_bytes_ = 0;
  std::string recent_;
};

/// Sorts pairs by key, and keeps the order of those with equal keys.
class Sorter {
 public:
  using Visit = std::function<Status(std::string_view key, std::string_view value)>;

  explicit Sorter(size_t memory_bytes = size_t{16} << 20)
      : memory_bytes_(memory_bytes), runs_(memory_bytes / 4) {}

  Status add(std::string_view key, std::string_view value);
  Status replay(const Visit& visit);

 private:
  Status end_run();

  size_t memory_bytes_;
  std::string pending_;  ///< Each entry is the key's size, the key and the value.
  std::vector<std::pair<size_t, size_t>> places_;  ///< Offset and size of each.
  Spool runs_;
  std::vector<uint64_t> run_ends_;
};

}  // namespace warplens::query
