// A few actors access a few bytes. Most accesses that would race are drawn again, so that those
// which remain lean on whatever synchronisation came before them.
#include <algorithm>
#include <bit>
#include <random>

#include "analysis/race/testing/reference.h"

namespace warplens::analysis::race::testing {
namespace {

/// The data lie across the end of a line.
constexpr uint32_t kData = 96;
constexpr uint32_t kDataBytes = 64;
constexpr uint32_t kFlag = 0x400;
constexpr uint32_t kCounter = 0x408;
constexpr std::array<uint32_t, 2> kMbarriers{0x800, 0x808};

class Generator {
 public:
  explicit Generator(uint32_t seed)
      : random_(seed), made_{.shape = random_shape()}, reference_(shape(), Reading::kStrict) {
    made_.has_fences = !one_in(6);
    recklessness_ = one_in(2) ? 0 : 1 + below(12);
    global_share_ = below(5);
    for (uint32_t warp = 0; warp < shape().ctas * shape().warps(); ++warp) {
      const uint32_t count = shape().threads - warp % shape().warps() * trace::kLanes;
      live_.push_back(count >= trace::kLanes ? kWholeWarp : (1U << count) - 1);
    }
    for (uint32_t i = 2 + below(4); i > 0; --i) cast_.push_back(stranger());
  }

  Execution generate() {
    for (uint32_t cta = 0; cta < shape().ctas; ++cta) {
      for (const uint32_t id : kMbarriers) {
        const uint32_t count = 1 + below(3);
        mbarriers_[{cta, id}] = {count, count};
        emit({.kind = Do::kInitMbarrier, .who = {cta, 0, 1}, .id = id, .count = count});
      }
    }
    meet_everyone();
    for (uint32_t steps = 10 + below(50); steps > 0; --steps) step();
    meet_everyone();
    for (uint32_t cta = 0; cta < shape().ctas; ++cta) {
      for (const Who& warp : warps_of(cta)) emit({.kind = Do::kExit, .who = warp});
    }
    return made_;
  }

 private:
  struct Mbarrier {
    uint32_t expected = 0;
    uint32_t pending = 0;
    uint32_t phase = 0;
  };

  uint32_t below(size_t limit) { return random_() % limit; }
  bool one_in(uint32_t count) { return below(count) == 0; }
  const Shape& shape() const { return made_.shape; }
  uint32_t& live(const Who& who) { return live_[who.cta * shape().warps() + who.warp]; }
  Who whole(const Who& who) { return {who.cta, who.warp, live(who)}; }
  static Who first_of(const Who& who) { return {who.cta, who.warp, who.lanes & -who.lanes}; }

  Shape random_shape() {
    constexpr std::array<uint32_t, 6> kThreads{3, 32, 34, 34, 64, 67};
    const uint32_t ranks = one_in(2) ? 1 : 2 + below(2);
    return {ranks * (1 + below(ranks == 1 ? 3 : 2)), ranks, kThreads[below(kThreads.size())]};
  }

  uint32_t some_of(uint32_t lanes) {
    const std::array<uint32_t, 6> masks{1U << below(3), 1U << below(3),   below(8),
                                        kWholeWarp,     below(1UL << 32), 1U << 31};
    const uint32_t chosen = lanes & masks[below(masks.size())];
    return chosen != 0 ? chosen : lanes & -lanes;
  }

  Who stranger() {
    Who who{below(shape().ctas), below(shape().warps())};
    if (live(who) == 0) who.warp = 0;
    who.lanes = some_of(live(who));
    return who;
  }

  Who actor() {
    Who who = cast_[below(cast_.size())];
    who.lanes &= live(who);
    if (who.lanes == 0 || one_in(12)) return stranger();
    if (one_in(4)) who.lanes = one_in(2) ? first_of(who).lanes : some_of(live(who));
    return who;
  }

  Who actor_in(uint32_t cta) {
    for (;;) {
      if (const Who who = actor(); who.cta == cta) return who;
    }
  }

  uint32_t peer_of(uint32_t cta) {
    return cta - cta % shape().ctas_in_cluster + below(shape().ctas_in_cluster);
  }

