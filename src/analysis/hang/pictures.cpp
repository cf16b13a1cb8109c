#include "analysis/hang/pictures.h"

#include <algorithm>
#include <tuple>

#include "analysis/excerpts.h"
#include "analysis/hang/explanation.h"

namespace warplens::analysis::hang {
namespace {

constexpr size_t kMostWaits = 12;
constexpr size_t kMostWaiters = 32;
constexpr size_t kMostGroups = 16;
constexpr size_t kMostNamedCtas = 4;

/// Breadth first from `own`, and then the rest.
std::vector<size_t> nearest_first(const std::vector<WaitNode>& nodes, size_t own) {
  std::vector<size_t> order{own};
  const auto add = [&](size_t index) {
    if (std::ranges::count(order, index) == 0) order.push_back(index);
  };
  for (size_t at = 0; at < order.size(); ++at) {
    for (const size_t next : nodes[order[at]].depends_on) add(next);
  }
  for (size_t index = 0; index < nodes.size(); ++index) add(index);
  return order;
}

std::string_view name_of(WarpState::Status status) {
  switch (status) {
    case WarpState::Status::kBlocked: return "blocked";
    case WarpState::Status::kLooping: return "looping";
    case WarpState::Status::kProgressing: return "progressing";
    case WarpState::Status::kUnknown: break;
  }
  return "unknown";
}

/// Where a running warp happened to be would only tell equal CTAs apart.
std::optional<uint32_t> instruction_of(const WarpState& state, const trace::KernelInfo& kernel) {
  const bool stays = state.status == WarpState::Status::kBlocked && state.instruction &&
                     *state.instruction < kernel.instructions.size();
  return stays ? state.instruction : std::nullopt;
}

}  // namespace

WaitGraph draw_wait_graph(const std::vector<WaitNode>& nodes, size_t own,
                          const Snapshot& snapshot) {
  WaitGraph graph;
  std::map<const WarpState*, uint32_t> index_of;
  std::vector<const WaitNode*> shown;
  for (const size_t index : nearest_first(nodes, own)) {
    const WaitNode& node = nodes[index];
    const bool fits = shown.size() < kMostWaits && graph.waiters.size() < kMostWaiters;
    std::map<std::pair<CtaIndex, uint32_t>, std::vector<const Waiter*>> groups;
    for (const Waiter& waiter : node.waiters)
      groups[{waiter.cta->cta, waiter.instruction}].push_back(&waiter);
    for (const auto& [key, members] : groups) {
      if (!fits || graph.waiters.size() >= kMostWaiters) {
        ++graph.omitted_waiters;
        continue;
      }
      std::set<uint32_t> warps;
      for (const Waiter* waiter : members) {
        warps.insert(waiter->id.warp);
        index_of[waiter->state] = static_cast<uint32_t>(graph.waiters.size());
      }
      graph.waiters.push_back({static_cast<uint32_t>(shown.size()),
                               key.first,
                               {warps.begin(), warps.end()},
                               brief_place_of(*snapshot.kernel, key.second)});
    }
    if (fits) shown.push_back(&node);
  }

  const auto indexes = [&](const std::vector<Waiter>& waiters) {
    std::set<uint32_t> found;
    for (const Waiter& waiter : waiters) {
      if (index_of.contains(waiter.state)) found.insert(index_of[waiter.state]);
    }
    return std::vector<uint32_t>(found.begin(), found.end());
  };
  for (const WaitNode* node : shown) {
    WaitGraph::Wait& wait = graph.waits.emplace_back(summarize(*node, snapshot));
    wait.awaited = indexes(node->awaited);
    // An mbarrier does not say who should arrive, so nobody is expected that cannot.
    if (node->wait.kind != Wait::Kind::kMbarrier) wait.unable = indexes(node->unable);
  }
  return graph;
}

CtaGroups::CtaGroups(const Snapshot& snapshot) : snapshot_(snapshot) {
  using Key = std::vector<std::tuple<uint32_t, uint32_t, WarpState::Status, int64_t>>;
  std::map<Key, std::vector<const CtaState*>> by_states;
  for (const CtaState& cta : snapshot.ctas) {
    Key key;
    for (const WarpState& state : cta.warps) {
      const std::optional<uint32_t> at = instruction_of(state, *snapshot.kernel);
      key.emplace_back(state.warp, state.lanes, state.status, at ? int64_t{*at} : -1);
    }
    std::ranges::sort(key);
    by_states[key].push_back(&cta);
  }
  for (auto& [key, ctas] : by_states) {
    std::ranges::sort(ctas, {}, [](const CtaState* state) {
      return std::tuple(state->cta[2], state->cta[1], state->cta[0]);
    });
    groups_.push_back(std::move(ctas));
  }
  std::ranges::stable_sort(groups_,
                           [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

WarpMap CtaGroups::draw(const CtaState& own) const {
  const Geometry geometry(snapshot_.launch);
  WarpMap map{.warps_per_cta = geometry.warps(),
              .grid_ctas = geometry.clusters() * geometry.ranks(),
              .running_ctas = snapshot_.ctas.size(),
              .finished_ctas = snapshot_.finished_ctas};
  std::map<uint32_t, uint32_t> places;
  const auto place_of = [&](const WarpState& state) -> std::optional<uint32_t> {
    const std::optional<uint32_t> at = instruction_of(state, *snapshot_.kernel);
    if (!at) return std::nullopt;
    const auto [found, is_new] = places.try_emplace(*at, static_cast<uint32_t>(places.size()));
    if (is_new) map.places.push_back(brief_place_of(*snapshot_.kernel, *at));
    return found->second;
  };
  const auto add = [&](const std::vector<const CtaState*>& ctas) {
    WarpMap::Group& group = map.groups.emplace_back(WarpMap::Group{ctas.size()});
    for (size_t i = 0; i < std::min(ctas.size(), kMostNamedCtas); ++i)
      group.ctas.push_back(ctas[i]->cta);
    for (const WarpState& state : ctas.front()->warps) {
      group.states.push_back(
          {state.warp, state.lanes, std::string(name_of(state.status)), place_of(state)});
    }
  };
  const auto first = std::ranges::find_if(
      groups_, [&](const auto& ctas) { return std::ranges::count(ctas, &own) > 0; });
  if (first != groups_.end()) add(*first);
  for (auto at = groups_.begin(); at != groups_.end() && map.groups.size() < kMostGroups; ++at) {
    if (at != first) add(*at);
  }
  return map;
}

}  // namespace warplens::analysis::hang
