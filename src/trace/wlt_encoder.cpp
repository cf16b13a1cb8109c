#include <cstring>

#include "trace/call_sites.h"
#include "trace/encoder.h"
#include "trace/per_kernel.h"
#include "trace/scratch.h"
#include "trace/selection_text.h"
#include "trace/wlt_format.h"
#include "trace/wlt_rows.h"

namespace warplens::trace {
namespace {

using wlt::ChunkKind;
using wlt::put_varint;
using wlt::put_words;

constexpr size_t kRecordChunkBytes = size_t{256} << 10;
constexpr size_t kSiteChunkBytes = size_t{1} << 20;
constexpr size_t kMinBytesToCompress = 512;
constexpr int kTableZstdLevel = 3;
constexpr size_t kMaxVarintBytes = 10;
constexpr size_t kMaxHeadBytes = 8 * kMaxVarintBytes;

void add_numbers(Buffer& out, std::initializer_list<uint64_t> numbers) {
  for (const uint64_t number : numbers) out.commit(put_varint(out.room(kMaxVarintBytes), number));
}

void add_string(Buffer& out, std::string_view text) {
  add_numbers(out, {text.size()});
  out.append(text);
}

template <typename Strings>
void add_strings(Buffer& out, const Strings& texts) {
  add_numbers(out, {texts.size()});
  for (const auto& text : texts) add_string(out, text);
}

void add_chunk(ChunkKind kind, const Buffer& content, int zstd_level, Buffer& out) {
  wlt::ChunkHeader header{.kind = kind, .decoded_bytes = static_cast<uint32_t>(content.size())};
  // Readers from before this kind was added can do without it.
  if (kind == ChunkKind::kCallSites) header.flags = wlt::kSkippable;
  const size_t start = out.size();
  out.commit(out.room(sizeof header) + sizeof header);
  if (content.size() >= kMinBytesToCompress) {
    header.flags |= wlt::kCompressed;
    Scratch::of_this_thread().compress(content.text(), zstd_level, Scratch::Checksum::kNone, out);
  } else {
    out.append(content.text());
  }
  const std::string_view stored = out.text().substr(start + sizeof header);
  header.stored_bytes = static_cast<uint32_t>(stored.size());
  header.content_checksum = wlt::content_checksum(stored);
  header.header_checksum = wlt::header_checksum(header);
  std::memcpy(out.data() + start, &header, sizeof header);
}

void add_launch_chunk(const TraceHeader& header, Buffer& out) {
  const LaunchInfo& launch = header.launch;
  Buffer content;
  add_string(content, launch.unmangled_name);
  add_numbers(content, {launch.ctx, launch.func_addr, launch.grid_launch_id});
  for (const auto& size : {launch.grid, launch.block, launch.cluster}) {
    add_numbers(content, {size[0], size[1], size[2]});
  }
  add_string(content, launch.cluster_source);
  add_numbers(content, {launch.nregs, launch.shmem_static, launch.shmem_dynamic});
  add_string(content, launch.cubin_path);
  add_numbers(content, {header.foreign_metadata.has_value()});
  if (header.foreign_metadata) add_string(content, *header.foreign_metadata);
  if (!launch.cpu_callstack.empty()) {
    add_strings(content, launch.cpu_callstack);
    add_string(content, launch.cpu_callstack_source);
  }
  add_chunk(ChunkKind::kLaunch, content, kTableZstdLevel, out);
}

void add_selection(const Selection& selection, Buffer& content) {
  add_numbers(content, {selection.first_instruction, selection.end_instruction});
  add_strings(content, category_names(selection));
  add_numbers(content, {selection.ipoints.size()});
  for (const auto& [mode, ipoint] : selection.ipoints) {
    add_string(content, mode_name(mode));
    add_numbers(content, {static_cast<uint64_t>(ipoint)});
  }
  add_numbers(content, {selection.ctas.size()});
  for (const CtaRange& range : selection.ctas) add_numbers(content, {range.first, range.last});
  if (selection.end_clusters != 0) {
    add_numbers(content, {selection.shared_memory_only, selection.end_clusters});
  } else if (selection.shared_memory_only) {
    add_numbers(content, {1});
  }
}

void add_call_sites_chunk(const KernelInfo& kernel, Buffer& out) {
  const CallSiteTable table = pack_call_sites(kernel.instructions);
  if (table.empty()) return;
  Buffer content;
  for (const auto* column : {&table.file, &table.line, &table.caller, &table.inlined_at}) {
    add_numbers(content, {column->size()});
    for (const uint32_t number : *column) add_numbers(content, {number});
  }
  add_chunk(ChunkKind::kCallSites, content, kTableZstdLevel, out);
}

void add_kernel_chunk(const KernelInfo& kernel, Buffer& out) {
  Buffer content;
  add_string(content, kernel.mangled_name);
  add_numbers(content, {kernel.checksum, kernel.sm_family});
  add_strings(content, mode_names(kernel.modes));
  add_strings(content, kernel.functions);
  add_strings(content, kernel.files);
  add_strings(content, kernel.notes);
  add_numbers(content, {kernel.instructions.size()});
  for (const InstructionInfo& instruction : kernel.instructions) {
    add_numbers(content,
                {instruction.pc, instruction.function, instruction.file, instruction.line});
    add_string(content, instruction.sass);
    add_string(content, instruction.binary);
    add_string(content, text_of(instruction.regs));
    add_string(content, text_of(instruction.uregs));
  }
  if (kernel.selection != Selection{}) add_selection(kernel.selection, content);
  add_chunk(ChunkKind::kKernel, content, kTableZstdLevel, out);
}

void add_site_chunks(std::span<const Site> sites, Buffer& out) {
  Buffer content;
  for (const Site& site : sites) {
    add_string(content, mode_name(site.mode));
    add_numbers(content, {site.opcode_id, site.pc, static_cast<uint64_t>(site.ipoint),
                          static_cast<uint64_t>(site.space), site.access_size, site.is_load});
    add_string(content, text_of(site.regs));
    add_string(content, text_of(site.uregs));
    add_numbers(content, {site.overrides.size()});
    for (const KeyOverride& change : site.overrides) {
      add_string(content, change.key);
      add_string(content, change.json);
    }
    if (content.size() >= kSiteChunkBytes || &site == &sites.back()) {
      add_chunk(ChunkKind::kSites, content, kTableZstdLevel, out);
      content.clear();
    }
  }
}

char* put_head(char* out, const RecordHead& head, const RecordHead& previous, uint64_t index_jump) {
  char* changes_at = out;
  uint8_t changes = 0;
  out = put_varint(out + 1, head.site);
  if (head.active_mask != previous.active_mask) {
    changes |= wlt::kMaskChanged;
    out = put_words(out, &head.active_mask, 1);
  }
  // Not as arrays, whose comparison is a call.
  if (head.cta[0] != previous.cta[0] || head.cta[1] != previous.cta[1] ||
      head.cta[2] != previous.cta[2]) {
    changes |= wlt::kCtaChanged;
    for (const uint32_t coordinate : head.cta) out = put_varint(out, coordinate);
  }
  const auto put_delta = [&](wlt::HeadChange change, uint64_t delta) {
    if (delta == 0) return;
    changes |= change;
    out = put_varint(out, wlt::zigzag(delta));
  };
  put_delta(wlt::kWarpChanged, head.warp - previous.warp);
  put_delta(wlt::kTimestampChanged, head.timestamp - previous.timestamp);
  put_delta(wlt::kIndexJumped, index_jump);
  *changes_at = static_cast<char>(changes);
  return out;
}

void add_records(std::span<const Site> sites, BatchCursor& cursor, Buffer& content) {
  RecordHead previous;
  wlt::RowEncoder rows;
  uint64_t next_index = 0;
  for (; !cursor.done() && content.size() < kRecordChunkBytes; ++cursor.record) {
    const RecordHead& head = cursor.batch.heads()[cursor.record];
    const Site& site = sites[head.site];
    const size_t payload_words = site.payload_words();
    const size_t uniform_words = site.uniform_words();
    const uint32_t* words = cursor.batch.words().data() + cursor.word;
    const uint32_t* uniforms = words + payload_words - uniform_words;
    const uint64_t index = cursor.batch.index_of(cursor.record, cursor.first_index);

    char* end = content.room(kMaxHeadBytes + 5 * payload_words);
    end = put_head(end, head, previous, index - next_index);
    if (head.active_mask != previous.active_mask) rows.set_active_mask(head.active_mask);
    if (words != uniforms) end = rows.put(end, words, (payload_words - uniform_words) / kLanes);
    content.commit(put_words(end, uniforms, uniform_words));

    previous = head;
    next_index = index + 1;
    cursor.word += payload_words;
  }
}

struct KernelChunks {
  explicit KernelChunks(const KernelInfo& kernel) {
    add_call_sites_chunk(kernel, bytes);
    add_kernel_chunk(kernel, bytes);
    add_site_chunks(kernel.sites, bytes);
  }

