#include "rewrite/rewrite.h"

#include <fmt/core.h>

#include "rewrite/delay_plan.h"
#include "rewrite/function_pointers.h"
#include "rewrite/kernel_info.h"
#include "rewrite/merging.h"
#include "rewrite/patcher.h"
#include "sass/relocate.h"

namespace warplens::rewrite {
namespace {

// An instruction has at most four probes.
static_assert(4 * kMaxInstructions <= size_t{1} << kSiteBits);

/// Differs between kernels and from the zeros that lie beyond a kernel's parameters.
uint32_t key_of(uint64_t kernel_checksum) {
  return static_cast<uint32_t>(kernel_checksum >> 32) | 1;
}

Status claim_scratch(cubin::ElfFile& file, const cubin::Function& kernel, const Scratch& scratch) {
  if (scratch.borrowed) WL_TRY(cubin::grow_stack(file, kernel, Scratch::kParkingBytes));
  return cubin::set_register_count(file, kernel, scratch.register_count);
}

std::vector<InstructionProbes> plan_function(SitePlanner& planner, const FunctionCode& function,
                                             const DelayPlan& delays, uint32_t first_opcode_id) {
  std::vector<InstructionProbes> probes(function.instructions.size());
  for (uint32_t i = 0; i < probes.size(); ++i) {
    if (!sass::is_movable(function.instructions[i], function.bytes())) continue;
    probes[i] = planner.plan(function.instructions[i], first_opcode_id + i);
    if (const auto found = delays.by_opcode_id.find(first_opcode_id + i);
        found != delays.by_opcode_id.end()) {
      probes[i].delay = found->second;
    }
  }
  return probes;
}

}  // namespace

Result<Rewritten> rewrite_kernel(ByteView cubin, std::string_view kernel, const ProbePlan& plan,
                                 const sass::Disassembler& disassembler) {
  WL_ASSIGN(cubin::ElfFile file, cubin::ElfFile::parse(cubin));
  WL_ASSIGN(const sass::Arch arch, sass::find_arch(file.sm()));
  WL_ASSIGN(const cubin::Function entry, cubin::find_kernel(file, kernel));
  WL_ASSIGN(auto relocations, cubin::read_relocations(file));
  WL_ASSIGN(const cubin::Attributes attributes, cubin::module_attributes(file));
  WL_ASSIGN(const cubin::Resources resources, cubin::read_resources(file, attributes, entry));
  WL_ASSIGN(const KernelCode code, disassemble_kernel(file, cubin::CallGraph(file, relocations),
                                                      entry, arch, disassembler));
  WL_TRY(check_function_pointers(code, file, relocations));
  WL_ASSIGN(const Scratch scratch, choose_scratch(code, resources, arch));

  trace::KernelInfo info = describe_kernel(code, cubin::LineTable(file, relocations), arch);
  info.modes = plan.modes;
  info.selection = plan.selection;
  if (plan.modes.has(trace::Mode::kRace)) {
    for (const std::string_view callee : code.unseen_calls)
      info.notes.push_back(fmt::format("it can call the driver's {}, which is not traced", callee));
  }
  if (plan.timeline)
    info.notes.emplace_back(
        "a timeline has records only of waits, TMA, asynchronous MMA and exits");
  WL_ASSIGN(const cubin::ParameterPlace control,
            cubin::append_parameter(file, entry, sizeof(ControlParameter)));
  Rewritten result{
      .parameter_count = resources.parameter_count,
      .control_offset = control.among_parameters,
      .key = key_of(info.checksum),
  };
  WL_TRY(claim_scratch(file, entry, scratch));

  SitePlanner planner(plan, arch, info.sites, result.sites.probes);
  planner.study(code);
  const bool checks_races = plan.modes.has(trace::Mode::kRace);
  if (planner.follows_order_across_clusters()) info.selection.end_clusters = 0;
  const DelayPlan delays = plan_delays(code, info, plan, scratch, arch);
  result.sites.delays = delays.applied;
  const unsigned spared =
      plan.modes.empty() || plan.timeline ? scoreboards_of_groups(code, arch) : 0;
  uint32_t first_opcode_id = 0;
  for (const FunctionCode& function : code.functions) {
    const ProbeContext context{
        scratch,
        control.in_bank,
        function.function.is_kernel ? std::nullopt : std::optional(result.key),
        plan.selection.ctas,
        checks_races && arch.has_clusters(),
        delays.visit_counters,
        spared,
        info.selection.end_clusters};
    auto probes = plan_function(planner, function, delays, first_opcode_id);
    merge_probes(function.instructions, plan.modes, probes, result.sites.probes);
    WL_ASSIGN(PatchedCode patched, patch_function(function, probes, context, arch));
    WL_TRY(cubin::replace_code(file, function.function, std::move(patched.code), patched.moves,
                               relocations));
    first_opcode_id += static_cast<uint32_t>(probes.size());
  }
  cubin::remove_portable_code(file);
  result.cubin = file.serialize();
  result.sites.kernel = std::make_shared<const trace::KernelInfo>(std::move(info));
  result.sites.wait_sites = planner.wait_sites();
  return result;
}

Result<uint64_t> checksum_kernel(ByteView cubin, std::string_view kernel,
                                 const sass::Disassembler& disassembler) {
  WL_ASSIGN(const cubin::ElfFile file, cubin::ElfFile::parse(cubin));
  WL_ASSIGN(const sass::Arch arch, sass::find_arch(file.sm()));
  WL_ASSIGN(const cubin::Function entry, cubin::find_kernel(file, kernel));
  WL_ASSIGN(const FunctionCode code, disassemble_function(file, entry, arch, disassembler));
  return checksum(code);
}

}  // namespace warplens::rewrite
