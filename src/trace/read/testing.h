// For tests only: whole traces in memory, in a form that compares across formats.
#pragma once

#include "trace/read/convert.h"
#include "trace/read/reader.h"
#include "trace/testing.h"

namespace warplens::trace {

struct WholeRecord {
  Site site;
  RecordHead head;  ///< Its site number is 0, because each reader numbers sites in its own way.
  uint64_t index = 0;
  std::vector<uint32_t> payload;

  bool operator==(const WholeRecord&) const = default;
};

inline void unpack(const RecordBatch& batch, std::span<const Site> sites,
                   std::vector<WholeRecord>& records) {
  const size_t first_index = records.size();
  const uint32_t* words = batch.words().data();
  for (size_t i = 0; i < batch.heads().size(); ++i) {
    RecordHead head = batch.heads()[i];
    const Site& site = sites[std::exchange(head.site, 0)];
    records.push_back(
        {site, head, batch.index_of(i, first_index), {words, words + site.payload_words()}});
    words += site.payload_words();
  }
}

inline std::vector<WholeRecord> sample_records(int batches = 1) {
  std::vector<WholeRecord> records;
  for (int i = 0; i < batches; ++i) unpack(sample_batch(), sample_kernel()->sites, records);
  return records;
}

struct WholeTrace {
  TraceHeader header;
  std::vector<WholeRecord> records;
  Outcome outcome;
  std::vector<std::string> warnings;
};

inline Result<WholeTrace> read_whole(const std::filesystem::path& path) {
  WL_ASSIGN(const auto reader, TraceReader::open(path));
  WholeTrace trace{reader->header()};
  RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader->next(batch));
    unpack(batch, reader->sites(), trace.records);
  }
  trace.outcome = reader->outcome();
  trace.warnings = reader->warnings();
  return trace;
}

inline Status convert_file(const std::filesystem::path& from, const std::filesystem::path& to) {
  WL_ASSIGN(const auto reader, TraceReader::open(from));
  Progress progress("Converting", "records");
  return convert(*reader, to, {format_by_suffix(to).value()}, progress);
}

/// The NDJSON that comes back from a trip through the other formats.
inline std::string after_round_trip(const std::filesystem::path& path) {
  const TempFolder folder;
  must(convert_file(path, folder / "t.wlt"));
  must(convert_file(folder / "t.wlt", folder / "t.ndjson.zst"));
  must(convert_file(folder / "t.ndjson.zst", folder / "t.ndjson"));
  return file_text(folder / "t.ndjson");
}

}  // namespace warplens::trace
