#include "trace/call_sites.h"

#include <map>

namespace warplens::trace {
namespace {

/// A small table can stand for very long chains.
constexpr size_t kMaxFrames = size_t{1} << 24;

}  // namespace

CallSiteTable pack_call_sites(const std::vector<InstructionInfo>& instructions) {
  CallSiteTable table;
  std::map<std::array<uint32_t, 3>, uint32_t> numbers;
  for (const InstructionInfo& instruction : instructions) {
    uint32_t caller = 0;
    for (size_t depth = instruction.inlined_at.size(); depth > 0; --depth) {
      const CallSite& site = instruction.inlined_at[depth - 1];
      const auto [entry, is_new] = numbers.try_emplace({caller, site.file, site.line},
                                                       static_cast<uint32_t>(numbers.size() + 1));
      if (is_new) {
        table.file.push_back(site.file);
        table.line.push_back(site.line);
        table.caller.push_back(caller);
      }
      caller = entry->second;
    }
    table.inlined_at.push_back(caller);
  }
  return table;
}

Status unpack_call_sites(const CallSiteTable& table, std::vector<InstructionInfo>& instructions) {
  const size_t count = table.file.size();
  if (table.line.size() != count || table.caller.size() != count ||
      table.inlined_at.size() != instructions.size()) {
    return Error{"the lists of call sites differ in length"};
  }
  size_t frames = 0;
  for (size_t id = 0; id < instructions.size(); ++id) {
    size_t limit = count;
    for (uint32_t site = table.inlined_at[id]; site != 0; site = table.caller[site - 1]) {
      if (site > limit) return Error{"a call site is used before it is defined"};
      if (++frames > kMaxFrames) return Error{"the inline chains are too long"};
      instructions[id].inlined_at.push_back({table.file[site - 1], table.line[site - 1]});
      limit = site - 1;
    }
  }
  return {};
}

}  // namespace warplens::trace
