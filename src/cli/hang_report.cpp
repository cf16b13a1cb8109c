#include "cli/hang_report.h"

#include <fmt/format.h>

#include "cli/commands.h"

namespace warplens::cli {
namespace {

std::string operands_text(const debugger::Evidence& evidence) {
  std::string text = fmt::format("  {}:", evidence.type);
  for (const auto& [name, value] : evidence.addresses)
    text += fmt::format(" {}={:#x}", name, value);
  for (const auto& [name, values] : evidence.lists) {
    text += fmt::format(" {}=[{:#x}]", name, fmt::join(values, ","));
  }
  if (!evidence.coordinates.empty()) {
    text += fmt::format(" coordinates=[{}]", fmt::join(evidence.coordinates, ","));
  }
  return text + '\n';
}

std::string lanes_text(const debugger::LanesSample& lanes, const trace::InstructionInfo& at) {
  std::string text =
      fmt::format("CTA ({}), warp {}, lane mask {:#x}, at pc {:#x}: {}\n",
                  fmt::join(lanes.at.cta, ","), lanes.at.warp, lanes.at.lanes, at.pc, at.sass);
  for (const auto& [name, value] : lanes.registers)
    text += fmt::format("  {}={:#x}\n", name, value);
  if (const auto& state = lanes.mbarrier) {
    text += fmt::format("  mbarrier: parity {}, awaits {} of {} arrivals and {} bytes\n",
                        state->parity, state->pending, state->expected, state->pending_bytes);
  }
  for (const debugger::Evidence& evidence : lanes.evidence) text += operands_text(evidence);
  for (const std::string& error : lanes.read_errors) text += fmt::format("  not read: {}\n", error);
  return text;
}

}  // namespace

std::string debugger_evidence(std::span<const debugger::Examination> examinations) {
  std::string text;
  for (const debugger::Examination& examination : examinations) {
    if (!examination.verdict.is_hang() || examination.samples.empty()) continue;
    const debugger::Sample& sample = examination.samples.back();
    if (!sample.kernel) continue;
    std::set<uint32_t> told;
    for (const debugger::LanesSample& lanes : sample.lanes) {
      const uint32_t id = lanes.blocker.value_or(lanes.observed);
      if (id >= sample.kernel->instructions.size() || !told.insert(id).second) continue;
      text += lanes_text(lanes, sample.kernel->instructions[id]);
    }
  }
  return text;
}

std::string collect_examinations(std::span<const debugger::Examination> examinations,
                                 report::Collector& collector) {
  std::map<std::string, std::vector<pid_t>> alike;
  for (const debugger::Examination& examination : examinations) {
    const debugger::Verdict& verdict = examination.verdict;
    if (examination.failure) {
      collector.add(report::Unchecked{"", examination.failure->message()});
      for (const std::string& note : verdict.notes) warn(note);
      continue;
    }
    collector.add(verdict.found);
    if (!verdict.kernel.empty()) collector.add_checked(verdict.kernel, 1);
    alike[debugger::verdict_text(verdict)].push_back(examination.pid);
  }
  std::string verdicts;
  for (const auto& [text, pids] : alike) {
    if (examinations.size() > 1) verdicts += fmt::format("Processes: {}\n", fmt::join(pids, " "));
    verdicts += text + '\n';
  }
  return verdicts;
}

}  // namespace warplens::cli
