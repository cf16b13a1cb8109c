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

void add_use(const Cluster& cluster, const Participant& user, Violation& violation) {
  if (!violation.first || (violation.first->actor.writes && !user.actor.writes))
    violation.first = user;
  std::vector<uint32_t>& loads = violation.tensor_memory.value().ldtm_pcs;
  const uint32_t id = user.actor.opcode_id, pc = cluster.grid.kernel.instructions[id].pc;
  const bool is_load =
      cluster.grid.program.ordering.instructions[id].role == sass::Role::kTensorLoad;
  if (is_load && std::ranges::count(loads, pc) == 0) loads.push_back(pc);
}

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

  Cta& cta = cluster.ctas[event.rank];
  const Participant user{actor, event.lanes};
  std::optional<Violation> too_late;
  for (uint32_t unit = first / kColumnsInUnit; unit * kColumnsInUnit < first + columns; ++unit) {
    if (const auto freed = cta.tensor_frees.find(unit); freed != cta.tensor_frees.end()) {
      too_late = freed->second;
    } else {
      cta.tensor_uses[{event.warp, event.opcode_id(), unit}] = {
          user, {actor.agent, event.lanes, actor.time}};
    }
  }
  if (!too_late) return;
  add_use(cluster, user, *too_late);
  cluster.report(*too_late);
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

/// The record does not say which units, so any of them may be in use again.
void on_tensor_allocate(Cluster& cluster, const Event& event) {
  cluster.ctas[event.rank].tensor_frees.clear();
}

void on_tensor_free(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  const uint32_t freed = ~event.input(event.ordering().first, 0);
  TensorMemoryLifetime lifetime{cluster.grid.kernel.instructions[event.opcode_id()].pc};
  if (const auto guard = cta.last_waited_offset.find(event.warp);
      guard != cta.last_waited_offset.end())
    lifetime.guard_barrier_offset = guard->second;
  const Violation blank{.cause = Cause::kTensorMemoryFreed,
                        .second = {cluster.actor_of(event), event.lanes},
                        .tensor_memory = lifetime};
  for (uint32_t unit = 0; unit < kColumns / kColumnsInUnit; ++unit) {
    if ((freed >> unit & 1) != 0) cta.tensor_frees[unit] = blank;
  }

  std::map<uint32_t, Violation> offenders;
  std::erase_if(cta.tensor_uses, [&](const auto& entry) {
    const auto& [warp, opcode_id, unit] = entry.first;
    const Visit& use = entry.second;
    if ((freed >> unit & 1) == 0) return false;
    if (!cluster.warp_of(event).has_heard_of(use.over_at))
      add_use(cluster, use.who, offenders.try_emplace(warp, blank).first->second);
    return true;
  });
  for (const auto& [warp, violation] : offenders) cluster.report(violation);
}

}  // namespace warplens::analysis::race
