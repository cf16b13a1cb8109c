#include "analysis/race/timeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/excerpts.h"

namespace warplens::analysis::race {
namespace {

using Kind = Mark::Kind;

/// How many marks of each warp are shown before the earlier access.
constexpr size_t kLeadIn = 3;

std::string label_of(const Mark& mark, const sass::Ordering& ordering) {
  const auto on_mbarrier = [&](std::string_view verb) {
    return fmt::format("{} mbarrier {:#x}, phase {}", verb, mark.object, mark.phase);
  };
  switch (mark.kind) {
    case Kind::kWarpSync: return "latest warp sync";
    case Kind::kBarrier: return fmt::format("barrier {}", mark.object);
    case Kind::kBarrierArrive: return fmt::format("arrive on barrier {}", mark.object);
    case Kind::kClusterArrive: return "arrive on cluster barrier";
    case Kind::kClusterWait: return "wait on cluster barrier";
    case Kind::kMbarrierInit: return fmt::format("init mbarrier {:#x}", mark.object);
    case Kind::kMbarrierExpect: return on_mbarrier("expect bytes on");
    case Kind::kMbarrierArrive: return on_mbarrier("arrive on");
    case Kind::kMbarrierCopy: return on_mbarrier("start copy on");
    case Kind::kMbarrierWait:
      if (mark.round.time != 0) return on_mbarrier("wait on");
      return fmt::format("wait on mbarrier {:#x} falls through: no phase is complete yet",
                         mark.object);
    case Kind::kCommit: return "commit group";
    case Kind::kGroupWait: return fmt::format("wait for groups, leaving {}", mark.object);
    case Kind::kFence: return ordering.scope == sass::Scope::kGpu ? "GPU fence" : "CTA fence";
    case Kind::kAcquire: return "acquire";
    case Kind::kProxyFence: return "proxy fence";
    case Kind::kFlagWrite: return "write flag";
    case Kind::kFlagRead: return "read flag";
  }
  return {};
}

bool signals(const Mark& from, const Mark& to) {
  if (from.round.time == 0 || from.round.agent != to.round.agent ||
      from.round.time != to.round.time)
    return false;
  switch (from.kind) {
    case Kind::kBarrier:
    case Kind::kBarrierArrive: return to.kind == Kind::kBarrier && from.object == to.object;
    case Kind::kClusterArrive: return to.kind == Kind::kClusterWait;
    case Kind::kMbarrierArrive:
    case Kind::kMbarrierCopy: return to.kind == Kind::kMbarrierWait;
    default: return false;
  }
}

class Builder {
 public:
  Builder(const Violation& violation, const Finding& finding, const Cluster& cluster)
      : violation_(violation), finding_(finding), cluster_(cluster) {
    if (violation.first) sides_.push_back({*violation.first});
    sides_.push_back({violation.second});
  }

  Timeline build() && {
    for (const Party& side : sides_) add_warp(side.who.actor);
    for (Strand& warp : warps_) choose_start(warp);
    for (Strand& warp : warps_) include_partners(warp);
    for (Strand& warp : warps_) draw(warp);
    connect_marks();
    for (const Party& side : sides_) connect_completion(side);
    connect_missing();
    return std::move(timeline_);
  }

 private:
  struct Party {
    Participant who;
    uint32_t event = 0;
  };
  /// One warp. The trail of one in another cluster is not at hand.
  struct Strand {
    Actor actor;
    const Trail* trail = nullptr;
    std::vector<Mark> marks;
    size_t start = 0;  ///< Of those that are shown.
  };
  struct Drawn {
    const Mark* mark = nullptr;
    uint32_t event = 0;
  };

  static bool is_same_warp(const Actor& a, const Actor& b) {
    return a.is_in_cta_of(b) && a.warp == b.warp;
  }

  void add_warp(const Actor& actor) {
    if (!warps_.empty() && is_same_warp(warps_.front().actor, actor)) return;
    Strand& warp = warps_.emplace_back(Strand{actor});
    if (actor.cluster != cluster_.id) return;
    warp.trail = &cluster_.ctas[actor.rank].warps[actor.warp].trail;
    warp.marks = warp.trail->in_any_order();
    const bool concerns_lanes = violation_.signalled_by_other_lane ||
                                is_same_warp(sides_.front().who.actor, sides_.back().who.actor);
    const std::optional<Mark>& sync = warp.trail->latest_warp_sync();
    if (sync && concerns_lanes && sync->moment >= warp.trail->last_forgotten().value_or(0))
      warp.marks.push_back(*sync);
    std::ranges::sort(warp.marks, {}, &Mark::moment);
  }

