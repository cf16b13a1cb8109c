// What a report can show of a finding besides its words. All of it is bounded, and describes the
// first occurrence. Its places are brief: no function, and at most one frame.
#pragma once

#include "analysis/finding.h"

namespace warplens::analysis {

using CtaIndex = std::array<uint32_t, 3>;

struct ListedInstruction {
  uint32_t pc = 0;
  std::string sass;

  bool operator==(const ListedInstruction&) const = default;
};

/// Neighbouring instructions of one function.
using Listing = std::vector<ListedInstruction>;

/// What the two sides of a race did around their accesses.
struct Timeline {
  struct Lane {
    CtaIndex cta{};
    uint32_t warp = 0;
    std::string operation;  ///< An asynchronous one that the warp started; empty for the warp.

    bool operator==(const Lane&) const = default;
  };

  struct Event {
    uint32_t lane = 0;
    /// "access", "issue", "sync", or "gap" for synchronisation that is left out or not known.
    std::string kind;
    std::string label;
    std::optional<uint32_t> side;  ///< An index in Finding::sides.
    uint32_t threads = 0;          ///< A mask of the warp's lanes.
    std::optional<CodePlace> place;

    bool operator==(const Event&) const = default;
  };

  struct Edge {
    uint32_t from = 0;  ///< An index in `events`, as is the next.
    uint32_t to = 0;
    /// "barrier" (both wait for each other), "signal" (an arrival and its wait), "issue",
    /// "completion" or "missing".
    std::string kind;
    std::string label;

    bool operator==(const Edge&) const = default;
  };

  std::vector<Lane> lanes;
  std::vector<Event> events;  ///< Those of a lane are in its order.
  std::vector<Edge> edges;

  bool operator==(const Timeline&) const = default;
};

/// The waits of one cluster.
struct WaitGraph {
  /// Warps of one CTA at one instruction.
  struct Waiters {
    uint32_t wait = 0;  ///< An index in `waits`.
    CtaIndex cta{};
    std::vector<uint32_t> warps;
    CodePlace place;

    bool operator==(const Waiters&) const = default;
  };

  struct Wait {
    std::string object;              ///< As "on mbarrier 0x400, which has 1 of 2 arrivals".
    std::string cause;               ///< As HangCause's.
    std::vector<std::string> notes;  ///< Who arrived, and who exited.
    /// Indexes in `waiters` of those that have not signalled: with a way to the signal, and none.
    std::vector<uint32_t> awaited;
    std::vector<uint32_t> unable;

    bool operator==(const Wait&) const = default;
  };

  std::vector<Wait> waits;  ///< The finding's own is the first.
  std::vector<Waiters> waiters;
  uint64_t omitted_waiters = 0;

  bool operator==(const WaitGraph&) const = default;
};

/// What the warps of the running CTAs are doing.
struct WarpMap {
  /// A divergent warp may have several. One that has none has exited.
  struct State {
    uint32_t warp = 0;
    uint32_t threads = 0;
    std::string status;             ///< "blocked", "looping", "progressing" or "unknown".
    std::optional<uint32_t> place;  ///< An index in `places`.

    bool operator==(const State&) const = default;
  };

  /// CTAs whose warps are in the same states.
  struct Group {
    uint64_t count = 0;
    std::vector<CtaIndex> ctas;  ///< The first few.
    std::vector<State> states;

    bool operator==(const Group&) const = default;
  };

  uint32_t warps_per_cta = 0;
  uint64_t grid_ctas = 0;
  uint64_t running_ctas = 0;  ///< More than the groups hold, if some are left out.
  std::optional<uint64_t> finished_ctas;
  std::vector<CodePlace> places;
  std::vector<Group> groups;  ///< The finding's own is the first.

  bool operator==(const WarpMap&) const = default;
};

struct Evidence {
  std::vector<Listing> listings;  ///< For each side.
  std::optional<Timeline> timeline;
  std::optional<WaitGraph> wait_graph;
  std::optional<WarpMap> warp_map;

  bool operator==(const Evidence&) const = default;
};

}  // namespace warplens::analysis
