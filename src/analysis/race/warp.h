// One warp's lanes, in groups that know the same. A converged warp is one group.
#pragma once

#include <optional>
#include <vector>

#include "analysis/race/knowledge.h"
#include "analysis/race/trail.h"

namespace warplens::analysis::race {

/// Asynchronous operations that complete in groups, oldest first. Their times count them.
class GroupQueue {
 public:
  std::optional<Agent> agent;

  Time issue() { return ++issued_; }
  Time issued() const { return issued_; }
  Time completed() const { return completed_; }

  void commit();
  /// Returns whether that completed anything.
  bool wait_until(size_t pending);

 private:
  Time issued_ = 0;
  Time completed_ = 0;
  std::vector<Time> group_ends_;
};

class Warp {
 public:
  struct Group {
    Lanes lanes = 0;
    Knowledge knows;  ///< Besides what each lane did itself.
  };

  Warp(Agent agent, Lanes lanes);

  Agent agent() const { return agent_; }
  Time now() const { return now_; }
  Lanes live() const { return live_; }
  const std::vector<Group>& groups() const { return groups_; }

  /// Adds what these lanes know and did to `message`. What they do next is later.
  void release(Lanes lanes, Knowledge& message);
  void acquire(Lanes lanes, const Knowledge& message);
  /// Each of these lanes learns what the others know and did.
  void synchronize(Lanes lanes);
  /// Copies what these lanes know and did into each of `views`, as a fence does.
  void prepare(Lanes lanes, Views from, Views views);
  void exit(Lanes lanes);

  template <typename Change>
  void update(Lanes lanes, Change change) {
    split(lanes);
    for (Group& group : groups_) {
      if ((group.lanes & lanes) != 0) change(group.knows);
    }
  }

  /// Whether any of these lanes knows of it, or the warp did it itself.
  bool has_heard_of(Stamp stamp, Lanes lanes = kAllLanes) const;

  GroupQueue copies;  ///< Each lane knows when its own are complete.
  GroupQueue bulk_reads;
  GroupQueue bulk_writes;
  GroupQueue tensor_mmas;
  std::optional<Agent> mma_agent;  ///< Its time counts commits.
  Time mma_commits = 0;
  uint32_t warpgroup_arrivals = 0;
  Lanes just_fenced = 0;  ///< Their next store may be a release.
  Trail trail;

 private:
  void split(Lanes lanes);
  void add_own(Lanes lanes, View view, Knowledge& to) const;

  Agent agent_;
  Time now_ = 1;
  Lanes launched_;
  Lanes live_;
  std::vector<Group> groups_;
};

}  // namespace warplens::analysis::race
