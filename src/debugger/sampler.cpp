#include "debugger/sampler.h"

#include <algorithm>

#include "analysis/geometry.h"
#include "debugger/operands.h"
#include "support/demangle.h"

namespace warplens::debugger {
namespace {

/// Beyond these, a cluster is looked at only for a wait that none of them has.
constexpr size_t kUsualClusters = 8;
constexpr uint32_t kNoWait = UINT32_MAX;

struct Placed {
  LanesAt at;
  uint32_t observed = 0;
  std::optional<Blocker> blocker;

  uint32_t wait() const { return blocker ? blocker->instruction : kNoWait; }
};

using Cluster = std::vector<const Placed*>;

bool same_warp(const LanesAt& one, const LanesAt& other) {
  return one.cta == other.cta && one.warp == other.warp;
}

Result<std::vector<Placed>> place(CodeReader& reader, const std::vector<LanesAt>& all) {
  std::vector<Placed> placed;
  std::map<std::pair<uint32_t, bool>, std::optional<Blocker>> blockers;
  for (size_t i = 0; i < all.size(); ++i) {
    WL_ASSIGN(const uint32_t stop, reader.locate(all[i].address));
    const bool is_divergent = (i > 0 && same_warp(all[i], all[i - 1])) ||
                              (i + 1 < all.size() && same_warp(all[i], all[i + 1]));
    const sass::Instruction& instruction = reader.code().instructions[stop];
    const auto [found, is_new] = blockers.try_emplace({stop, is_divergent});
    if (is_new) found->second = find_blocker(reader.code(), *reader.kernel(), stop, is_divergent);
    // Lanes that have only their exit left may never get a turn beside lanes that spin.
    if (is_divergent && !found->second && instruction.name == "EXIT" && instruction.guard.always())
      continue;
    placed.push_back({all[i], stop, found->second});
  }
  return placed;
}

void summarize(const std::vector<Placed>& placed, Sample& sample) {
  std::map<std::pair<Dim3, uint32_t>, std::map<uint32_t, uint32_t>> warps;
  for (const Placed& lanes : placed)
    warps[{lanes.at.cta, lanes.at.warp}][lanes.wait()] |= lanes.at.lanes;
  for (const auto& [warp, waits] : warps) {
    ++sample.warps;
    sample.waiting_warps += waits.contains(kNoWait) ? 0 : 1;
    for (const uint32_t part : {warp.first[0], warp.first[1], warp.first[2], warp.second})
      mix(sample.ctas_hash, part);
    for (const auto& [wait, lanes] : waits) mix(sample.waits_hash, uint64_t{wait} << 32 | lanes);
  }
}

/// The first of each set of waits: CTAs start in order, so it is the one that has stayed longest.
std::vector<Cluster> representatives(const std::vector<Placed>& placed,
                                     const analysis::Geometry& geometry) {
  std::map<analysis::ClusterId, Cluster> clusters;
  for (const Placed& lanes : placed) clusters[geometry.cluster_of(lanes.at.cta)].push_back(&lanes);
  std::vector<Cluster> chosen;
  std::set<std::set<uint32_t>> kinds;
  std::set<uint32_t> covered;
  for (const auto& [id, cluster] : clusters) {
    std::set<uint32_t> waits;
    for (const Placed* lanes : cluster) waits.insert(lanes->wait());
    const bool has_room = chosen.size() < kUsualClusters;
    const bool is_new =
        kinds.insert(waits).second && (has_room || !std::ranges::includes(covered, waits));
    if (!is_new && clusters.size() > kUsualClusters) continue;
    covered.insert(waits.begin(), waits.end());
    chosen.push_back(cluster);
  }
  return chosen;
}

}  // namespace

Result<Sample> Sampler::take(const RunningKernel& kernel, const std::vector<LanesAt>& all) {
  WL_ASSIGN(const Focus first, inspector_.focus(kernel, all.front()));
  auto known = readers_.find({kernel.device, kernel.launch});
  if (known == readers_.end()) {
    WL_ASSIGN(const uint32_t sm, inspector_.architecture(kernel.device));
    WL_TRY(sass::find_arch(sm));
    known = readers_.try_emplace({kernel.device, kernel.launch}, inspector_, sm).first;
  }
  CodeReader& reader = known->second;
  WL_ASSIGN(const std::vector<Placed> placed, place(reader, all));
  Sample sample{.device = kernel.device,
                .launch = {.unmangled_name = demangle(reader.kernel()->mangled_name),
                           .grid_launch_id = kernel.launch,
                           .grid = kernel.grid,
                           .block = kernel.block,
                           .cluster = first.cluster}};
  const analysis::Geometry geometry(sample.launch);
  if (!geometry.is_possible()) return Error{"cuda-gdb gave an impossible shape for the launch"};
  summarize(placed, sample);

  std::set<std::pair<Dim3, uint32_t>> hashed;
  for (const Cluster& cluster : representatives(placed, geometry)) {
    for (const Placed* at : cluster) {
      LanesSample& lanes = sample.lanes.emplace_back(LanesSample{at->at, at->observed});
      if (at->blocker) {
        lanes.blocker = at->blocker->instruction;
        lanes.wait = Wait{.kind = at->blocker->kind};
      } else {
        lanes.only_polls = is_in_polling_loop(reader.code(), *reader.kernel(), at->observed);
      }
      const Result<Focus> focus = inspector_.focus(kernel, at->at);
      if (!focus.ok()) {
        lanes.read_errors.push_back("focus: " + focus.error().what);
        continue;
      }
      lanes.focus = *focus;
      reader.find_line(lanes.blocker.value_or(lanes.observed));
      read_operands(inspector_, reader.code(), at->blocker, lanes);
      if (!hashed.emplace(at->at.cta, at->wait()).second) continue;
      WL_ASSIGN(lanes.register_hash,
                hash_registers(inspector_.console(), reader.code(), at->blocker));
    }
  }
  sample.kernel = reader.kernel();
  return sample;
}

Result<std::vector<Sample>> Sampler::take() {
  WL_ASSIGN(const std::vector<RunningKernel> kernels, inspector_.kernels());
  std::erase_if(readers_, [&](const auto& entry) {
    return std::ranges::none_of(kernels, [&](const RunningKernel& kernel) {
      return entry.first == std::pair(kernel.device, kernel.launch);
    });
  });
  std::vector<Sample> samples;
  for (const RunningKernel& kernel : kernels) {
    WL_ASSIGN(const std::vector<LanesAt> all, inspector_.lanes(kernel));
    if (all.empty()) continue;
    WL_ASSIGN(samples.emplace_back(), take(kernel, all));
  }
  return samples;
}

}  // namespace warplens::debugger
