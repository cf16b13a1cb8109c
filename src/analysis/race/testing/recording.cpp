#include "analysis/race/testing/recording.h"

#include <algorithm>
#include <bit>

#include "rewrite/site_planner.h"
#include "trace/race_values.h"

namespace warplens::analysis::race::testing {
namespace {

constexpr uint64_t kLocalWindow = 0x7d00'0000'0000;

uint32_t uniform_value(const Values& values, uint8_t number) {
  switch (number) {
    case trace::kSharedWindowValue + 1: return kSharedWindow >> 32;
    case trace::kLocalWindowValue + 1: return kLocalWindow >> 32;
    default: return values.uregs.contains(number) ? values.uregs.at(number) : 0;
  }
}

bool ends_with_result(const trace::KernelInfo& kernel, const trace::Site& site) {
  const std::string& text = kernel.instructions[site.opcode_id].sass;
  return site.mode == trace::Mode::kRace && site.ipoint == trace::Ipoint::kAfter &&
         (text.starts_with("LD") || text.starts_with("ATOM"));
}

}  // namespace

Kernel make_kernel(const std::vector<std::string>& sass, trace::ModeSet modes, uint32_t sm,
                   std::string_view function) {
  const sass::Arch arch = *sass::find_arch(sm);
  trace::KernelInfo kernel{.mangled_name = "made_up",
                           .sm_family = sm,
                           .modes = modes,
                           .functions = {std::string(function)}};
  rewrite::KernelCode code;
  std::vector<sass::Instruction>& instructions = code.functions.emplace_back().instructions;
  code.functions.back().function.name = function;
  for (const std::string& text : sass) {
    sass::Instruction& instruction = instructions.emplace_back(sass::parse_instruction(text, arch));
    instruction.pc = sass::offset_of(kernel.instructions.size());
    kernel.instructions.push_back({.pc = sass::bytes_of(instruction.pc), .sass = text});
  }
  const rewrite::ProbePlan plan{modes};
  std::vector<rewrite::ProbeSite> probes;
  rewrite::SitePlanner planner(plan, arch, kernel.sites, probes);
  planner.study(code);
  for (uint32_t id = 0; id < instructions.size(); ++id) planner.plan(instructions[id], id);
  return std::make_shared<const trace::KernelInfo>(std::move(kernel));
}

Row row(uint32_t first, uint32_t step) {
  Row values{};
  for (uint32_t lane = 0; lane < trace::kLanes; ++lane) values[lane] = first + lane * step;
  return values;
}

uint32_t mbarrier_word(uint32_t count) { return (0x100000 - count) << 1; }

Recording::Recording(Kernel code, uint32_t ctas, uint32_t threads, uint32_t ctas_in_cluster)
    : kernel(std::move(code)),
      launch{.grid = {ctas, 1, 1}, .block = {threads, 1, 1}, .cluster = {ctas_in_cluster, 1, 1}},
      warps_((threads + trace::kLanes - 1) / trace::kLanes) {}

void Recording::run(uint32_t opcode_id, const Who& who, const Values& values) {
  run_at(trace::Ipoint::kBefore, opcode_id, who, values);
  run_at(trace::Ipoint::kAfter, opcode_id, who, values);
}

void Recording::run_at(trace::Ipoint ipoint, uint32_t opcode_id, const Who& who,
                       const Values& values) {
  for (uint32_t index = 0; index < kernel->sites.size(); ++index) {
    const trace::Site& site = kernel->sites[index];
    if (site.opcode_id != opcode_id || site.ipoint != ipoint) continue;
    Record& record = records.emplace_back();
    record.head = {index, who.lanes, {who.cta, 0, 0}, uint64_t{who.cta} * warps_ + who.warp};
    if (site.mode == trace::Mode::kTmaTrace) {
      const auto words =
          std::bit_cast<std::array<uint32_t, trace::kTmaTransferWords>>(values.transfer);
      record.words.assign(words.begin(), words.end());
    }
    for (size_t i = 0; i < site.regs.size(); ++i) {
      const auto given = values.regs.find(site.regs[i]);
      const bool is_result = i + 1 == site.regs.size() && ends_with_result(*kernel, site);
      const Row lanes = is_result                    ? values.result
                        : given != values.regs.end() ? given->second
                                                     : Row{};
      for (uint32_t lane = 0; lane < trace::kLanes; ++lane)
        record.words.push_back((who.lanes >> lane & 1) != 0 ? lanes[lane] : 0);
    }
    for (const uint8_t number : site.uregs) {
      record.words.push_back(number == trace::kSequenceValue ? sequence_++
                                                             : uniform_value(values, number));
    }
  }
}

void Recording::run_in_all_warps(uint32_t opcode_id, const Values& values) {
  for (uint32_t cta = 0; cta < launch.grid[0]; ++cta) {
    for (uint32_t warp = 0; warp < warps_; ++warp) run(opcode_id, {cta, warp}, values);
  }
}

void Recording::flush(Checker& checker) {
  checker.add(kernel->sites, batch_of(records));
  records.clear();
}

Findings Recording::check(const trace::Outcome& outcome) const {
  Checker checker(kernel, launch, {});
  checker.add(kernel->sites, batch_of(records));
  return checker.finish(outcome);
}

trace::RecordBatch batch_of(std::span<const Record> records) {
  trace::RecordBatch batch;
  for (const Record& record : records)
    std::ranges::copy(record.words, batch.add(record.head, record.words.size()).begin());
  return batch;
}

std::vector<std::string> summary(const Findings& found) {
  constexpr std::array kSeverities{"error ", "warning ", "info "};
  std::vector<std::string> lines;
  for (const Finding& finding : found.findings) {
    std::string& line =
        lines.emplace_back(kSeverities.at(static_cast<size_t>(finding.severity)) + finding.kind);
    for (const Side& side : finding.sides)
      line += " " + std::to_string(side.place.pc / sass::kInstructionBytes);
  }
  for (const Unchecked& gap : found.unchecked) lines.push_back("unchecked: " + gap.reason);
  return lines;
}

}  // namespace warplens::analysis::race::testing
