// CUTracer's text format, with the value and TMA records that it leaves out.
#include <fmt/compile.h>
#include <fmt/format.h>

#include "trace/encoder.h"
#include "trace/tma_text.h"

namespace warplens::trace {
namespace {

constexpr uint32_t kItemsPerLine = 4;

uint64_t address_of(const uint32_t* words, uint32_t lane) {
  return words[lane] | uint64_t{words[kLanes + lane]} << 32;
}

void add_registers(const Site& site, const uint32_t* words, fmt::appender out) {
  for (size_t reg = 0; reg < site.regs.size(); ++reg) {
    fmt::format_to(out, "  * ");
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      fmt::format_to(out, FMT_COMPILE("Reg{}_T{:02}: 0x{:08x} "), reg, lane, *words++);
    }
    *out++ = '\n';
  }
  if (site.uregs.empty()) return;
  fmt::format_to(out, "  * UR: ");
  for (size_t reg = 0; reg < site.uregs.size(); ++reg) {
    fmt::format_to(out, "UR{}: 0x{:08x} ", reg, *words++);
  }
  *out++ = '\n';
}

void add_addresses(const uint32_t* words, fmt::appender out) {
  fmt::format_to(out, "  Memory Addresses:\n  * ");
  uint32_t items = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    if (address_of(words, lane) == 0) continue;
    if (items > 0 && items % kItemsPerLine == 0) fmt::format_to(out, "\n    ");
    fmt::format_to(out, FMT_COMPILE("T{:02}: 0x{:016x} "), lane, address_of(words, lane));
    ++items;
  }
  *out++ = '\n';
}

void add_values(const Site& site, uint32_t mask, const uint32_t* words, fmt::appender out) {
  fmt::format_to(out, "  Values ({}, {} bytes):\n", site.is_load ? "load" : "store",
                 site.access_size);
  for (uint32_t word = 0; word < site.value_words(); ++word, words += kLanes) {
    fmt::format_to(out, "  * ");
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      if ((mask >> lane & 1) == 0) continue;
      fmt::format_to(out, FMT_COMPILE("Val{}_T{:02}: 0x{:08x} "), word, lane, words[lane]);
    }
    *out++ = '\n';
  }
}

class TextEncoder final : public Encoder {
 public:
  explicit TextEncoder(TraceHeader header) : header_(std::move(header)) {}

  void begin(Buffer&) const override {}
  void add_sites(std::span<const Site>, Buffer&) override {}
  void end(const Outcome&, const RecordCounts&, Buffer&) const override {}

  void encode(std::span<const Site> sites, BatchCursor cursor, Buffer& out) const override {
    fmt::memory_buffer text;
    const uint32_t* words = cursor.batch.words().data();
    for (const RecordHead& head : cursor.batch.heads()) {
      text.clear();
      add_record(sites[head.site], head, words, fmt::appender(text));
      out.append({text.data(), text.size()});
      words += sites[head.site].payload_words();
    }
  }

 private:
  void add_record(const Site& site, const RecordHead& head, const uint32_t* words,
                  fmt::appender out) const {
    const bool is_reg = site.has_registers();
    fmt::format_to(out, "CTX {:#x} - ", header_.launch.ctx);
    if (!is_reg) fmt::format_to(out, "kernel_launch_id {} - ", header_.launch.grid_launch_id);
    fmt::format_to(out, "CTA {} - warp {} - ", fmt::join(head.cta, ","), head.warp);
    if (!is_reg) fmt::format_to(out, "PC {} - ", site.pc);
    fmt::format_to(out, "{}{}\n", site_sass(*header_.kernel, site),
                   site.mode == Mode::kOpcodeOnly ? "" : ":");
    switch (site.mode) {
      case Mode::kOpcodeOnly: break;
      case Mode::kRace:
      case Mode::kRegTrace: add_registers(site, words, out); break;
      case Mode::kMemAddrTrace: add_addresses(words, out); break;
      case Mode::kMemValueTrace:
        add_addresses(words, out);
        add_values(site, head.active_mask, words + 2 * kLanes, out);
        break;
      case Mode::kTmaTrace:
        fmt::format_to(out, "  TMA Transfer: {}\n", transfer_info_json(load_transfer(words)));
        break;
    }
    *out++ = '\n';
  }

  const TraceHeader header_;
};

}  // namespace

std::unique_ptr<Encoder> make_text_encoder(const TraceHeader& header) {
  return std::make_unique<TextEncoder>(header);
}

}  // namespace warplens::trace