  void choose_start(Strand& warp) const {
    Moment earliest = cluster_.moment;
    for (const Party& side : sides_) {
      if (side.who.actor.cluster == cluster_.id)
        earliest = std::min(earliest, side.who.actor.moment);
    }
    const auto before = static_cast<size_t>(std::ranges::count_if(
        warp.marks, [&](const Mark& mark) { return mark.moment < earliest; }));
    warp.start = before - std::min(before, kLeadIn);
  }

  /// So that no edge is cut off at the start, as far as one step back can help it.
  void include_partners(Strand& warp) const {
    for (const Strand& other : warps_) {
      if (&other == &warp) continue;
      for (size_t shown = other.start; shown < other.marks.size(); ++shown) {
        for (size_t i = warp.marks.size(); i-- > 0;) {
          if (!signals(warp.marks[i], other.marks[shown])) continue;
          warp.start = std::min(warp.start, i);
          break;
        }
      }
    }
  }

  uint32_t add_lane(const Actor& actor, std::string operation) {
    timeline_.lanes.push_back({cluster_.grid.geometry.cta_of(actor.cluster, actor.rank), actor.warp,
                               std::move(operation)});
    return static_cast<uint32_t>(timeline_.lanes.size() - 1);
  }

  uint32_t add_event(Timeline::Event event) {
    timeline_.events.push_back(std::move(event));
    return static_cast<uint32_t>(timeline_.events.size() - 1);
  }

  CodePlace place(uint32_t opcode_id) const {
    return brief_place_of(cluster_.grid.kernel, opcode_id);
  }

  /// Names the mbarrier that an operation completes on, if it has one.
  std::string ending_of(const Actor& actor) const {
    if (actor.cluster != cluster_.id) return {};
    for (const Cta& cta : cluster_.ctas) {
      for (const auto& [offset, barrier] : cta.mbarriers) {
        if (barrier.agent == actor.agent && actor.time >= barrier.first_phase)
          return fmt::format(" on mbarrier {:#x}, phase {}", offset,
                             actor.time - barrier.first_phase);
      }
    }
    return {};
  }

  /// Returns the event in the warp's own lane.
  uint32_t draw_side(uint32_t lane, uint32_t index) {
    Party& side = sides_[index];
    const Actor& actor = side.who.actor;
    const std::string& action = finding_.sides[index].action;
    Timeline::Event access{lane, "access", action, index, side.who.lanes, place(actor.opcode_id)};
    if (actor.via == Via::kLanes) return side.event = add_event(std::move(access));
    const uint32_t issue = add_event(
        {lane, "issue", "start " + action + ending_of(actor), {}, side.who.lanes, access.place});
    access.lane = add_lane(actor, action);
    side.event = add_event(std::move(access));
    timeline_.edges.push_back({issue, side.event, "issue"});
    return issue;
  }

  void draw(const Strand& warp) {
    const uint32_t lane = add_lane(warp.actor, "");
    const auto add_gap = [&](std::string label) { add_event({lane, "gap", std::move(label)}); };
    std::vector<uint32_t> waiting;
    for (uint32_t index = 0; index < sides_.size(); ++index) {
      if (is_same_warp(sides_[index].who.actor, warp.actor)) waiting.push_back(index);
    }
    std::ranges::stable_sort(waiting, {}, [&](uint32_t i) { return sides_[i].who.actor.moment; });
    auto next = waiting.begin();
    const auto is_due = [&](Moment moment) {
      return next != waiting.end() && sides_[*next].who.actor.moment <= moment;
    };

    const std::optional<Moment> forgotten =
        warp.trail != nullptr ? warp.trail->last_forgotten() : std::nullopt;
    if (warp.start > 0 || forgotten) add_gap("earlier synchronisation");
    while (forgotten && is_due(*forgotten)) {
      draw_side(lane, *next++);
      add_gap("synchronisation that is no longer remembered");
    }
    for (size_t i = warp.start; i < warp.marks.size(); ++i) {
      const Mark& mark = warp.marks[i];
      std::optional<uint32_t> event;
      for (; is_due(mark.moment); ++next) {
        const Actor& actor = sides_[*next].who.actor;
        const uint32_t drawn = draw_side(lane, *next);
        // The side's own instruction may have left this mark.
        if (actor.moment == mark.moment && actor.opcode_id == mark.opcode_id) event = drawn;
      }
      if (!event) {
        const sass::Ordering& ordering =
            cluster_.grid.program.ordering.instructions[mark.opcode_id];
        event = add_event(
            {lane, "sync", label_of(mark, ordering), {}, mark.lanes, place(mark.opcode_id)});
      }
      drawn_.push_back({&mark, *event});
    }
    while (next != waiting.end()) draw_side(lane, *next++);
    if (warp.trail == nullptr) add_gap("another cluster's synchronisation is not remembered");
  }

