#include "trace/line_templates.h"

#include <fmt/format.h>

#include "support/json_text.h"
#include "trace/digits.h"
#include "trace/tma_text.h"

namespace warplens::trace {
namespace {

constexpr size_t kBlockBytes = 32;
/// The head's fields at their longest, the brackets of `values`, and what over-long stores touch.
constexpr size_t kLineAllowance = 256 + 3 * kLanes + kBlockBytes + kDigitSlack;
/// Ten digits and a comma, and a word's share of the brackets around a row.
constexpr size_t kMaxBytesPerWord = 12;

/// Fixed-size copies compile to vector moves; a variable one is a call.
char* put_blocks(char* out, const char* text, size_t size) {
  for (size_t at = 0; at < size; at += kBlockBytes) std::memcpy(out + at, text + at, kBlockBytes);
  return out + size;
}

/// A short value that many lines repeat.
struct Snippet {
  char text[kBlockBytes] = {};
  size_t size = 0;

  void set_decimal(uint64_t value) { size = static_cast<size_t>(put_decimal(text, value) - text); }
  char* put(char* out) const { return put_blocks(out, text, size); }
};

/// Turns the comma after an array's last item into its closing bracket.
char* close_array(char* out) {
  out -= out[-1] == ',';
  *out = ']';
  return out + 1;
}

char* put_array(char* out, const uint32_t* values, size_t count) {
  *out++ = '[';
  for (size_t i = 0; i < count;) {
    const uint32_t value = values[i++];
    const char* start = out;
    out = put_decimal(out, value);
    *out++ = ',';
    if (i == count || values[i] != value) continue;
    char item[16];
    std::memcpy(item, start, sizeof item);
    const ptrdiff_t size = out - start;
    for (; i < count && values[i] == value; ++i, out += size) std::memcpy(out, item, sizeof item);
  }
  return close_array(out);
}

char* put_regs(char* out, const uint32_t* words, uint32_t regs) {
  *out++ = '[';
  for (uint32_t reg = 0; reg < regs; ++reg) {
    out = put_array(out, words + reg * kLanes, kLanes);
    *out++ = ',';
  }
  return close_array(out);
}

char* put_addrs(char* out, const uint32_t* words) {
  *out++ = '[';
  // Neighbouring addresses share all but their last eight digits.
  uint64_t shared_top = 0;
  Snippet top_digits;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint64_t address = words[lane] | uint64_t{words[kLanes + lane]} << 32;
    const uint64_t top = address / kEightDigits;
    const auto rest = static_cast<uint32_t>(address % kEightDigits);
    if (top == 0) {
      out = put_up_to_eight_digits(out, rest);
    } else {
      if (top != shared_top) top_digits.set_decimal(shared_top = top);
      out = put_eight_digits(top_digits.put(out), rest);
    }
    *out++ = ',';
  }
  return close_array(out);
}

char* put_values(char* out, const uint32_t* words, uint32_t words_per_lane) {
  *out++ = '[';
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    *out++ = '[';
    for (uint32_t word = 0; word < words_per_lane; ++word) {
      out = put_decimal(out, words[word * kLanes + lane]);
      *out++ = ',';
    }
    out = close_array(out);
    *out++ = ',';
  }
  return close_array(out);
}

char* put_mask(char* out, uint32_t mask) {
  constexpr std::string_view kFull = R"("0xffffffff")";
  std::memcpy(out, kFull.data(), kFull.size());
  if (mask == UINT32_MAX) return out + kFull.size();
  out = put_hex(out + 3, mask);
  *out = '"';
  return out + 1;
}

