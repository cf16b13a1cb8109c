#include <fmt/format.h>

#include <unordered_map>

#include "trace/read/json_header.h"
#include "trace/read/limits.h"
#include "trace/read/line_source.h"
#include "trace/read/reader.h"
#include "trace/read/record_line.h"

namespace warplens::trace {
namespace {

static_assert(LineSource::kPadding >= simdjson::SIMDJSON_PADDING);

bool has_type(JsonObject line, std::string_view wanted) {
  std::string_view type;
  return !line.at_key("type").get(type) && type == wanted;
}

class NdjsonReader final : public TraceReader {
 public:
  NdjsonReader(Input input, Format format)
      : TraceReader(std::move(input), format), lines_(input_, format == Format::kZstd) {}

  Result<bool> next(RecordBatch& batch) override {
    batch.clear();
    while (line_ && !is_full(batch)) {
      WL_TRY(at_line(add_record(batch)));
      WL_TRY(at_line(advance(kMaxRecordLineBytes)));
    }
    if (!batch.heads().empty()) return true;
    if (!std::exchange(settled_, true)) settle_outcome();
    return false;
  }

 private:
  Status read_header() override {
    WL_ASSIGN(manifest_, read_manifest_of(input_.path()));
    WL_TRY(at_line(advance(kMaxMetadataBytes)));
    if (!line_ && cut_.empty() && !manifest_) return Error{input_.path().native() + " is empty"};

    Metadata metadata{.foreign_line = ""};
    if (line_ && has_type(*line_, "kernel_metadata")) WL_TRY(at_line(read_metadata(metadata)));
    if (manifest_) merge_manifest(*manifest_, metadata);
    if (line_) {
      // Only records carry these two.
      JsonFields fields(*line_);
      fields.read_hex("ctx", metadata.launch.ctx);
      fields.read("grid_launch_id", metadata.launch.grid_launch_id);
      WL_TRY(at_line(fields.status()));
    }
    header_ = {std::make_shared<KernelInfo>(std::move(metadata.kernel)), std::move(metadata.launch),
               std::move(metadata.foreign_line)};
    return {};
  }

  Status read_metadata(Metadata& metadata) {
    WL_ASSIGN(metadata, parse_metadata(*line_));
    return advance(kMaxRecordLineBytes);
  }

  /// Parses the next line into `line_`, which is empty at the end.
  Status advance(size_t max_bytes) {
    line_.reset();
    WL_ASSIGN(const auto line, lines_.next(max_bytes));
    if (!line) {
      if (lines_.ended_inside_frame()) cut_ = "the file ends inside a zstd frame";
      return {};
    }
    WL_ASSIGN(line_, parser_.parse_line(line->text, line->terminated));
    if (!line_) cut_ = fmt::format("the file ends inside line {}", lines_.line_number());
    return {};
  }

  /// CUTracer can end a trace with a line that says whether it is whole.
  Status read_completion() {
    std::string status;
    JsonFields fields(*line_);
    fields.read("status", status);
    outcome_ = status == "complete"
                   ? Outcome{}
                   : Outcome{Outcome::State::kIncomplete, "CUTracer says so in its last line"};
    return fields.status();
  }

  Status add_record(RecordBatch& batch) {
    if (has_type(*line_, "capture_completion")) return read_completion();
    WL_TRY(record_.assign(*line_));
    auto known = site_by_signature_.find(record_.signature());
    if (known == site_by_signature_.end()) {
      WL_ASSIGN(Site site, record_.make_site(header_.launch));
      if (manifest_ && manifest_->probed_after.contains({site.mode, site.opcode_id})) {
        site.ipoint = Ipoint::kAfter;
      }
      WL_TRY(add_site(std::move(site)));
      known = site_by_signature_.emplace(record_.signature(), sites().size() - 1).first;
    }
    const Site& site = sites()[known->second];
    ++counts_[site.mode];
    return record_.add_to(batch, known->second, site);
  }

  void settle_outcome() {
    if (manifest_) outcome_ = manifest_->tally.outcome;
    const std::string loss = cut_.empty() ? disagreement_with_manifest() : cut_;
    if (loss.empty()) return;
    warn(loss + "; every whole record was read");
    if (outcome_.state != Outcome::State::kIncomplete) {
      outcome_ = {Outcome::State::kIncomplete, loss};
    }
  }

  std::string disagreement_with_manifest() const {
    if (!manifest_ || outcome_.state == Outcome::State::kIncomplete) return {};
    const Tally& tally = manifest_->tally;
    if (tally.bytes == input_.offset() && tally.counts == counts_) return {};
    return fmt::format("the file has {} records in {} bytes, but its manifest says {} in {}",
                       counts_.total(), input_.offset(), tally.counts.total(), tally.bytes);
  }

  Status at_line(const Status& status) const {
    if (status.ok()) return {};
    return Error{
        fmt::format("{}:{}: {}", input_.path().native(), lines_.line_number(), status.error().what),
        status.error().hint};
  }

  LineSource lines_;
  JsonParser parser_;
  std::optional<JsonObject> line_;
  RecordLine record_;
  std::unordered_map<std::string, uint32_t> site_by_signature_;
  std::optional<Manifest> manifest_;
  std::string cut_;  ///< Where the file was cut short, if it was.
  bool settled_ = false;
};

}  // namespace

std::unique_ptr<TraceReader> make_ndjson_reader(Input input, Format format) {
  return std::make_unique<NdjsonReader>(std::move(input), format);
}

}  // namespace warplens::trace
