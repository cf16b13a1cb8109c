// Holds Clock and GridClock against plain maps.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "analysis/race/grid_clock.h"

namespace warplens::analysis::race {
namespace {

constexpr Agent kAgents = 3;
constexpr Time kLastTime = 7;

/// A time for each lane of each agent.
class PlainClock {
 public:
  void raise(Stamp stamp) {
    for (uint32_t lane = 0; lane < 32; ++lane) {
      Time& time = times_[{stamp.agent, lane}];
      if ((stamp.lanes >> lane & 1) != 0) time = std::max(time, stamp.time);
    }
  }
  void join(const PlainClock& other) {
    for (const auto& [key, time] : other.times_) times_[key] = std::max(times_[key], time);
  }
  Time at(Agent agent, uint32_t lane) const {
    return times_.contains({agent, lane}) ? times_.at({agent, lane}) : 0;
  }
  bool covers(const PlainClock& other) const {
    return std::ranges::all_of(other.times_, [&](const auto& entry) {
      return at(entry.first.first, entry.first.second) >= entry.second;
    });
  }

 private:
  std::map<std::pair<Agent, uint32_t>, Time> times_;
};

Lanes random_lanes(std::mt19937& random) {
  const auto any = static_cast<Lanes>(random());
  const std::array<Lanes, 7> masks{kAllLanes, 0xffff, 0xffff0000, 1, ~1U, 1U << any % 32, any | 1};
  return masks[random() % masks.size()];
}

Stamp random_stamp(std::mt19937& random) {
  return {static_cast<Agent>(random() % kAgents), random_lanes(random),
          static_cast<Time>(random() % (kLastTime + 1))};
}

void expect_same(const Clock& clock, const PlainClock& plain, Lanes some) {
  for (Agent agent = 0; agent < kAgents; ++agent) {
    std::array<Lanes, kLastTime + 1> known{};
    Time earliest = kLastTime;
    for (uint32_t lane = 0; lane < 32; ++lane) {
      const Time latest = plain.at(agent, lane);
      for (Time time = 1; time <= latest; ++time) known[time] |= 1U << lane;
      if ((some >> lane & 1) != 0) earliest = std::min(earliest, latest);
    }
    for (Time time = 1; time <= kLastTime; ++time)
      ASSERT_EQ(clock.lanes_known(agent, time), known[time]);
    ASSERT_EQ(clock.time_known(agent, some), earliest);
  }
}

TEST(Clock, AgreesWithAMapOfLanes) {
  for (uint32_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::array<Clock, 3> clocks;
    std::array<PlainClock, 3> plain;
    for (int step = 0; step < 30; ++step) {
      const size_t to = random() % 3, from = (to + 1 + random() % 2) % 3;
      if (const auto choice = random() % 12; choice == 0) {
        clocks[to].clear();
        plain[to] = {};
      } else if (choice < 4) {
        clocks[to].join(clocks[from]);
        plain[to].join(plain[from]);
      } else {
        const Stamp stamp = random_stamp(random);
        clocks[to].raise(stamp);
        plain[to].raise(stamp);
      }
      expect_same(clocks[to], plain[to], random_lanes(random));
      ASSERT_EQ(clocks[to].covers(clocks[from]), plain[to].covers(plain[from]));
      ASSERT_EQ(clocks[to].empty(), PlainClock().covers(plain[to]));
    }
  }
}

TEST(GridClock, AgreesWithAMapOfClustersAndLeavesItsCopiesAlone) {
  for (uint32_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<uint32_t> ids{0, 1, 2, 3, 0x8000'0000, 0xffff'ffff};
    while (ids.size() < 12) ids.push_back(random() >> random() % 32);
    std::vector<GridClock> versions(1);
    std::vector<std::map<uint32_t, PlainClock>> plain(1);
    while (versions.size() < 40) {
      const size_t base = random() % versions.size(), other = random() % versions.size();
      versions.push_back(GridClock(versions[base]));
      plain.push_back(plain[base]);
      versions.back().join(versions[other]);
      for (const auto& [id, clock] : plain[other]) plain.back()[id].join(clock);

      const uint32_t id = ids[random() % ids.size()];
      const Stamp stamp = random_stamp(random);
      Clock news;
      news.raise(stamp);
      versions.back().join(GridClock(ClusterId{id}, news));
      if (stamp.time != 0) plain.back()[id].raise(stamp);
    }
    for (size_t i = 0; i < versions.size(); ++i) {
      for (const uint32_t id : ids) {
        const Clock* found = versions[i].find(ClusterId{id});
        ASSERT_EQ(found != nullptr, plain[i].contains(id)) << id;
        if (found != nullptr) expect_same(*found, plain[i].at(id), kAllLanes);
      }
    }
  }
}

}  // namespace
}  // namespace warplens::analysis::race