  std::vector<Who> warps_of(uint32_t cta) {
    std::vector<Who> warps;
    for (uint32_t warp = 0; warp < shape().warps(); ++warp) {
      if (live({cta, warp}) != 0)
        warps.insert(warps.begin() + below(warps.size() + 1), whole({cta, warp}));
    }
    return warps;
  }

  void emit(const Op& op) {
    reference_.run(op);
    made_.ops.push_back(op);
  }

  bool accepts(const Op& op) {
    return reference_.races_of(op).empty() || below(100) < recklessness_;
  }

  Row addresses(uint32_t bytes) {
    const uint32_t slots = kDataBytes / bytes, first = below(slots);
    const uint32_t step = below(3), period = 1 + below(4);
    Row at{};
    for (uint32_t lane = 0; lane < trace::kLanes; ++lane)
      at[lane] = kData + (first + lane % period * step) % slots * bytes;
    return at;
  }

  Op draw_access(const Who& who) {
    constexpr std::array kKinds{Do::kLoad,  Do::kLoad,   Do::kLoad, Do::kStore,
                                Do::kStore, Do::kReduce, Do::kCopy};
    Op op{.kind = kKinds[below(kKinds.size())], .who = who, .owner = who.cta};
    op.bytes = op.kind == Do::kReduce ? 4 << below(2)
               : op.kind == Do::kCopy ? 4 << below(3)
                                      : 1 << below(5);
    if (op.kind != Do::kCopy) {
      op.is_global = below(4) < global_share_;
      op.is_generic = one_in(3);
      if (op.is_generic) op.owner = peer_of(who.cta);
      if (op.kind == Do::kReduce) op.strength = Strength::kGpu;
      // A narrower strong load would be a flag's.
      const bool may_be_strong = op.kind != Do::kLoad || op.bytes == 16;
      if (op.is_global && !op.is_generic && may_be_strong && one_in(3))
        op.strength = one_in(2) ? Strength::kCta : Strength::kGpu;
    }
    op.address = addresses(op.bytes);
    op.global = one_in(2) ? op.address : addresses(op.bytes);
    // No byte equals one of another store's.
    op.value = row((stores_ % 128) * 0x01010101);
    if (op.kind == Do::kStore && one_in(8)) op.value[1] |= 0x80808080;
    return op;
  }

  void access(const Who& who) {
    for (int tries = 0; tries < 6; ++tries) {
      const Op op = draw_access(who);
      if (!accepts(op)) continue;
      if (op.kind == Do::kStore) ++stores_;
      return emit(op);
    }
  }

  void maybe_access(const Who& who) {
    if (one_in(2)) access(who);
  }

  void release(const Who& who) {
    if (!made_.has_fences || one_in(6)) return;
    emit({.kind = Do::kFence, .who = who, .strength = one_in(5) ? Strength::kCta : Strength::kGpu});
  }

  void acquire(const Who& who) {
    if (!made_.has_fences || one_in(6)) return;
    emit({.kind = one_in(5) ? Do::kConvergedSync : Do::kAcquire, .who = who});
  }

  void cta_barrier(uint32_t cta) {
    std::vector<Who> warps = warps_of(cta);
    const bool is_named = one_in(2);
    if (is_named) warps.resize(1 + below(warps.size()));
    const uint32_t id = is_named ? 1 + below(2) : 0;
    const auto count = static_cast<uint32_t>(is_named ? warps.size() * trace::kLanes : 0);
    for (const Who& warp : warps) {
      const bool waits = !is_named || one_in(2) || &warp == &warps.back();
      if (one_in(4)) access({cta, warp.warp, some_of(warp.lanes)});
      emit({.kind = waits ? Do::kBarrier : Do::kBarrierArrive,
            .who = warp,
            .id = id,
            .count = count,
            .early = one_in(4) ? some_of(warp.lanes) : 0});
      if (!waits) maybe_access({cta, warp.warp, some_of(warp.lanes)});
    }
    emit({.kind = Do::kBarrierOpens, .who = {cta}, .id = id, .count = count});
  }

