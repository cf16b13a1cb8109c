#include "analysis/mma.h"

#include <fmt/format.h>

#include "analysis/mma_warp.h"

namespace warplens::analysis {
namespace {

using trace::Mode;

constexpr size_t kMaxAccumulators = 256;
constexpr uint64_t kWarpsPerWarpgroup = 4;

uint64_t warpgroup_of(uint64_t warp, const std::array<uint32_t, 3>& block) {
  const uint64_t warps =
      (uint64_t{block[0]} * block[1] * block[2] + trace::kLanes - 1) / trace::kLanes;
  return (warps == 0 ? warp : warp % warps) / kWarpsPerWarpgroup;
}

}  // namespace

void TileFinder::add(uint64_t warp, uint64_t warpgroup, const MmaExecution& run) {
  if (!run.a_start || !run.b_start || !run.accumulator) return;
  if (accumulators_.empty()) {
    first_warp_ = warp;
    first_accumulator_ = *run.accumulator;
  }
  if (!committed_ && warp == first_warp_ && run.accumulator == first_accumulator_) ++steps_;
  if (accumulators_.size() == kMaxAccumulators) return;
  if (!accumulators_.emplace(warpgroup, *run.accumulator).second) return;
  // Each warpgroup has registers of its own.
  const uint64_t owner = run.form.a.source == "registers" ? warpgroup : 0;
  first_pieces_.emplace_back(owner << 32 | *run.a_start, *run.b_start);
}

void TileFinder::commit(uint64_t warp) { committed_ |= steps_ > 0 && warp == first_warp_; }

std::optional<CtaTile> TileFinder::tile(const MmaForm& form) const {
  if (first_pieces_.empty() || form.m == 0) return std::nullopt;
  // Accumulators that share nothing with the first belong to another tile, as in a ping-pong
  // kernel.
  std::set<uint64_t> rows{first_pieces_[0].first}, columns;
  std::set<Pieces> cells;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const Pieces& pieces : first_pieces_) {
      if (!rows.contains(pieces.first) && !columns.contains(pieces.second)) continue;
      rows.insert(pieces.first);
      columns.insert(pieces.second);
      grew |= cells.insert(pieces).second;
    }
  }
  if (cells.size() != rows.size() * columns.size()) return std::nullopt;
  return CtaTile{rows.size() * form.m / form.cta_group, columns.size() * form.n,
                 committed_ ? steps_ * form.k : 0};
}

MmaAnalysis::SiteRole MmaAnalysis::role_of(const trace::Site& site) const {
  if (site.mode != Mode::kRegTrace && site.mode != Mode::kOpcodeOnly) return {};
  const std::string_view sass = site_sass(*header_.kernel, site);
  const auto has = [&](std::string_view text) { return sass.find(text) != std::string_view::npos; };
  return {MmaInstruction::parse(sass), has("UTCBAR") || (has("GMMA") && has("gsb0")),
          parse_warp_mma(sass)};
}

void MmaAnalysis::add(const trace::RecordBatch& batch, std::span<const trace::Site> sites) {
  while (roles_.size() < sites.size()) roles_.push_back(role_of(sites[roles_.size()]));
  const uint32_t* end = batch.words().data();
  for (const trace::RecordHead& head : batch.heads()) {
    const trace::Site& site = sites[head.site];
    const SiteRole& role = roles_[head.site];
    end += site.payload_words();
    // A trace of both modes has each execution twice.
    if (site.mode == Mode::kOpcodeOnly && has_registers_) continue;
    if (role.mma || role.warp_mma) {
      if (site.mode == Mode::kRegTrace && !std::exchange(has_registers_, true)) {
        uses_.clear();
        by_form_.clear();
        total_ops_ = unlisted_ops_ = 0;
        lacks_registers_ = false;
      }
      add_execution(site, head,
                    role.mma ? role.mma->decode({site.uregs, end - site.uniform_words()})
                             : MmaExecution{*role.warp_mma});
    }
    if (role.commits) {
      for (MmaUse& use : uses_) use.tiles.commit(head.warp);
    }
  }
}

void MmaAnalysis::add_execution(const trace::Site& site, const trace::RecordHead& head,
                                const MmaExecution& run) {
  ++total_ops_;
  lacks_registers_ |= run.lacks_registers;
  auto known = by_form_.find(run.form);
  if (known == by_form_.end()) {
    if (uses_.size() == kMaxMmaForms) {
      ++unlisted_ops_;
      return;
    }
    known = by_form_.emplace(run.form, uses_.size()).first;
    uses_.push_back({.form = run.form, .first_cta = head.cta});
  }
  MmaUse& use = uses_[known->second];
  use.pcs.insert(site.pc);
  use.counts.add(head.cta);
  if (run.form.a.layout && run.a_start) ++use.a_starts[*run.a_start];
  if (run.b_start) ++use.b_starts[*run.b_start];
  if (head.cta == use.first_cta)
    use.tiles.add(head.warp, warpgroup_of(head.warp, header_.launch.block), run);
}

std::vector<std::string> MmaAnalysis::notes() const {
  std::vector<std::string> notes;
  constexpr std::string_view kAdvice =
      "record with `warplens trace -i reg_trace --instr-categories mma`";
  if (total_ops_ == 0) {
    notes.push_back(fmt::format(
        "the trace has no record of an MMA instruction; if the kernel has one, {}", kAdvice));
  } else if (lacks_registers_) {
    notes.push_back(fmt::format(
        "the trace lacks the implied uniform registers that hold the descriptors; {}", kAdvice));
  }
  if (unlisted_ops_ > 0) {
    notes.push_back(fmt::format("{} operations of forms beyond the first {} are not listed",
                                unlisted_ops_, kMaxMmaForms));
  }
  return notes;
}

}  // namespace warplens::analysis
