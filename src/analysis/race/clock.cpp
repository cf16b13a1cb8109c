#include "analysis/race/clock.h"

#include <algorithm>

#include "support/vectorised.h"

namespace warplens::analysis::race {

Time Clock::time_known(Agent agent, Lanes lanes) const {
  Time latest = agent < whole_.size() ? whole_[agent] : 0;
  for (const Stamp& part : partial_) {
    if (part.agent == agent && (lanes & ~lanes_known(agent, part.time)) == 0)
      latest = std::max(latest, part.time);
  }
  return latest;
}

bool Clock::covers(const Clock& other) const {
  for (Agent agent = 0; agent < other.whole_.size(); ++agent) {
    if (other.whole_[agent] > (agent < whole_.size() ? whole_[agent] : 0)) return false;
  }
  return std::ranges::all_of(other.partial_, [&](const Stamp& part) {
    return (part.lanes & ~lanes_known(part.agent, part.time)) == 0;
  });
}

void Clock::raise(Stamp stamp) {
  if (stamp.time == 0) return;
  if (stamp.lanes == kAllLanes) return raise_whole(stamp.agent, stamp.time);
  Lanes news = stamp.lanes & ~lanes_known(stamp.agent, stamp.time);
  if (news == 0) return;

  Lanes ahead = news;
  Time earliest = stamp.time;
  for (Stamp& part : partial_) {
    if (part.agent != stamp.agent) continue;
    if (part.time == stamp.time) news |= part.lanes;
    ahead |= part.lanes;
    part.lanes &= ~news;
    if (part.lanes != 0) earliest = std::min(earliest, part.time);
  }
  partial_.push_back({stamp.agent, news, stamp.time});
  if (ahead == kAllLanes) raise_whole(stamp.agent, earliest);
  drop_overtaken();
}

void Clock::raise_whole(Agent agent, Time time) {
  if (agent >= whole_.size()) whole_.resize(agent + 1);
  whole_[agent] = std::max(whole_[agent], time);
  if (!partial_.empty()) drop_overtaken();
}

void Clock::drop_overtaken() {
  std::erase_if(partial_, [&](const Stamp& part) {
    return part.lanes == 0 || (part.agent < whole_.size() && whole_[part.agent] >= part.time);
  });
}

WL_VECTORISED void Clock::join(const Clock& other) {
  if (whole_.size() < other.whole_.size()) whole_.resize(other.whole_.size());
  // By index, since the compiler does not vectorise a loop with two ends.
  for (size_t agent = 0, count = other.whole_.size(); agent < count; ++agent)
    whole_[agent] = std::max(whole_[agent], other.whole_[agent]);
  if (!partial_.empty()) drop_overtaken();
  for (const Stamp& part : other.partial_) raise(part);
}

void Clock::clear() {
  whole_.clear();
  partial_.clear();
}

}  // namespace warplens::analysis::race
