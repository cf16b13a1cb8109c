// Any text as nvdisasm's listing, through everything that reads an instruction.
#include "rewrite/kernel_code.h"
#include "rewrite/site_planner.h"
#include "sass/relocate.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace warplens;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const sass::Arch& arch = sass::supported_archs()[size % sass::supported_archs().size()];
  static_cast<void>(sass::parse_listing(text, Bytes(32), arch));

  const sass::Instruction instruction = sass::parse_instruction(text, arch);
  sass::move_instruction(instruction, sass::CodeOffset{0x100}, arch);
  sass::held_registers(instruction);
  rewrite::ProbePlan plan;
  for (const trace::Mode mode : trace::kAllModes) plan.modes.add(mode);
  std::vector<trace::Site> sites;
  std::vector<rewrite::ProbeSite> probes;
  rewrite::KernelCode code;
  code.functions.emplace_back().instructions = {instruction};
  rewrite::SitePlanner planner(plan, arch, sites, probes);
  planner.study(code);
  planner.plan(instruction, 0);
  return 0;
}
