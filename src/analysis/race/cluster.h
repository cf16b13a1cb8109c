// The model's state for one cluster, which is one CTA unless the launch says otherwise. It lives
// from the cluster's first record to its last exit. rules.h has what changes it.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/hang/state.h"
#include "analysis/race/ledger.h"
#include "analysis/race/pattern_shadow.h"
#include "analysis/race/signals.h"
#include "analysis/race/warp.h"

namespace warplens::analysis::race {

struct GridBarrier {
  uint32_t parity = 0;  ///< Of the round that has not opened yet.
  Knowledge gathered;
  Knowledge opened;
};

/// What a launch's clusters share.
struct Grid {
  const trace::KernelInfo& kernel;
  const Program& program;
  const Geometry geometry;
  const bool checks_races;
  const bool checks_global;
  Ledger ledger;
  MemoryBudget budget;
  const std::shared_ptr<PatternCatalog> patterns;  ///< Null to check line by line.
  GlobalShadow shadow;
  /// Only events with a sequence number use these, and those run one at a time.
  std::unordered_map<uint64_t, SignalWord> words;
  GridBarrier barrier;
};

struct NamedBarrier {
  uint32_t expected_warps = 0;  ///< Zero for all that are alive.
  uint32_t arrived_warps = 0;
  Time round = 1;  ///< The one that has not opened yet.
  bool is_mixed = false;
  Knowledge gathered;
  Knowledge opened;

  // A bit for each warp.
  uint32_t arrivals = 0;
  uint32_t waiting = 0;
  uint32_t met = 0;      ///< The arrivals of the round before.
  uint32_t leaving = 0;  ///< Its waiters, until they are given `opened`.
  uint32_t silent = 0;   ///< Waiters of any round that have had no record since.
};

struct Mbarrier {
  Agent agent = 0;
  uint32_t offset = 0;
  bool is_valid = false;
  Participant init;
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t bytes = 0;
  Time first_phase = 1;  ///< Times go on through a new init.
  uint32_t first_parity = 0;
  Time phase = 1;  ///< The one that is not yet complete.
  Knowledge gathered;
  hang::MbarrierState::History history;
  std::map<Agent, Participant> users;  ///< Each warp's latest use.
  std::array<Knowledge, 2> completed;  ///< By parity.

  /// For the present phase and the one before.
  struct Arrivals {
    std::vector<Stamp> stamps;
    bool has_copies = false;
    Participant last;
  };
  Arrivals arrivals;
  Arrivals previous;

  uint32_t parity() const { return (phase - first_phase + first_parity) % 2; }
};

/// What the four warps knew at each of their latest commits and arrivals, by number.
struct Warpgroup {
  static constexpr uint32_t kWarps = 4;
  /// A wait leaves at most 7 groups pending, and the warps stay close together.
  static constexpr size_t kRemembered = 16;

  std::vector<Knowledge> at_commit;
  std::vector<Knowledge> at_arrival;
};

struct EarlyWait {
  const Step* step = nullptr;
  Lanes lanes = 0;
  std::vector<uint32_t> words;
};

/// Where a warp's lanes wait for each other.
struct Gathering {
  Lanes at_barrier = 0;
  uint32_t barrier = 0;
  uint32_t barrier_threads = 0;
  bool blocks = false;
  uint32_t barrier_opcode_id = 0;

  Lanes at_cluster_barrier = 0;
  bool is_counted_in_cluster = false;
  std::array<Lanes, 2> at_grid_barrier{};  ///< By the round's parity.

  /// WARPSYNC: the lanes that are named, and those that have come.
  std::vector<std::pair<Lanes, Lanes>> meetings;
  uint32_t meeting_opcode_id = 0;
  std::vector<EarlyWait> early_waits;
};

/// What a warp has done lately.
struct Activity {
  struct Retry {
    uint32_t opcode_id = 0;
    Lanes lanes = 0;
    hang::Wait wait;
    uint64_t last_ns = 0;
    bool has_repeated = false;
  };