  Buffer bytes;
};

class WltEncoder final : public Encoder {
 public:
  WltEncoder(const TraceHeader& header, int zstd_level)
      : header_(header), zstd_level_(zstd_level) {}

  void begin(Buffer& out) const override {
    out.append(wlt::kMagic);
    out.commit(put_words(out.room(sizeof wlt::kNewestVersion), &wlt::kNewestVersion, 1));
    add_launch_chunk(header_, out);
    out.append(per_kernel<KernelChunks>(header_.kernel)->bytes.text());
  }

  void add_sites(std::span<const Site> sites, Buffer& out) override { add_site_chunks(sites, out); }

  void encode(std::span<const Site> sites, BatchCursor cursor, Buffer& out) const override {
    Buffer& content = Scratch::of_this_thread().uncompressed();
    while (!cursor.done()) {
      content.clear();
      add_records(sites, cursor, content);
      add_chunk(ChunkKind::kRecords, content, zstd_level_, out);
    }
  }

  void end(const Outcome& outcome, const RecordCounts& counts, Buffer& out) const override {
    Buffer content;
    add_string(content, state_name(outcome.state));
    add_string(content, outcome.reason);
    for (const Mode mode : kAllModes) {
      if (counts[mode] == 0) continue;
      add_string(content, mode_name(mode));
      add_numbers(content, {counts[mode]});
    }
    add_chunk(ChunkKind::kEnd, content, kTableZstdLevel, out);
  }

 private:
  const TraceHeader header_;
  const int zstd_level_;
};

}  // namespace

std::unique_ptr<Encoder> make_wlt_encoder(const TraceHeader& header, int zstd_level) {
  return std::make_unique<WltEncoder>(header, zstd_level);
}

}  // namespace warplens::trace
