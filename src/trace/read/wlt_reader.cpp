#include <fmt/format.h>
#include <zstd.h>

#include "support/bytes.h"
#include "trace/buffer.h"
#include "trace/read/limits.h"
#include "trace/read/reader.h"
#include "trace/read/wlt_content.h"
#include "trace/wlt_format.h"

namespace warplens::trace {
namespace {

using wlt::ChunkHeader;
using wlt::ChunkKind;

constexpr size_t kPreambleBytes = wlt::kMagic.size() + sizeof wlt::kNewestVersion;

bool is_known(ChunkKind kind) {
  return kind >= ChunkKind::kLaunch && kind <= ChunkKind::kCallSites;
}

class WltReader final : public TraceReader {
 public:
  explicit WltReader(Input input) : TraceReader(std::move(input), Format::kWlt) {}

  Result<bool> next(RecordBatch& batch) override {
    batch.clear();
    WL_TRY(at_chunk(fill(batch)));
    return !batch.heads().empty();
  }

 private:
  Status read_header() override { return at_chunk(read_opening()); }

  Status read_opening() {
    WL_ASSIGN(const std::string_view start, input_.peek(kPreambleBytes));
    if (!wlt::kMagic.starts_with(start.substr(0, wlt::kMagic.size()))) {
      return Error{"the magic number is damaged", "copy wlt files in binary mode"};
    }
    if (start.size() < kPreambleBytes) return end_at_cut(start.size());
    const auto version = load<uint32_t>(bytes_of(start), wlt::kMagic.size());
    if (version == 0 || version > wlt::kNewestVersion) {
      return Error{fmt::format("the file has version {}, and this warplens reads 1 to {}", version,
                               wlt::kNewestVersion)};
    }
    input_.skip(kPreambleBytes);

    WL_TRY(load_known_chunk());
    if (ended_) return {};
    WL_TRY(expect(ChunkKind::kLaunch));
    wlt::read_launch(content_, header_);
    WL_TRY(finish_chunk());

    WL_TRY(load_known_chunk());
    std::optional<CallSiteTable> call_sites;
    if (!ended_ && kind_ == ChunkKind::kCallSites) {
      call_sites = wlt::read_call_sites(content_);
      WL_TRY(finish_chunk());
      WL_TRY(load_known_chunk());
    }
    if (ended_) return {};
    WL_TRY(expect(ChunkKind::kKernel));
    const auto kernel = std::make_shared<KernelInfo>(wlt::read_kernel(content_));
    header_.kernel = kernel;
    WL_TRY(finish_chunk());
    return call_sites ? unpack_call_sites(*call_sites, kernel->instructions) : Status();
  }

  Status expect(ChunkKind kind) const {
    if (kind_ != kind) return Error{"the launch and kernel chunks must come first"};
    return {};
  }

  Status finish_chunk() {
    WL_TRY(content_.status());
    if (!content_.empty()) return Error{"the chunk is longer than its content"};
    return {};
  }

  Status fill(RecordBatch& batch) {
    while (!ended_ && !is_full(batch)) {
      if (content_.empty()) {
        WL_TRY(load_known_chunk());
        if (!ended_) WL_TRY(begin_chunk());
        continue;
      }
      records_.read(content_, sites(), batch);
      WL_TRY(content_.status());
      ++counts_[sites()[batch.heads().back().site].mode];
    }
    return {};
  }

  /// Reads a chunk whole, but for records, which can expand a hundredfold.
  Status begin_chunk() {
    switch (kind_) {
      case ChunkKind::kRecords: records_ = {}; return {};
      case ChunkKind::kSites:
        while (!content_.empty()) WL_TRY(add_site(wlt::read_site(content_)));
        return content_.status();
      case ChunkKind::kEnd: return read_end();
      case ChunkKind::kCallSites: return Error{"call sites follow the kernel chunk"};
      default: return Error{"a second launch or kernel chunk"};
    }
  }