  void cluster_barrier(uint32_t member, bool is_quiet) {
    std::vector<Who> warps;
    const uint32_t first = member - member % shape().ctas_in_cluster;
    for (uint32_t cta = first; cta < first + shape().ctas_in_cluster; ++cta) {
      for (const Who& warp : warps_of(cta))
        warps.insert(warps.begin() + below(warps.size() + 1), warp);
    }
    for (const Who& warp : warps) {
      if (!is_quiet) release(warp);
      emit({.kind = Do::kClusterArrive, .who = warp});
      if (!is_quiet && one_in(4)) access({warp.cta, warp.warp, some_of(warp.lanes)});
    }
    for (const Who& warp : warps) {
      emit({.kind = Do::kClusterWait, .who = warp});
      if (!is_quiet) acquire(warp);
    }
  }

  void meet_everyone() {
    for (uint32_t cta = 0; cta < shape().ctas; cta += shape().ctas_in_cluster)
      cluster_barrier(cta, true);
  }

  void wait_for_phase(const Who& who, uint32_t id) {
    const uint32_t phase = mbarriers_[{who.cta, id}].phase;
    emit({.kind = Do::kWaitPhase, .who = who, .owner = who.cta, .id = id, .count = ~phase & 1});
  }

  void arrive(Who who, uint32_t owner, uint32_t id) {
    Mbarrier& barrier = mbarriers_[{owner, id}];
    while (std::popcount(who.lanes) > static_cast<int>(barrier.pending)) who.lanes &= who.lanes - 1;
    barrier.pending -= std::popcount(who.lanes);
    // Someone must know that the previous phase is over.
    if (barrier.pending == 0 && barrier.phase > 0) {
      if (who.cta != owner) {
        barrier.pending = std::popcount(who.lanes);
        return arrive(actor_in(owner), owner, id);
      }
      wait_for_phase(who, id);
    }
    if (who.cta != owner) release(who);
    const bool after_copies = who.cta == owner && one_in(3);
    emit({.kind = after_copies ? Do::kArriveAfterCopies : Do::kArrive,
          .who = who,
          .owner = owner,
          .id = id});
    if (barrier.pending > 0) return;
    barrier = {barrier.expected, barrier.expected, barrier.phase + 1};
    emit({.kind = Do::kPhaseCompletes, .owner = owner, .id = id});
  }

  void hand_over_by_mbarrier(const Who& from, uint32_t owner, uint32_t id) {
    const uint32_t phase = mbarriers_[{owner, id}].phase;
    arrive(from, owner, id);
    while (mbarriers_[{owner, id}].phase == phase && !one_in(6))
      arrive(actor_in(peer_of(owner)), owner, id);
    const Who to = actor_in(owner);
    wait_for_phase(to, id);
    if (shape().ctas_in_cluster > 1) acquire(to);
    access(to);
  }

  void bulk_copy(Who who) {
    who.lanes = 1;
    for (const bool is_global : {false, true}) {
      if (!one_in(3))
        emit({.kind = Do::kProxyFence, .who = one_in(2) ? actor() : who, .is_global = is_global});
    }
    Op op{.kind = one_in(2) ? Do::kBulkLoad : Do::kBulkStore, .who = who, .owner = who.cta};
    if (op.kind == Do::kBulkLoad && one_in(3)) op.owner = peer_of(who.cta);
    op.bytes = 16 << below(2);
    op.address = row(kData + 16 * below(3));
    op.global = row(kData + 16 * below(5));
    op.id = kMbarriers[below(2)];
    if (!accepts(op)) return;
    if (op.kind == Do::kBulkStore) {
      emit(op);
      if (!one_in(3)) finish_groups(who);
      return;
    }
    emit({.kind = Do::kExpectBytes, .who = {op.owner, 0, 1}, .bytes = op.bytes, .id = op.id});
    emit(op);
    if (!one_in(3)) hand_over_by_mbarrier(actor_in(op.owner), op.owner, op.id);
  }

