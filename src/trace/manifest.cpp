#include "trace/manifest.h"

#include <fmt/format.h>

#include <set>

#include "support/json_text.h"
#include "trace/call_sites.h"
#include "trace/per_kernel.h"
#include "trace/selection_text.h"

namespace warplens::trace {
namespace {

std::string column(const KernelInfo& kernel, uint32_t InstructionInfo::*field) {
  std::vector<uint32_t> values;
  values.reserve(kernel.instructions.size());
  for (const InstructionInfo& instruction : kernel.instructions) {
    values.push_back(instruction.*field);
  }
  return fmt::format("[{}]", fmt::join(values, ","));
}

std::string call_sites_member(const KernelInfo& kernel) {
  const CallSiteTable table = pack_call_sites(kernel.instructions);
  if (table.empty()) return {};
  return fmt::format(R"(
  "call_sites": {{
    "file": [{}],
    "line": [{}],
    "caller": [{}],
    "inlined_at": [{}]
  }},)",
                     fmt::join(table.file, ","), fmt::join(table.line, ","),
                     fmt::join(table.caller, ","), fmt::join(table.inlined_at, ","));
}

struct KernelMembers {
  explicit KernelMembers(const KernelInfo& kernel)
      : text(fmt::format(
            R"(  "mangled_name": {},
  "kernel_checksum": "{:x}",
  "notes": {},
  "functions": {},
  "files": {},
  "instructions": {{
    "pc": {},
    "function": {},
    "file": {},
    "line": {}
  }},)",
            json_string(kernel.mangled_name), kernel.checksum, json_strings(kernel.notes),
            json_strings(kernel.functions), json_strings(kernel.files),
            column(kernel, &InstructionInfo::pc), column(kernel, &InstructionInfo::function),
            column(kernel, &InstructionInfo::file), column(kernel, &InstructionInfo::line))) {
    text += call_sites_member(kernel);
    if (kernel.selection == Selection{}) return;
    text += fmt::format("\n  \"selection\": {},", selection_json(kernel.selection));
  }

  std::string text;
};

/// Lines of these modes have no `ipoint`.
std::string probed_after(std::span<const Site> sites, Mode mode) {
  std::set<uint32_t> ids;
  for (const Site& site : sites) {
    if (site.mode == mode && site.ipoint == Ipoint::kAfter) ids.insert(site.opcode_id);
  }
  return fmt::format(R"("{}": [{}])", mode_name(mode), fmt::join(ids, ","));
}

}  // namespace

std::filesystem::path manifest_path(const std::filesystem::path& trace) {
  return trace.native() + ".manifest.json";
}

std::string manifest_text(const TraceHeader& header, std::span<const Site> sites,
                          const Tally& tally) {
  std::vector<std::string> by_type;
  for (const Mode mode : kAllModes) {
    if (tally.counts[mode] == 0) continue;
    by_type.push_back(fmt::format(R"("{}": {})", mode_name(mode), tally.counts[mode]));
  }
  const ModeSet modes = header.kernel->modes;
  const bool has_tma = modes.has(Mode::kTmaTrace) || modes.has(Mode::kRace);
  return fmt::format(R"({{
  "manifest_version": {},
  "state": "{}",
  "reason": {},
  "bytes": {},
  "records": {},
  "records_by_type": {{{}}},
  "ctx": "{:#x}",
  "grid_launch_id": {},
{}
  "probed_after": {{{}, {}{}}}
}}
)",
                     manifest_version(header.kernel->selection), state_name(tally.outcome.state),
                     json_string(tally.outcome.reason), tally.bytes, tally.counts.total(),
                     fmt::join(by_type, ", "), header.launch.ctx, header.launch.grid_launch_id,
                     per_kernel<KernelMembers>(header.kernel)->text,
                     probed_after(sites, Mode::kOpcodeOnly), probed_after(sites, Mode::kRegTrace),
                     has_tma ? ", " + probed_after(sites, Mode::kTmaTrace) : "");
}

}  // namespace warplens::trace
