#include "trace/line_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace warplens::trace {
namespace {

std::pair<std::string_view, int> sort_key(std::string_view key) {
  if (key == "issuer_cluster_rank") return {"cluster_shared_mask", 1};
  if (key == "target_cluster_ranks") return {"cluster_shared_mask", 2};
  if (key == "tma_transfer_info") return {"warp", 1};
  if (key == "desc_addr") return {"warp", 2};
  return {key, 0};
}

Member fixed(const char* key, std::string json) { return {key, Field::kNone, std::move(json)}; }

Member ipoint_member(const Site& site) {
  return fixed("ipoint", site.ipoint == Ipoint::kBefore ? R"("B")" : R"("A")");
}

void add_register_members(const Site& site, std::vector<Member>& members) {
  members.push_back({"regs", Field::kRegs});
  if (!site.regs.empty()) {
    members.push_back(fixed("regs_indices", fmt::format("[{}]", fmt::join(site.regs, ","))));
  }
  if (!site.uregs.empty()) {
    members.push_back({"uregs", Field::kUregs});
    members.push_back(fixed("uregs_indices", fmt::format("[{}]", fmt::join(site.uregs, ","))));
  }
}

void add_memory_members(const Site& site, std::vector<Member>& members) {
  const std::string space = std::to_string(static_cast<int>(site.space));
  members.push_back({"addrs", Field::kAddrs});
  members.push_back(ipoint_member(site));
  if (site.mode == Mode::kMemAddrTrace) {
    members.push_back(fixed("cluster_attribution", R"("unavailable")"));
    members.push_back(fixed("static_memory_space", space));
  } else {
    members.push_back(fixed("access_size", std::to_string(site.access_size)));
    members.push_back(fixed("is_load", site.is_load ? "true" : "false"));
    members.push_back(fixed("mem_space", space));
    members.push_back({"values", Field::kValues});
  }
}

}  // namespace

bool key_precedes(std::string_view left, std::string_view right) {
  return sort_key(left) < sort_key(right);
}

std::vector<Member> line_members(const Site& site, Compat compat) {
  std::vector<Member> members{
      {"active_mask", Field::kActiveMask},
      {"cta", Field::kCta},
      {"ctx", Field::kCtx},
      {"grid_launch_id", Field::kLaunchId},
      fixed("opcode_id", std::to_string(site.opcode_id)),
      fixed("pc", fmt::format(R"("{:#x}")", site.pc)),
      {"timestamp", Field::kTimestamp},
      {"trace_index", Field::kTraceIndex},
      fixed("type", fmt::format(R"("{}")", mode_name(site.mode))),
      {"warp", Field::kWarp},
  };
  switch (site.mode) {
    case Mode::kOpcodeOnly: break;
    case Mode::kRace:
      members.push_back(ipoint_member(site));
      add_register_members(site, members);
      break;
    case Mode::kTmaTrace:
      members.push_back({"tma_param_size", Field::kTmaParamSize});
      members.push_back({"tma_transfer_info", Field::kTmaTransferInfo});
      members.push_back({"desc_addr", Field::kDescAddr});
      break;
    case Mode::kRegTrace: add_register_members(site, members); break;
    case Mode::kMemAddrTrace:
    case Mode::kMemValueTrace: add_memory_members(site, members); break;
  }
  // No release of CUTracer reads race records, and they mean nothing without their mask.
  if (compat == Compat::kRelease030 && site.mode != Mode::kRace) {
    std::erase_if(members, [](const Member& member) {
      return member.key == "active_mask" || member.key == "cluster_attribution" ||
             member.key == "static_memory_space";
    });
  }
  for (const KeyOverride& change : site.overrides) {
    std::erase_if(members, [&](const Member& member) { return member.key == change.key; });
    if (!change.json.empty()) members.push_back({change.key, Field::kNone, change.json});
  }
  std::ranges::sort(members, key_precedes, &Member::key);
  return members;
}

}  // namespace warplens::trace
