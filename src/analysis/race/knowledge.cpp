#include "analysis/race/knowledge.h"

namespace warplens::analysis::race {

Lanes Knowledge::lanes_known(Views views, ClusterId cluster, Agent agent, Time time) const {
  Lanes known = 0;
  (views & used_).for_each([&](View view) {
    if (const Clock* clock = at(view).others.find(cluster))
      known |= clock->lanes_known(agent, time);
  });
  return known;
}

Time Knowledge::time_known(Agent agent, Lanes lanes) const {
  return at(View::kVisible).own.time_known(agent, lanes);
}

void Knowledge::raise(View view, Stamp stamp) {
  used_ = used_ | Views{view};
  at(view).own.raise(stamp);
}

void Knowledge::join(View to, const Clocks& from) {
  used_ = used_ | Views{to};
  at(to).own.join(from.own);
  if (!from.others.empty()) at(to).others.join(from.others);
}

void Knowledge::join(const Knowledge& other) {
  other.used_.for_each([&](View view) { join(view, other.at(view)); });
}

void Knowledge::absorb(View to, const Knowledge& other, Views from) {
  (from & other.used_).for_each([&](View view) {
    if (&other != this || view != to) join(to, other.at(view));
  });
}

void Knowledge::clear() {
  used_.for_each([&](View view) {
    at(view).own.clear();
    at(view).others = {};
  });
  used_ = {};
}

void Knowledge::address_from(ClusterId sender) {
  used_.for_each([&](View view) {
    at(view).others.join(GridClock(sender, at(view).own));
    at(view).own = {};
  });
}

void Knowledge::join_addressed(const Knowledge& message, ClusterId receiver) {
  join(message);
  message.used_.for_each([&](View view) {
    if (const Clock* own = message.at(view).others.find(receiver)) at(view).own.join(*own);
  });
}

void send_across_ctas(const Knowledge& sender, Knowledge& message) {
  message.absorb(View::kExecuted, sender, kInAnyWay);
  message.absorb(View::kDelivered, sender, {View::kReleased});
  message.absorb(View::kTooNarrow, sender, {View::kReleasedInCta});
  message.absorb(View::kSharedProxy, sender, {View::kSharedProxy});
  message.absorb(View::kGlobalProxy, sender, {View::kGlobalProxy});
}

}  // namespace warplens::analysis::race
