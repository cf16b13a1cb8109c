#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "trace/encoder.h"
#include "trace/header.h"
#include "trace/manifest.h"
#include "trace/ordered_file.h"
#include "trace/writer.h"

namespace warplens::trace {

/// The TraceWriter, with what a conversion needs on top: foreign headers, and sites that turn up
/// among the records.
class FileWriter final : public TraceWriter {
 public:
  static Result<std::unique_ptr<FileWriter>> create(const std::filesystem::path& path,
                                                    TraceHeader header,
                                                    const WriterOptions& options);

  /// Numbers these after the sites so far. No ticket may be outstanding.
  void add_sites(std::span<const Site> sites);
  size_t site_count() const { return sites_.size(); }

  Ticket reserve(uint64_t records) override;
  void write(Ticket ticket, const RecordBatch& batch) override;
  Status finish(const Outcome& outcome) override;
  bool exceeded_size_limit() const override { return file_.exceeded_size_limit(); }

  bool failed() const { return file_.failed(); }

  /// Removes the trace and its manifest, if they are ordinary files.
  void remove_files() const;

 private:
  FileWriter(const std::filesystem::path& path, TraceHeader header, const WriterOptions& options);

  Status begin();
  RecordCounts count_and_check(const RecordBatch& batch) const;
  Status write_manifest(const Tally& tally) const;

  const WriterOptions options_;
  const std::filesystem::path final_path_;
  const std::filesystem::path path_;  ///< Being written; differs from the above for CLP.
  const TraceHeader header_;
  const bool has_manifest_;
  const std::unique_ptr<Encoder> encoder_;
  std::span<const Site> sites_;
  std::vector<Site> extended_sites_;
  OrderedFile file_;
  std::mutex ticket_mutex_;
  Ticket next_ticket_;
};

}  // namespace warplens::trace
