// From an execution to the SASS and the records that a GPU would give for it.
#include <fmt/core.h>

#include <random>

#include "analysis/race/testing/execution.h"

namespace warplens::analysis::race::testing {
namespace {

using trace::Ipoint;

constexpr uint32_t kRankShift = 24;

std::string access_text(const Op& op) {
  const std::map<uint32_t, const char*> widths{
      {1, ".U8"}, {2, ".U16"}, {4, ""}, {8, ".64"}, {16, ".128"}};
  constexpr std::array kStrengths{"", ".STRONG.SM", ".STRONG.GPU"};
  const bool is_wide = op.is_global || op.is_generic;
  const std::string space = op.is_generic ? ".E" : op.is_global ? "G.E" : "S";
  const std::string form = widths.at(op.bytes) +
                           std::string(is_wide ? kStrengths[static_cast<size_t>(op.strength)] : "");
  const char* address = is_wide ? "desc[UR4][R2.64]" : "[R2]";
  switch (op.kind) {
    case Do::kLoad:
    case Do::kReadFlag: return fmt::format("LD{}{} R8, {}", space, form, address);
    case Do::kStore:
    case Do::kWriteFlag: return fmt::format("ST{}{} {}, R4", space, form, address);
    case Do::kCopy: return fmt::format("LDGSTS.E{} [R2], desc[UR4][R10.64]", form);
    default:
      return fmt::format("ATOM{}.ADD{} {}{}, {}, R4", space, form, is_wide ? "PT, " : "",
                         op.kind == Do::kCount ? "R8" : "RZ", address);
  }
}

std::string text_of(const Op& op) {
  switch (op.kind) {
    case Do::kBulkLoad: return "UBLKCP.S.G [UR8], [UR4], UR6";
    case Do::kBulkStore: return "UBLKCP.G.S [UR8], [UR4], UR6";
    case Do::kCommitCopies: return "LDGDEPBAR";
    case Do::kCommitBulk: return "UTMACMDFLUSH";
    case Do::kWaitGroups: return fmt::format("DEPBAR.LE SB0, {:#x}", op.count);
    case Do::kConvergedSync: return "NOP";
    case Do::kSyncWarp: return "WARPSYNC R4";
    case Do::kBarrier:
      if (op.count == 0) return "BAR.SYNC.DEFER_BLOCKING 0x0";
      return fmt::format("BAR.SYNC.DEFER_BLOCKING {:#x}, {:#x}", op.id, op.count);
    case Do::kBarrierArrive: return fmt::format("BAR.ARV {:#x}, {:#x}", op.id, op.count);
    case Do::kClusterArrive: return "UCGABAR_ARV";
    case Do::kClusterWait: return "UCGABAR_WAIT";
    case Do::kExit: return "EXIT";
    case Do::kInitMbarrier: return "SYNCS.EXCH.64 URZ, [UR6], UR8";
    case Do::kArrive:
      return op.owner == op.who.cta ? "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR6], RZ"
                                    : "SYNCS.ARRIVE.TRANS64.RED.A1T0 RZ, [UR6], RZ";
    case Do::kArriveAfterCopies: return "ARRIVES.LDGSTSBAR.64.ARVCNT [UR6]";
    case Do::kExpectBytes: return "SYNCS.ARRIVE.TRANS64.RED.A0TR RZ, [UR6], R4";
    case Do::kWaitPhase: return "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R4";
    case Do::kFence: return op.strength == Strength::kGpu ? "MEMBAR.ALL.GPU" : "MEMBAR.ALL.CTA";
    case Do::kAcquire: return "CCTL.IVALL";
    case Do::kProxyFence: return op.is_global ? "FENCE.VIEW.ASYNC.G" : "FENCE.VIEW.ASYNC.S";
    case Do::kBarrierOpens:
    case Do::kPhaseCompletes: return "";
    default: return access_text(op);
  }
}

trace::TmaTransfer transfer_of(const Op& op, uint32_t cluster_base) {
  const trace::TmaSide global{static_cast<uint32_t>(trace::MemorySpace::kGlobal)};
  const bool loads = op.kind == Do::kBulkLoad;
  const trace::TmaSide shared{static_cast<uint32_t>(trace::MemorySpace::kShared),
                              cluster_base + op.address[0], loads ? 1U : 0U, cluster_base + op.id};
  return {.element_count = op.bytes,
          .element_bytes = 1,
          .byte_count = op.bytes,
          .source = loads ? global : shared,
          .destination = loads ? shared : global,
          .address = kGlobalBase + op.global[0]};
}

Values values_of(const Op& op, const Shape& shape) {
  const uint32_t owner = op.kind == Do::kExpectBytes ? op.who.cta : op.owner;
  const uint32_t base = op.is_global ? 0 : owner % shape.ctas_in_cluster << kRankShift;
  Values values{.regs = {{2, op.address},
                         {3, row((op.is_global ? kGlobalBase : kSharedWindow) >> 32)},
                         {10, op.global},
                         {11, row(kGlobalBase >> 32)}},
                .uregs = {{6, base + op.id}, {8, mbarrier_word(op.count)}},
                .result = op.value,
                .transfer = transfer_of(op, base)};
  for (uint32_t& address : values.regs[2]) address += base;
  for (const uint8_t reg : {4, 5, 6, 7}) values.regs[reg] = op.value;
  if (op.kind == Do::kCount || op.kind == Do::kCountBlindly) values.regs[4] = row(1);
  if (op.kind == Do::kSyncWarp) values.regs[4] = row(op.who.lanes);
  if (op.kind == Do::kExpectBytes) values.regs[4] = row(op.bytes);
  if (op.kind == Do::kWaitPhase) values.regs[4] = row(op.count << 31);
  return values;
}

/// Two atomics of two warps, whose probes come in another order than they do.
void run_overlapping(Compiled& compiled, const Execution& execution, size_t first,
                     std::mt19937& random) {
  std::vector<Record>& records = compiled.recording.records;
  for (const Ipoint ipoint : {Ipoint::kBefore, Ipoint::kAfter}) {
    const size_t swapped = random() % 2;
    for (const size_t index : {first + swapped, first + 1 - swapped}) {
      const Op& op = execution.ops[index];
      compiled.recording.run_at(ipoint, compiled.opcode_ids[index], op.who,
                                values_of(op, execution.shape));
    }
    // A probe takes its number first, and its place in the ring later.
    if (random() % 2 == 0) std::swap(records.end()[-1], records.end()[-2]);
  }
}

bool may_overlap(const Op& a, const Op& b) {
  return a.kind == Do::kCount && b.kind == Do::kCount &&
         (a.who.cta != b.who.cta || a.who.warp != b.who.warp);
}

}  // namespace

Compiled compile(const Execution& execution, uint32_t seed) {
  std::mt19937 random(seed);
  const bool has_loops = random() % 3 == 0;
  std::vector<std::string> sass{"EXIT ;"};
  std::vector<uint32_t> ids;
  std::map<std::string, uint32_t> known;
  for (const Op& op : execution.ops) {
    const std::string text = text_of(op);
    if (!text.empty() && (!known.contains(text) || (!has_loops && op.kind <= Do::kBulkStore))) {
      known[text] = sass.size();
      // The exit keeps neighbours from changing each other's meaning.
      sass.insert(sass.end(), {text + " ;", "EXIT ;"});
    }
    ids.push_back(known[text]);
  }
  const Shape& shape = execution.shape;
  Compiled compiled{{make_kernel(sass), shape.ctas, shape.threads, shape.ctas_in_cluster}, ids};
  for (size_t i = 0; i < ids.size(); ++i) {
    const Op& op = execution.ops[i];
    if (i + 1 < ids.size() && may_overlap(op, execution.ops[i + 1])) {
      run_overlapping(compiled, execution, i++, random);
      continue;
    }
    for (const uint32_t lanes : {op.early, op.who.lanes & ~op.early}) {
      if (lanes != 0 && ids[i] != 0)
        compiled.recording.run(ids[i], {op.who.cta, op.who.warp, lanes}, values_of(op, shape));
    }
  }
  return compiled;
}

std::string describe(const Execution& execution, const Compiled& compiled) {
  const Shape& shape = execution.shape;
  std::string text = fmt::format("{} CTAs of {} threads, in clusters of {}\n", shape.ctas,
                                 shape.threads, shape.ctas_in_cluster);
  for (size_t i = 0; i < execution.ops.size(); ++i) {
    const Op& op = execution.ops[i];
    text += fmt::format("#{} @{} cta {} warp {} lanes {:x}: {} | owner {} id {:x} count {}", i,
                        compiled.opcode_ids[i], op.who.cta, op.who.warp, op.who.lanes, text_of(op),
                        op.owner, op.id, op.count);
    each_lane(op.kind <= Do::kBulkStore ? op.who.lanes & 0x8000000f : 0, [&](uint32_t lane) {
      const bool copies = op.kind >= Do::kCopy;
      text += fmt::format(
          " {}{}={}", op.is_global ? 'g' : 's', op.address[lane],
          copies ? fmt::format("g{}", op.global[lane]) : fmt::format("{:x}", op.value[lane]));
    });
    text += "\n";
  }
  return text;
}

}  // namespace warplens::analysis::race::testing
