#include "analysis/race/warp.h"

#include <algorithm>
#include <utility>

namespace warplens::analysis::race {
namespace {

/// A wait cannot leave more pending than the hardware counts.
constexpr size_t kMostPendingGroups = 64;

}  // namespace

void GroupQueue::commit() {
  if (group_ends_.size() > kMostPendingGroups) group_ends_.erase(group_ends_.begin());
  group_ends_.push_back(issued_);
}

bool GroupQueue::wait_until(size_t pending) {
  if (group_ends_.size() <= pending) return false;
  const auto first_pending = group_ends_.end() - static_cast<ptrdiff_t>(pending);
  completed_ = first_pending[-1];
  group_ends_.erase(group_ends_.begin(), first_pending);
  return true;
}

Warp::Warp(Agent agent, Lanes lanes) : agent_(agent), launched_(lanes), live_(lanes) {
  groups_.emplace_back().lanes = lanes;
}

void Warp::add_own(Lanes lanes, View view, Knowledge& to) const {
  if (lanes == launched_) lanes = kAllLanes;
  to.raise(view, {agent_, lanes, now_});
  if (copies.agent) to.raise(view, {*copies.agent, lanes, copies.completed()});
}

void Warp::split(Lanes lanes) {
  for (size_t i = 0, count = groups_.size(); i < count; ++i) {
    const Lanes inside = groups_[i].lanes & lanes;
    if (inside == 0 || inside == groups_[i].lanes) continue;
    groups_[i].lanes &= ~inside;
    groups_.push_back({inside, groups_[i].knows});
  }
}

void Warp::release(Lanes lanes, Knowledge& message) {
  for (const Group& group : groups_) {
    if ((group.lanes & lanes) != 0) message.join(group.knows);
  }
  add_own(lanes, View::kVisible, message);
  ++now_;
}

void Warp::acquire(Lanes lanes, const Knowledge& message) {
  update(lanes, [&](Knowledge& knows) { knows.join(message); });
}

void Warp::synchronize(Lanes lanes) {
  split(lanes);
  Group* merged = nullptr;
  for (Group& group : groups_) {
    if ((group.lanes & lanes) == 0) continue;
    if (merged == nullptr) {
      merged = &group;
    } else {
      merged->knows.join(group.knows);
      merged->lanes |= std::exchange(group.lanes, 0);
    }
  }
  if (merged == nullptr) return;
  add_own(lanes, View::kVisible, merged->knows);
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
  ++now_;
}

void Warp::prepare(Lanes lanes, Views from, Views views) {
  split(lanes);
  for (Group& group : groups_) {
    if ((group.lanes & lanes) == 0) continue;
    views.for_each([&](View view) {
      group.knows.absorb(view, group.knows, from);
      add_own(lanes, view, group.knows);
    });
  }
  ++now_;
}

void Warp::exit(Lanes lanes) {
  live_ &= ~lanes;
  for (Group& group : groups_) group.lanes &= live_;
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
}

bool Warp::has_heard_of(Stamp stamp, Lanes lanes) const {
  return stamp.agent == agent_ || std::ranges::any_of(groups_, [&](const Group& group) {
           return (group.lanes & lanes) != 0 && group.knows.knows(kInAnyWay, stamp);
         });
}

}  // namespace warplens::analysis::race