  /// A mark at a CTA's barrier is only an arrival.
  bool has_opened(const Mark& mark) const {
    if (mark.kind != Kind::kBarrier) return true;
    const auto cta = std::ranges::find(cluster_.ctas, mark.round.agent, &Cta::started);
    return cta->barriers.at(mark.object).round > mark.round.time;
  }

  /// A later signal of the same threads to the same wait says all that this one does.
  bool is_superseded(const Drawn& from, const Mark& to) const {
    return std::ranges::any_of(drawn_, [&](const Drawn& later) {
      return timeline_.events[later.event].lane == timeline_.events[from.event].lane &&
             later.event > from.event && (from.mark->lanes & ~later.mark->lanes) == 0 &&
             signals(*later.mark, to);
    });
  }

  void connect_marks() {
    for (const Drawn& from : drawn_) {
      for (const Drawn& to : drawn_) {
        if (timeline_.events[from.event].lane == timeline_.events[to.event].lane ||
            !signals(*from.mark, *to.mark) || !has_opened(*to.mark) ||
            is_superseded(from, *to.mark))
          continue;
        const bool is_mutual = from.mark->kind == Kind::kBarrier;
        if (!is_mutual || from.event < to.event)
          timeline_.edges.push_back({from.event, to.event, is_mutual ? "barrier" : "signal"});
      }
    }
  }

  /// To the first mark of each warp that covers the side's operation. A cp.async is each lane's
  /// own.
  void connect_completion(const Party& side) {
    const Actor& actor = side.who.actor;
    if (actor.via == Via::kLanes || actor.cluster != cluster_.id) return;
    std::optional<uint32_t> done_lane;
    for (const auto& [mark, event] : drawn_) {
      const uint32_t lane = timeline_.events[event].lane;
      if (mark->covers.agent != actor.agent || mark->covers.time < actor.time ||
          mark->moment < actor.moment || lane == done_lane ||
          (actor.via == Via::kCopy && (side.who.lanes & ~mark->covers.lanes) != 0))
        continue;
      timeline_.edges.push_back({side.event, event, "completion"});
      done_lane = lane;
    }
  }

  void connect_missing() {
    std::string link = missing_link(violation_, cluster_.grid.program);
    if (link.empty() || sides_.size() < 2) return;
    uint32_t from = sides_.front().event, to = sides_.back().event;
    const uint32_t first = sides_.front().who.actor.opcode_id;
    if (cluster_.grid.program.ordering.instructions[first].role == sass::Role::kExit)
      std::swap(from, to);
    timeline_.edges.push_back({from, to, "missing", std::move(link)});
  }

  const Violation& violation_;
  const Finding& finding_;
  const Cluster& cluster_;
  std::vector<Party> sides_;
  std::vector<Strand> warps_;
  std::vector<Drawn> drawn_;
  Timeline timeline_;
};

}  // namespace

Evidence evidence_of(const Violation& violation, const Finding& finding, const Cluster& cluster) {
  Evidence evidence{.timeline = Builder(violation, finding, cluster).build()};
  const trace::KernelInfo& kernel = cluster.grid.kernel;
  if (violation.first)
    evidence.listings.push_back(listing_around(kernel, violation.first->actor.opcode_id));
  evidence.listings.push_back(listing_around(kernel, violation.second.actor.opcode_id));
  return evidence;
}

}  // namespace warplens::analysis::race
