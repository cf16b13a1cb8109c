// Blackwell's tensor memory: 128 rows of 512 columns. The shadow has a byte for each column of
// each 16 rows.
#include <algorithm>

#include "analysis/race/footprint.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

constexpr uint32_t kRows = 128;
constexpr uint32_t kColumns = 512;
constexpr uint32_t kRowsInBand = 16;
constexpr uint32_t kColumnsInUnit = 32;  ///< Of an allocation.
constexpr uint32_t kColumnsOfA = 8;

/// An address has its row above bit 16. Takes `rows` from there, and again every `period`.
void access_columns(Cluster& cluster, const Event& event, const Actor& actor, uint32_t address,
                    uint32_t columns, uint32_t rows, uint32_t period) {
  const uint32_t first = address & 0xffff;
  if (first >= kColumns || columns == 0) return;
  columns = std::min(columns, kColumns - first);
  cluster.footprint.clear();
  for (uint32_t start = address >> 16; start < kRows; start += period) {
    for (uint32_t row = start; row < std::min(start + rows, kRows); row += kRowsInBand)
      add_range(row / kRowsInBand * kColumns + first, columns, cluster.footprint);
  }
  access_footprint(cluster, event, actor, Memory::kTensor, event.rank);

  auto& uses = cluster.ctas[event.rank].tensor_uses;
  for (uint32_t unit = first / kColumnsInUnit; unit * kColumnsInUnit < first + columns; ++unit)
    uses[{event.warp, event.opcode_id(), unit}] = {{actor, event.lanes},
                                                   {actor.agent, event.lanes, actor.time}};
}

}  // namespace

void on_tensor_mma(Cluster& cluster, const Event& event) {
  GroupQueue& queue = cluster.warp_of(event).tensor_mmas;
  Actor actor = cluster.actor_of(event);
  actor.via = Via::kMma;
  actor.agent = cluster.agent_of(queue.agent);
  actor.time = queue.issue();
  const auto& instruction = cluster.grid.program.mmas[event.opcode_id()];
  const MmaExecution mma = instruction ? instruction->decode(event.uniforms()) : MmaExecution{};
  cluster.footprint.clear();
  if (!mma.accumulator || !mma.a_start || !add_operands(mma, 0, cluster.footprint))
    return cluster.note_unchecked(event, "has operands whose layout is not known");
  access_footprint(cluster, event, actor, Memory::kShared, event.rank);

  // Each of the four quarters of the rows holds a quarter of M.
  const uint32_t rows = mma.form.m / 4, quarter = kRows / 4;
  if (mma.form.a.source == "tensor_memory")
    access_columns(cluster, event, actor, *mma.a_start, kColumnsOfA, rows, quarter);
  actor.writes = true;
  access_columns(cluster, event, actor, *mma.accumulator, mma.form.n, rows, quarter);
}

void on_tensor_access(Cluster& cluster, const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  on_warp_sync(cluster, event, event.lanes);
  Actor actor = cluster.actor_of(event);
  actor.writes = ordering.role == sass::Role::kTensorStore;
  const uint32_t address = event.input(ordering.first, 0) + event.input(ordering.second, 0);
  access_columns(cluster, event, actor, address, ordering.columns, ordering.rows, kRows);
  on_warp_sync(cluster, event, event.lanes);
}

void on_tensor_free(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  const uint32_t freed = ~event.input(event.ordering().first, 0);
  const auto guard = cta.last_waited_offset.find(event.warp);
  std::map<uint32_t, Violation> offenders;
  std::erase_if(cta.tensor_uses, [&](const auto& entry) {
    const auto& [warp, opcode_id, unit] = entry.first;
    const Visit& use = entry.second;
    if ((freed >> unit & 1) == 0) return false;
    if (cluster.warp_of(event).has_heard_of(use.over_at)) return true;
    Violation& violation = offenders[warp];
    if (!violation.first || (violation.first->actor.writes && !use.who.actor.writes))
      violation.first = use.who;
    if (!violation.tensor_memory) violation.tensor_memory.emplace();
    std::vector<uint32_t>& loads = violation.tensor_memory->ldtm_pcs;
    const uint32_t pc = cluster.grid.kernel.instructions[opcode_id].pc;
    const bool is_load =
        cluster.grid.program.ordering.instructions[opcode_id].role == sass::Role::kTensorLoad;
    if (is_load && std::ranges::count(loads, pc) == 0) loads.push_back(pc);
    return true;
  });
  for (auto& [warp, violation] : offenders) {
    violation.cause = Cause::kTensorMemoryFreed;
    violation.second = {cluster.actor_of(event), event.lanes};
    violation.tensor_memory->dealloc_pc = cluster.grid.kernel.instructions[event.opcode_id()].pc;
    if (guard != cta.last_waited_offset.end())
      violation.tensor_memory->guard_barrier_offset = guard->second;
    cluster.report(violation);
  }
}

}  // namespace warplens::analysis::race
