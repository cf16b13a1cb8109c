// What a lane knows of everyone else. Happens-before is one view of it. The others follow edges
// that lack a fence, to say which fence that is, and hold what a fence has prepared.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>

#include "analysis/race/grid_clock.h"

namespace warplens::analysis::race {

enum class View : uint8_t {
  kVisible,         ///< Happens before.
  kDeliveredInCta,  ///< Released to this CTA and signalled, but not acquired.
  kDelivered,       ///< The same for the GPU.
  kTooNarrow,       ///< Signalled, but released to a scope that leaves this lane out.
  kExecuted,        ///< Signalled, and so executed earlier, but never released.
  kReleasedInCta,   ///< Was visible at a fence, so the next signal delivers it.
  kReleased,
  kSharedProxy,  ///< Has passed a proxy fence for shared memory.
  kGlobalProxy,
};

class Views {
 public:
  constexpr Views(std::initializer_list<View> views = {}) {
    for (const View view : views) bits_ |= 1U << static_cast<unsigned>(view);
  }

  bool empty() const { return bits_ == 0; }
  Views operator&(Views other) const { return Views(bits_ & other.bits_, 0); }
  Views operator|(Views other) const { return Views(bits_ | other.bits_, 0); }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (unsigned left = bits_; left != 0; left &= left - 1)
      visit(static_cast<View>(std::countr_zero(left)));
  }

 private:
  constexpr Views(unsigned bits, int) : bits_(bits) {}

  unsigned bits_ = 0;
};

/// Whatever is known to have executed, with or without fences.
inline constexpr Views kInAnyWay{View::kVisible, View::kDeliveredInCta, View::kDelivered,
                                 View::kTooNarrow, View::kExecuted};

class Knowledge {
 public:
  bool has(View view) const { return !(used_ & Views{view}).empty(); }

  /// Of an agent of this cluster.
  Lanes lanes_known(Views views, Agent agent, Time time) const {
    Lanes known = 0;
    (views & used_).for_each([&](View view) { known |= at(view).own.lanes_known(agent, time); });
    return known;
  }
  Lanes lanes_known(Views views, ClusterId cluster, Agent agent, Time time) const;
  bool knows(Views views, Stamp stamp) const {
    return (stamp.lanes & ~lanes_known(views, stamp.agent, stamp.time)) == 0;
  }
  Time time_known(Agent agent, Lanes lanes) const;

  void raise(View view, Stamp stamp);
  void join(const Knowledge& other);
  /// Joins the views `from` of `other`, which may be this, into the view `to`.
  void absorb(View to, const Knowledge& other, Views from);
  void clear();

  /// For the way through memory, where any cluster may read it, and back.
  void address_from(ClusterId sender);
  void join_addressed(const Knowledge& message, ClusterId receiver);

 private:
  struct Clocks {
    Clock own;
    GridClock others;
  };

  Clocks& at(View view) { return views_[static_cast<size_t>(view)]; }
  const Clocks& at(View view) const { return views_[static_cast<size_t>(view)]; }
  void join(View to, const Clocks& from);

  std::array<Clocks, static_cast<size_t>(View::kGlobalProxy) + 1> views_;
  Views used_;  ///< The rest are empty.
};

/// What a signal carries to another CTA: only what a fence released is delivered.
void send_across_ctas(const Knowledge& sender, Knowledge& message);

}  // namespace warplens::analysis::race
