#include "trace/file_writer.h"

#include <fmt/format.h>

#include "support/files.h"
#include "trace/clp.h"
#include "trace/scratch.h"

namespace warplens::trace {
namespace {

/// On register traces, level 2 is a seventh smaller than level 1 for 5% more time; 3 gains little.
constexpr int kDefaultZstdLevel = 2;

std::unique_ptr<Encoder> make_encoder(const TraceHeader& header, const WriterOptions& options) {
  const int default_level =
      options.format == Format::kWlt ? Scratch::kQuickLevel : kDefaultZstdLevel;
  const int level = options.zstd_level == 0 ? default_level : options.zstd_level;
  if (options.format == Format::kWlt) return make_wlt_encoder(header, level);
  if (options.format == Format::kText) return make_text_encoder(header);
  return make_ndjson_encoder(header, options.format == Format::kZstd ? level : 0, options.compat);
}

/// Names such as /dev/stdout have no folder to put a neighbour in.
bool names_a_stream(const std::filesystem::path& path) {
  const auto folder = path.parent_path();
  return folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd";
}

Buffer& empty_output() {
  Buffer& out = Scratch::of_this_thread().output();
  out.clear();
  return out;
}

}  // namespace

Result<std::unique_ptr<TraceWriter>> TraceWriter::create(const std::filesystem::path& path,
                                                         std::shared_ptr<const KernelInfo> kernel,
                                                         const LaunchInfo& launch,
                                                         const WriterOptions& options) {
  WL_ASSIGN(std::unique_ptr<TraceWriter> writer,
            FileWriter::create(path, {std::move(kernel), launch}, options));
  return writer;
}

Result<std::unique_ptr<FileWriter>> FileWriter::create(const std::filesystem::path& path,
                                                       TraceHeader header,
                                                       const WriterOptions& options) {
  WL_TRY(check_format_available(options.format));
  std::unique_ptr<FileWriter> writer(new FileWriter(path, std::move(header), options));
  WL_TRY(writer->begin());
  return writer;
}

FileWriter::FileWriter(const std::filesystem::path& path, TraceHeader header,
                       const WriterOptions& options)
    : options_(options),
      // Absolute, because the program may change directory before finish().
      final_path_(std::filesystem::absolute(path)),
      path_(options.format == Format::kClp ? clp_staging_path(final_path_) : final_path_),
      header_(std::move(header)),
      has_manifest_(options.format != Format::kWlt && !names_a_stream(path_)),
      encoder_(make_encoder(header_, options)),
      sites_(header_.kernel->sites) {}

Status FileWriter::begin() {
  // The trace is empty until its manifest exists, and an empty trace never passes as complete.
  WL_TRY(file_.open(path_, options_.size_limit_bytes));
  WL_TRY(write_manifest({{Outcome::State::kIncomplete, std::string(kUnfinishedReason)}}));
  Buffer& out = empty_output();
  encoder_->begin(out);
  file_.append(reserve(0).sequence, out.text());
  return file_.status();
}

void FileWriter::add_sites(std::span<const Site> sites) {
  if (sites.empty()) return;
  if (extended_sites_.empty()) extended_sites_ = header_.kernel->sites;
  extended_sites_.insert(extended_sites_.end(), sites.begin(), sites.end());
  sites_ = extended_sites_;
  Buffer& out = empty_output();
  encoder_->add_sites(sites, out);
  file_.append(reserve(0).sequence, out.text());
}

TraceWriter::Ticket FileWriter::reserve(uint64_t records) {
  const std::lock_guard lock(ticket_mutex_);
  return std::exchange(next_ticket_,
                       {next_ticket_.sequence + 1, next_ticket_.first_index + records});
}

RecordCounts FileWriter::count_and_check(const RecordBatch& batch) const {
  RecordCounts counts;
  size_t words = 0;
  for (const RecordHead& head : batch.heads()) {
    ensure(head.site < sites_.size(), "a record names a site of its kernel");
    ++counts[sites_[head.site].mode];
    words += sites_[head.site].payload_words();
  }
  ensure(words == batch.words().size(), "a record's payload has its site's size");
  return counts;
}

void FileWriter::write(Ticket ticket, const RecordBatch& batch) {
  if (file_.failed()) return;
  if (exceeded_size_limit()) return file_.append(ticket.sequence, {});
  try {
    const RecordCounts counts = count_and_check(batch);
    Buffer& out = empty_output();
    encoder_->encode(sites_, {batch, ticket.first_index}, out);
    file_.append(ticket.sequence, out.text(), counts);
  } catch (const std::bad_alloc&) {
    file_.fail(ENOMEM);  // The threads behind this ticket would otherwise wait for ever.
  } catch (const std::exception& exception) {
    file_.fail({fmt::format("cannot write {}: {}", path_.native(), exception.what())});
  }
}

Status FileWriter::finish(const Outcome& outcome) {
  if (file_.next_sequence() != next_ticket_.sequence) {
    file_.fail({fmt::format("a batch of records never reached {}", path_.native())});
  }
  Outcome ending = outcome;
  if (exceeded_size_limit()) {
    ending = {Outcome::State::kIncomplete,
              fmt::format("the size limit of {} bytes was reached{}{}", options_.size_limit_bytes,
                          outcome.reason.empty() ? "" : ", and ", outcome.reason)};
  }
  Buffer& out = empty_output();
  encoder_->end(ending, file_.counts(), out);
  if (out.size() > 0) file_.append(reserve(0).sequence, out.text());

  const Status closed = file_.close();
  const Status recorded = write_manifest({
      .outcome = closed.ok() ? ending : Outcome{Outcome::State::kIncomplete, closed.error().what},
      .bytes = file_.size(),
      .counts = file_.counts(),
  });
  WL_TRY(closed);
  WL_TRY(recorded);
  if (options_.format == Format::kClp) WL_TRY(archive_as_clp(path_, final_path_));
  if (!exceeded_size_limit()) return {};
  return Error{fmt::format("Trace size limit exceeded: {} stops after {} records",
                           final_path_.native(), file_.counts().total()),
               "raise --trace-size-limit-mb, or trace less"};
}

Status FileWriter::write_manifest(const Tally& tally) const {
  if (!has_manifest_) return {};
  return replace_file_without_flush(manifest_path(path_),
                                    bytes_of(manifest_text(header_, sites_, tally)));
}

void FileWriter::remove_files() const {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(std::filesystem::symlink_status(path_, ignored))) return;
  std::filesystem::remove(path_, ignored);
  if (has_manifest_) std::filesystem::remove(manifest_path(path_), ignored);
}

}  // namespace warplens::trace