  Status read_end() {
    RecordCounts written;
    wlt::read_end(content_, outcome_, written);
    WL_TRY(content_.status());
    if (written != counts_) {
      return Error{fmt::format("the end chunk counts {} records, but the file has {}",
                               written.total(), counts_.total())};
    }
    ended_ = true;
    chunk_offset_ = input_.offset();
    WL_ASSIGN(const std::string_view rest, input_.peek(1));
    if (!rest.empty()) return Error{"data follows the end chunk", "a trace holds one launch"};
    return {};
  }

  Status load_known_chunk() {
    WL_TRY(load_chunk());
    while (!ended_ && !is_known(kind_)) {
      if (!std::exchange(skipped_data_, true)) warn("passed over data from a newer warplens");
      WL_TRY(load_chunk());
    }
    return {};
  }

  /// Sets `kind_` and `content_`, or `ended_` where the file was cut.
  Status load_chunk() {
    chunk_offset_ = input_.offset();
    WL_ASSIGN(std::string_view bytes, input_.peek(sizeof(ChunkHeader)));
    if (bytes.size() < sizeof(ChunkHeader)) return end_at_cut(bytes.size());
    const auto header = load<ChunkHeader>(bytes_of(bytes), 0);
    WL_TRY(check(header));

    const size_t size = sizeof header + header.stored_bytes;
    WL_ASSIGN(bytes, input_.peek(size));
    if (bytes.size() < size) return end_at_cut(bytes.size());
    const std::string_view stored = bytes.substr(sizeof header, header.stored_bytes);
    if (wlt::content_checksum(stored) != header.content_checksum) {
      return Error{"the chunk is damaged: its checksum does not match"};
    }
    WL_TRY(decode(header, stored));
    input_.skip(size);
    kind_ = header.kind;
    content_ = wlt::Content(decoded_.text());
    return {};
  }

  static Status check(const ChunkHeader& header) {
    if (wlt::header_checksum(header) != header.header_checksum) {
      return Error{"the chunk's header is damaged: its checksum does not match"};
    }
    if (std::max(header.stored_bytes, header.decoded_bytes) > kMaxMetadataBytes) {
      return Error{
          fmt::format("the chunk is larger than the limit of {} MiB", kMaxMetadataBytes >> 20)};
    }
    const bool may_read = is_known(header.kind) || (header.flags & wlt::kSkippable);
    if (!may_read || (header.flags & ~(wlt::kCompressed | wlt::kSkippable))) {
      return Error{fmt::format("a chunk of kind {} with flags {:#x} needs a newer warplens",
                               static_cast<int>(header.kind), header.flags)};
    }
    return {};
  }

  Status decode(const ChunkHeader& header, std::string_view stored) {
    decoded_.clear();
    if (header.flags & wlt::kCompressed) {
      char* start = decoded_.room(header.decoded_bytes);
      const size_t size = ZSTD_decompressDCtx(zstd_.get(), start, header.decoded_bytes,
                                              stored.data(), stored.size());
      if (ZSTD_isError(size)) {
        return Error{fmt::format("the chunk does not decompress: {}", ZSTD_getErrorName(size))};
      }
      decoded_.commit(start + size);
    } else {
      decoded_.append(stored);
    }
    if (decoded_.size() != header.decoded_bytes) return Error{"the chunk has the wrong size"};
    return {};
  }

  Status end_at_cut(size_t leftover_bytes) {
    input_.skip(leftover_bytes);
    ended_ = true;
    outcome_ = {Outcome::State::kIncomplete, std::string(kUnfinishedReason)};
    warn(fmt::format("the file stops at byte {} with no end chunk; every whole chunk was read",
                     input_.offset()));
    return {};
  }

  Status at_chunk(const Status& status) const {
    if (status.ok()) return {};
    return Error{fmt::format("{}: at byte {}: {}", input_.path().native(), chunk_offset_,
                             status.error().what),
                 status.error().hint};
  }

  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  uint64_t chunk_offset_ = 0;
  ChunkKind kind_{};
  Buffer decoded_;
  wlt::Content content_;
  wlt::RecordDecoder records_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TraceReader> make_wlt_reader(Input input) {
  return std::make_unique<WltReader>(std::move(input));
}

}  // namespace warplens::trace
