// Decodes the content of wlt chunks. A checksum shows that a chunk is as it was written, not that
// its writer was sound, so every length and index is checked.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/call_sites.h"
#include "trace/header.h"

namespace warplens::trace::wlt {

/// Takes values off the front of a chunk. After the first problem every value is zero, so that
/// callers check once.
class Content {
 public:
  Content() = default;
  explicit Content(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(uint64_t max = UINT64_MAX);
  uint32_t number32() { return static_cast<uint32_t>(number(UINT32_MAX)); }
  std::string_view bytes(uint64_t size);
  std::string_view string() { return bytes(number()); }
  uint8_t byte();
  void words(uint32_t* out, size_t count);

  void fail(std::string problem);
  bool empty() const { return rest_.empty(); }
  const Status& status() const { return status_; }

 private:
  std::string_view rest_;
  Status status_;
};

void read_launch(Content& content, TraceHeader& header);
CallSiteTable read_call_sites(Content& content);
KernelInfo read_kernel(Content& content);
Site read_site(Content& content);
void read_end(Content& content, Outcome& outcome, RecordCounts& counts);

/// Decodes the records of one chunk, each relative to the one before.
class RecordDecoder {
 public:
  void read(Content& content, std::span<const Site> sites, RecordBatch& batch);

 private:
  void read_row(Content& content, uint32_t* lanes);
  void read_earlier_row(Content& content, uint32_t* lanes) const;

  RecordHead head_;
  std::vector<const char*> raw_rows_;  ///< In the chunk.
  uint64_t next_index_ = 0;
};

}  // namespace warplens::trace::wlt
