#include <optional>

#include "trace/encoder.h"
#include "trace/line_templates.h"
#include "trace/metadata_line.h"
#include "trace/per_kernel.h"
#include "trace/scratch.h"

namespace warplens::trace {
namespace {

/// Text per zstd frame, as in CUTracer.
constexpr size_t kFrameTextBytes = size_t{1} << 20;

struct KernelText {
  KernelText(const KernelInfo& kernel, Compat compat)
      : metadata(metadata_middle(kernel, compat)), templates(kernel, compat) {}

  std::string metadata;
  LineTemplates templates;
};

template <Compat kCompat>
struct KernelTextFor : KernelText {
  explicit KernelTextFor(const KernelInfo& kernel) : KernelText(kernel, kCompat) {}
};

std::shared_ptr<const KernelText> kernel_text(const TraceHeader& header, Compat compat) {
  if (compat == Compat::kCurrent) return per_kernel<KernelTextFor<Compat::kCurrent>>(header.kernel);
  return per_kernel<KernelTextFor<Compat::kRelease030>>(header.kernel);
}

class NdjsonEncoder final : public Encoder {
 public:
  NdjsonEncoder(const TraceHeader& header, int zstd_level, Compat compat)
      : header_(header),
        zstd_level_(zstd_level),
        compat_(compat),
        shared_(kernel_text(header, compat)) {}

  void begin(Buffer& out) const override {
    append_text(out, [&](Buffer& text) {
      if (header_.foreign_metadata) {
        if (header_.foreign_metadata->empty()) return;
        text.append(*header_.foreign_metadata);
      } else {
        text.append(metadata_opening(header_.launch, compat_));
        text.append(shared_->metadata);
        text.append(metadata_closing(*header_.kernel, header_.launch));
      }
      text.append("\n");
    });
  }

  void add_sites(std::span<const Site> sites, Buffer&) override {
    if (!extended_) extended_ = shared_->templates;
    extended_->add(sites);
  }

  void encode(std::span<const Site>, BatchCursor cursor, Buffer& out) const override {
    const LineTemplates& templates = extended_ ? *extended_ : shared_->templates;
    while (!cursor.done()) {
      append_text(out, [&](Buffer& text) {
        templates.write_lines(header_.launch, cursor, text.size() + kFrameTextBytes, text);
      });
    }
  }

  /// The lines stay CUTracer's kinds, so the outcome goes in the manifest.
  void end(const Outcome&, const RecordCounts&, Buffer&) const override {}

 private:
  /// Appends what `write` produces, as one frame when compressing.
  template <typename Write>
  void append_text(Buffer& out, const Write& write) const {
    if (zstd_level_ == 0) return write(out);
    Scratch& scratch = Scratch::of_this_thread();
    scratch.uncompressed().clear();
    write(scratch.uncompressed());
    scratch.compress(scratch.uncompressed().text(), zstd_level_, Scratch::Checksum::kInFrame, out);
  }

  const TraceHeader header_;
  const int zstd_level_;
  const Compat compat_;
  const std::shared_ptr<const KernelText> shared_;
  std::optional<LineTemplates> extended_;
};

}  // namespace

std::unique_ptr<Encoder> make_ndjson_encoder(const TraceHeader& header, int zstd_level,
                                             Compat compat) {
  return std::make_unique<NdjsonEncoder>(header, zstd_level, compat);
}

}  // namespace warplens::trace