  std::optional<uint32_t> last_opcode_id;
  uint64_t last_progress_ns = 0;
  Lanes reconverging = 0;
  std::vector<Retry> retries;  ///< Since then.
};

/// An access that must be over before the memory's owner exits or frees it.
struct Visit {
  Participant who;
  Stamp over_at;
};

struct Cta {
  Agent started = 0;  ///< Whoever knows its time 1 knows that the CTA runs.
  std::vector<Warp> warps;
  std::vector<Gathering> gatherings;
  std::vector<Activity> activities;
  uint32_t live_warps = 0;
  Knowledge exited;
  std::optional<Participant> last_exit;
  std::map<std::pair<Agent, uint32_t>, Visit> visits;  ///< The latest of each instruction.

  std::map<uint32_t, NamedBarrier> barriers;
  std::unordered_map<uint32_t, Mbarrier> mbarriers;
  std::array<Warpgroup, 8> warpgroups;
  Knowledge at_cluster_barrier;
  Knowledge past_cluster_barrier;

  PatternShadow whole_accesses;
  LocalShadow shared;
  LocalShadow tensor;
  /// By warp, instruction and unit of allocation.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Visit> tensor_uses;
  /// By unit, since the last allocation: what a use of it would be, but for the user.
  std::map<uint32_t, Violation> tensor_frees;
  std::map<uint32_t, uint32_t> last_waited_offset;  ///< By warp.
};

/// An agent's latest releases, to name the one that someone last saw.
class History {
 public:
  void add(Time time, uint32_t opcode_id) {
    entries_[count_++ % entries_.size()] = {time, opcode_id};
  }
  /// So frequent that it would push the others out.
  void add_warp_sync(Time time, uint32_t opcode_id) { warp_sync_ = {time, opcode_id}; }
  std::optional<uint32_t> find(Time time) const;

 private:
  std::array<std::pair<Time, uint32_t>, 15> entries_{};
  std::pair<Time, uint32_t> warp_sync_{};
  uint32_t count_ = 0;
};

inline uint64_t signal_key(const Place& place) {
  return place.memory == Memory::kGlobal ? place.address
                                         : ~(uint64_t{place.rank} << 24 | place.address);
}

class Cluster {
 public:
  Cluster(Grid& launch, ClusterId number);
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  Warp& warp_of(const Event& event) { return ctas[event.rank].warps[event.warp]; }
  /// The event as its lanes' own, at their present time.
  Actor actor_of(const Event& event);

  Agent add_agent();
  Agent agent_of(std::optional<Agent>& made) { return made ? *made : *(made = add_agent()); }
  History& history(Agent agent) { return histories_[agent]; }

  /// Adds to the trail of the event's warp.
  void mark(const Event& event, Mark what) {
    mark(warp_of(event), event.opcode_id(), event.lanes, what);
  }
  void mark(Warp& warp, uint32_t opcode_id, Lanes lanes, Mark what);

  /// Adds what the event's lanes know and did to `message`.
  void release(const Event& event, Lanes lanes, Knowledge& message);
  /// The same for another CTA, which gets only what a fence has released. Leaves all in `scratch`.
  void release_across_ctas(const Event& event, Lanes lanes, Knowledge& message);

  void report(const Violation& violation);
  /// False unless this cluster has reported it before.
  bool count_again(const Ledger::Key& key, uint64_t times);
  void note_unchecked(const Event& event, std::string_view why);

  Grid& grid;
  const ClusterId id;
  std::vector<Cta> ctas;
  uint32_t live_ctas = 0;
  Moment moment = 0;  ///< Of the next mark.

  Time cluster_barrier_round = 1;
  uint32_t cluster_barrier_missing = 0;  ///< Warps.
  Knowledge at_cluster_barrier;
  GridBarrier grid_barrier;
  std::unordered_map<uint64_t, SignalWord> words;
  std::set<uint64_t> observed;  ///< The words that it has read signals from, by signal_key().
  int64_t unbilled_bytes = 0;   ///< Of the budget, which all threads would contend for.

  // Reused, so that most events allocate nothing.
  Knowledge scratch;
  Footprint footprint;

 private:
  struct Tally {
    Ledger::Counter* total = nullptr;
    uint64_t count = 0;
  };

  std::vector<History> histories_;
  std::map<Ledger::Key, Tally> tallies_;
  std::set<uint32_t> unchecked_instructions_;
};

}  // namespace warplens::analysis::race