/// Out of line, so that the loop over the common fields stays small.
[[gnu::noinline]] char* put_tma_field(char* out, Field field, const uint32_t* words) {
  const TmaTransfer transfer = load_transfer(words);
  if (field == Field::kTmaParamSize) return put_decimal(out, transfer.operand_bytes);
  if (field == Field::kDescAddr) return fmt::format_to(out, R"("{:#x}")", transfer.address);
  const std::string info = transfer_info_json(transfer);
  ensure(info.size() <= kMaxTransferInfoBytes, "a transfer fits the room made for it");
  return std::copy(info.begin(), info.end(), out);
}

}  // namespace

void LineTemplates::add(std::span<const Site> sites) {
  if (!text_.empty()) text_.resize(text_.size() - kBlockBytes);
  for (const Site& site : sites) {
    const size_t text_start = text_.size();
    const size_t first_piece = pieces_.size();
    size_t piece_start = text_start;
    const auto end_piece = [&](Field field) {
      pieces_.push_back({static_cast<uint32_t>(text_.size() - piece_start), field});
      piece_start = text_.size();
    };
    text_ += '{';
    for (const Member& member : line_members(site, compat_)) {
      if (text_.size() > text_start + 1) text_ += ',';
      text_.append(json_string(member.key)).append(1, ':').append(member.json);
      if (member.field != Field::kNone) end_piece(member.field);
    }
    text_ += "}\n";
    end_piece(Field::kNone);
    templates_.push_back({
        .text_start = text_start,
        .first_piece = first_piece,
        .max_line_bytes = text_.size() - text_start + kLineAllowance +
                          kMaxBytesPerWord * site.payload_words() +
                          (site.mode == Mode::kTmaTrace ? kMaxTransferInfoBytes : 0),
        .payload_words = site.payload_words(),
        .regs = static_cast<uint32_t>(site.regs.size()),
        .uregs = static_cast<uint32_t>(site.uregs.size()),
        .value_words = site.value_words(),
    });
  }
  text_.append(kBlockBytes, '\0');
}

void LineTemplates::write_lines(const LaunchInfo& launch, BatchCursor& cursor, size_t target_size,
                                Buffer& out) const {
  Snippet ctx, launch_id, timestamp;
  ctx.size = fmt::format_to_n(ctx.text, sizeof ctx.text, R"("{:#x}")", launch.ctx).size;
  launch_id.set_decimal(launch.grid_launch_id);
  uint64_t time = 0;
  timestamp.set_decimal(time);

  for (; !cursor.done() && out.size() < target_size; ++cursor.record) {
    const RecordHead& head = cursor.batch.heads()[cursor.record];
    const Template& line = templates_[head.site];
    const uint32_t* words = cursor.batch.words().data() + cursor.word;
    const uint64_t index = cursor.batch.index_of(cursor.record, cursor.first_index);
    cursor.word += line.payload_words;
    if (head.timestamp != time) timestamp.set_decimal(time = head.timestamp);

    char* end = out.room(line.max_line_bytes);
    const char* text = text_.data() + line.text_start;
    for (const Piece* next = &pieces_[line.first_piece]; next;) {
      const Piece piece = *next++;
      end = put_blocks(end, text, piece.text_size);
      text += piece.text_size;
      switch (piece.field) {
        case Field::kNone: next = nullptr; break;
        case Field::kActiveMask: end = put_mask(end, head.active_mask); break;
        case Field::kAddrs: end = put_addrs(end, words); break;
        case Field::kCta: end = put_array(end, head.cta.data(), head.cta.size()); break;
        case Field::kCtx: end = ctx.put(end); break;
        case Field::kLaunchId: end = launch_id.put(end); break;
        case Field::kRegs: end = put_regs(end, words, line.regs); break;
        case Field::kTimestamp: end = timestamp.put(end); break;
        case Field::kDescAddr:
        case Field::kTmaParamSize:
        case Field::kTmaTransferInfo: end = put_tma_field(end, piece.field, words); break;
        case Field::kTraceIndex: end = put_decimal(end, index); break;
        case Field::kUregs: end = put_array(end, words + line.regs * kLanes, line.uregs); break;
        case Field::kValues: end = put_values(end, words + 2 * kLanes, line.value_words); break;
        case Field::kWarp: end = put_decimal(end, head.warp); break;
      }
    }
    out.commit(end);
  }
}

}  // namespace warplens::trace
