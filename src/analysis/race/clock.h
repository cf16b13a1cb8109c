// Vector clocks over the agents of one cluster, exact to the lane.
#pragma once

#include <cstdint>
#include <vector>

namespace warplens::analysis::race {

/// A warp, a queue of asynchronous operations or an mbarrier, numbered within its cluster.
using Agent = uint32_t;
/// Counts an agent's releases, groups or phases. Nothing happens at time 0.
using Time = uint32_t;
using Lanes = uint32_t;

inline constexpr Lanes kAllLanes = 0xffffffff;

/// What some lanes of an agent did up to a time.
struct Stamp {
  Agent agent = 0;
  Lanes lanes = kAllLanes;
  Time time = 0;
};

class Clock {
 public:
  bool empty() const { return whole_.empty() && partial_.empty(); }

  /// The agent's lanes that are known up to `time`.
  Lanes lanes_known(Agent agent, Time time) const {
    if (agent < whole_.size() && whole_[agent] >= time) return kAllLanes;
    Lanes known = 0;
    for (const Stamp& part : partial_) {
      if (part.agent == agent && part.time >= time) known |= part.lanes;
    }
    return known;
  }

  /// The latest time that is known of all these lanes.
  Time time_known(Agent agent, Lanes lanes) const;
  bool covers(const Clock& other) const;

  void raise(Stamp stamp);
  void join(const Clock& other);
  void clear();

 private:
  void raise_whole(Agent agent, Time time);
  void drop_overtaken();

  std::vector<Time> whole_;
  /// Lanes that are ahead of whole_. An agent's have no lane and no time in common.
  std::vector<Stamp> partial_;
};

}  // namespace warplens::analysis::race
