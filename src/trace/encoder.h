// What differs between the formats: turning a header, records and an outcome into bytes.
#pragma once

#include <memory>
#include <span>

#include "trace/buffer.h"
#include "trace/header.h"

namespace warplens::trace {

/// Where encoding stands in a batch, whose sites and payload sizes have been checked.
struct BatchCursor {
  const RecordBatch& batch;
  uint64_t first_index = 0;
  size_t record = 0;
  size_t word = 0;

  bool done() const { return record == batch.heads().size(); }
};

/// Every method appends to `out`.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual void begin(Buffer& out) const = 0;
  virtual void add_sites(std::span<const Site> sites, Buffer& out) = 0;
  /// May run on many threads at once.
  virtual void encode(std::span<const Site> sites, BatchCursor cursor, Buffer& out) const = 0;
  virtual void end(const Outcome& outcome, const RecordCounts& counts, Buffer& out) const = 0;
};

/// A `zstd_level` of 0 writes plain text.
std::unique_ptr<Encoder> make_ndjson_encoder(const TraceHeader& header, int zstd_level,
                                             Compat compat);
std::unique_ptr<Encoder> make_text_encoder(const TraceHeader& header);
std::unique_ptr<Encoder> make_wlt_encoder(const TraceHeader& header, int zstd_level);

}  // namespace warplens::trace