  /// The whole warp does it, since the hardware counts groups for the warp.
  void finish_groups(const Who& who) {
    for (const Do kind : {Do::kCommitCopies, Do::kCommitBulk}) {
      if (!one_in(4)) emit({.kind = kind, .who = whole(who)});
    }
    if (one_in(4)) return;
    emit({.kind = Do::kWaitGroups, .who = whole(who), .count = one_in(2) ? 0 : below(3)});
    if (one_in(2)) acquire(who);
    access(who);
  }

  void hand_over_by_flag(const Who& from) {
    const bool is_global = !one_in(4), is_counter = !is_global || one_in(2);
    const Op word{.is_global = is_global,
                  .strength = Strength::kGpu,
                  .owner = from.cta,
                  .address = row(is_counter ? kCounter : kFlag)};
    uint32_t& value = is_global ? global_words_[is_counter ? 1 : 0] : shared_counters_[from.cta];
    const auto use = [&](Do kind, const Who& who, uint32_t seen) {
      Op op = word;
      op.kind = kind;
      op.who = who;
      op.value = row(seen);
      emit(op);
    };
    const auto anyone = [&] { return is_global ? actor() : actor_in(from.cta); };

    release(from);
    if (one_in(5)) cta_barrier(from.cta);
    const Who sender = first_of(one_in(5) ? actor_in(from.cta) : from);
    const uint32_t old = value;
    if (is_counter) {
      use(one_in(3) ? Do::kCountBlindly : Do::kCount, sender, value++);
    } else {
      use(Do::kWriteFlag, sender, value += 100);
    }
    // The write has its record, but has not yet landed.
    if (const Who other = anyone();
        !is_counter && one_in(3) && (other.cta != sender.cta || other.warp != sender.warp))
      use(Do::kReadFlag, other, old);
    while (one_in(3)) use(Do::kCount, first_of(anyone()), value++);
    const Who to = anyone();
    is_global && !one_in(3) ? use(Do::kReadFlag, to, value)
                            : use(Do::kCount, first_of(to), value++);
    acquire(to);
    if (one_in(5)) cta_barrier(to.cta);
    access(to);
  }

  /// Lane 0 is the last of its warp to go, and warp 0 the last of its CTA.
  void exit_early(Who who) {
    who.lanes = who.warp > 0 && one_in(2) ? live(who) : who.lanes & ~1U;
    if (who.lanes == 0) return;
    emit({.kind = Do::kExit, .who = who});
    live(who) &= ~who.lanes;
  }

  void step() {
    const Who who = actor();
    access(who);
    switch (below(14)) {
      case 0: return emit({.kind = Do::kConvergedSync, .who = one_in(2) ? whole(who) : who});
      case 1: {
        const uint32_t lanes = who.lanes | some_of(live(who));
        return emit(
            {.kind = Do::kSyncWarp, .who = {who.cta, who.warp, lanes}, .early = some_of(lanes)});
      }
      case 2: return cta_barrier(who.cta);
      case 3: return one_in(2) ? cluster_barrier(who.cta, false) : cta_barrier(who.cta);
      case 4:
      case 5: return hand_over_by_mbarrier(who, peer_of(who.cta), kMbarriers[below(2)]);
      case 6:
      case 7: return bulk_copy(who);
      case 8: return finish_groups(who);
      case 9: return one_in(3) ? exit_early(who) : wait_for_phase(who, kMbarriers[below(2)]);
      case 10: return access(actor());
      default: return made_.has_fences ? hand_over_by_flag(who) : access(actor());
    }
  }

  std::mt19937 random_;
  Execution made_;
  Reference reference_;
  uint32_t recklessness_ = 0;  ///< The percentage of racy accesses that are kept.
  uint32_t global_share_ = 0;
  uint32_t stores_ = 0;
  std::vector<uint32_t> live_;
  std::vector<Who> cast_;
  std::map<std::pair<uint32_t, uint32_t>, Mbarrier> mbarriers_;
  std::array<uint32_t, 2> global_words_{};
  std::map<uint32_t, uint32_t> shared_counters_;
};

}  // namespace

Execution random_execution(uint32_t seed) { return Generator(seed).generate(); }

}  // namespace warplens::analysis::race::testing
