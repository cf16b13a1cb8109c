#include "trace/read/wlt_content.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "support/json_text.h"
#include "trace/read/limits.h"
#include "trace/selection_text.h"
#include "trace/wlt_format.h"

namespace warplens::trace::wlt {
namespace {

constexpr size_t kMaxQuotedBytes = 60;
constexpr size_t kRowBytes = kLanes * sizeof(uint32_t);

template <typename Read>
auto read_list(Content& content, size_t max_count, const Read& read) {
  std::vector<decltype(read())> items;
  const uint64_t count = content.number(max_count);
  while (items.size() < count && content.status().ok()) items.push_back(read());
  return items;
}

std::vector<std::string> read_strings(Content& content) {
  return read_list(content, kMaxTableEntries, [&] { return std::string(content.string()); });
}

std::vector<uint8_t> read_registers(Content& content) {
  const std::string_view numbers = content.string();
  return {numbers.begin(), numbers.end()};
}

Mode read_mode(Content& content) {
  const std::string_view name = content.string();
  if (const auto mode = find_mode(name)) return *mode;
  content.fail(fmt::format("records of type {} need a newer warplens",
                           json_string(name.substr(0, kMaxQuotedBytes))));
  return {};
}

Selection read_selection(Content& content) {
  Selection selection;
  selection.first_instruction = content.number32();
  selection.end_instruction = content.number32();
  for (const std::string& name : read_strings(content)) {
    if (!add_category(selection, name)) content.fail("a category needs a newer warplens");
  }
  for (uint64_t left = content.number(kAllModes.size()); left > 0; --left) {
    const Mode mode = read_mode(content);
    selection.ipoints[mode] = static_cast<Ipoint>(content.number(1));
  }
  selection.ctas = read_list(content, kMaxTableEntries, [&] {
    return CtaRange{content.number32(), content.number32()};
  });
  if (!content.empty()) selection.shared_memory_only = content.number(1) == 1;
  if (!content.empty()) selection.end_clusters = content.number32();
  return selection;
}

}  // namespace

void Content::fail(std::string problem) {
  if (status_.ok()) status_ = Error{std::move(problem)};
  rest_ = {};
}

std::string_view Content::bytes(uint64_t size) {
  if (size > rest_.size()) {
    fail("the chunk ends inside a value");
    return {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

uint8_t Content::byte() {
  const std::string_view taken = bytes(1);
  return taken.empty() ? 0 : static_cast<uint8_t>(taken[0]);
}

uint64_t Content::number(uint64_t max) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t next = byte();
    value |= uint64_t{next & 0x7fU} << shift;
    if (next >= 0x80) continue;
    if (value <= max) return value;
    fail(fmt::format("the number {} is above its limit of {}", value, max));
    return 0;
  }
  fail("a number is longer than 64 bits");
  return 0;
}

void Content::words(uint32_t* out, size_t count) {
  const std::string_view taken = bytes(count * sizeof *out);
  if (taken.empty()) {
    std::fill_n(out, count, 0);
  } else {
    std::memcpy(out, taken.data(), taken.size());
  }
}

void read_launch(Content& content, TraceHeader& header) {
  LaunchInfo& launch = header.launch;
  launch.unmangled_name = content.string();
  launch.ctx = content.number();
  launch.func_addr = content.number();
  launch.grid_launch_id = content.number();
  for (auto* size : {&launch.grid, &launch.block, &launch.cluster}) {
    for (uint32_t& extent : *size) extent = content.number32();
  }
  launch.cluster_source = content.string();
  launch.nregs = content.number32();
  launch.shmem_static = content.number32();
  launch.shmem_dynamic = content.number32();
  launch.cubin_path = content.string();
  if (content.number(1) == 1) header.foreign_metadata = content.string();
  if (content.empty()) return;
  launch.cpu_callstack = read_strings(content);
  launch.cpu_callstack_source = content.string();
}

CallSiteTable read_call_sites(Content& content) {
  CallSiteTable table;
  for (auto* column : {&table.file, &table.line, &table.caller, &table.inlined_at})
    *column = read_list(content, kMaxTableEntries, [&] { return content.number32(); });
  return table;
}

KernelInfo read_kernel(Content& content) {
  KernelInfo kernel;
  kernel.mangled_name = content.string();
  kernel.checksum = content.number();
  kernel.sm_family = content.number32();
  for (const Mode mode : read_list(content, kMaxTableEntries, [&] { return read_mode(content); })) {
    kernel.modes.add(mode);
  }
  kernel.functions = read_strings(content);
  kernel.files = read_strings(content);
  kernel.notes = read_strings(content);
  kernel.instructions = read_list(content, kMaxTableEntries, [&] {
    InstructionInfo instruction;
    instruction.pc = content.number32();
    instruction.function = content.number32();
    instruction.file = content.number32();
    instruction.line = content.number32();
    instruction.sass = content.string();
    instruction.binary = content.string();
    instruction.regs = read_registers(content);
    instruction.uregs = read_registers(content);
    return instruction;
  });
  if (!content.empty()) kernel.selection = read_selection(content);
  return kernel;
}

Site read_site(Content& content) {
  Site site;
  site.mode = read_mode(content);
  site.opcode_id = content.number32();
  site.pc = content.number32();
  site.ipoint = static_cast<Ipoint>(content.number(1));
  site.space = static_cast<MemorySpace>(content.number(UINT8_MAX));
  site.access_size = content.number32();
  site.is_load = content.number(1) == 1;
  site.regs = read_registers(content);
  site.uregs = read_registers(content);
  site.overrides = read_list(content, 2 * kMaxRecordKeys, [&] {
    return KeyOverride{std::string(content.string()), std::string(content.string())};
  });
  return site;
}

void read_end(Content& content, Outcome& outcome, RecordCounts& counts) {
  const auto state = find_state(content.string());
  if (!state) return content.fail("unknown state");
  outcome = {*state, std::string(content.string())};
  while (!content.empty()) {
    const Mode mode = read_mode(content);
    counts[mode] = content.number();
  }
}

void RecordDecoder::read_earlier_row(Content& content, uint32_t* lanes) const {
  const uint64_t number = content.number();
  if (number >= raw_rows_.size()) return content.fail("a row repeats one that is not there");
  std::memcpy(lanes, raw_rows_[number], kRowBytes);
}

void RecordDecoder::read_row(Content& content, uint32_t* lanes) {
  uint32_t base = 0;
  uint32_t stride = 0;
  std::fill_n(lanes, kLanes, 0);
  switch (static_cast<RowKind>(content.byte())) {
    case RowKind::kRaw:
      if (const std::string_view row = content.bytes(kRowBytes); !row.empty())
        std::memcpy(lanes, raw_rows_.emplace_back(row.data()), kRowBytes);
      return;
    case RowKind::kZero: return;
    case RowKind::kConstant: content.words(&base, 1); break;
    case RowKind::kStrided:
      content.words(&base, 1);
      content.words(&stride, 1);
      break;
    case RowKind::kRepeated: read_earlier_row(content, lanes); break;
    case RowKind::kShifted:
      read_earlier_row(content, lanes);
      content.words(&base, 1);
      break;
    default: content.fail("unknown kind of row");
  }
  for (uint32_t lane = 0; lane < kLanes; ++lane, base += stride) lanes[lane] += base;
  for (uint32_t idle = ~head_.active_mask; idle != 0; idle &= idle - 1)
    lanes[std::countr_zero(idle)] = 0;
}

void RecordDecoder::read(Content& content, std::span<const Site> sites, RecordBatch& batch) {
  const uint8_t changes = content.byte();
  head_.site = content.number32();
  if (changes > kAllHeadChanges) return content.fail("a record has unknown flags");
  if (head_.site >= sites.size()) return content.fail("a record names a site that is not defined");
  if (changes & kMaskChanged) content.words(&head_.active_mask, 1);
  if (changes & kCtaChanged) {
    for (uint32_t& coordinate : head_.cta) coordinate = content.number32();
  }
  if (changes & kWarpChanged) head_.warp += unzigzag(content.number());
  if (changes & kTimestampChanged) head_.timestamp += unzigzag(content.number());
  if (changes & kIndexJumped) next_index_ += unzigzag(content.number());

  const Site& site = sites[head_.site];
  const std::span<uint32_t> words = batch.add_numbered(head_, site.payload_words(), next_index_++);
  const size_t uniform_words = site.uniform_words();
  size_t at = 0;
  for (; at < words.size() - uniform_words; at += kLanes) read_row(content, words.data() + at);
  content.words(words.data() + at, uniform_words);
}

}  // namespace warplens::trace::wlt
