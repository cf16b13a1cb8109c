#include "analysis/race/schedule.h"

#include <algorithm>
#include <list>
#include <utility>

#include "analysis/race/rules.h"
#include "trace/race_values.h"

namespace warplens::analysis::race {
namespace {

/// Only a record that was lost holds this many up.
constexpr size_t kMostWaitingEvents = 1 << 20;

constexpr const char* kLostRecord = "a record that orders its clusters did not arrive";

bool begins_exchange(const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  return ordering.role == sass::Role::kAtomic && ordering.reads_signal() && !event.is_after() &&
         event.step->site.mode == trace::Mode::kRace;
}

}  // namespace

struct Schedule::Waiting {
  explicit Waiting(const Event& given)
      : words(given.words, given.words + given.step->site.payload_words()),
        event(given),
        lacks_outcome(begins_exchange(given)) {
    event.words = words.data();
  }

  std::vector<uint32_t> words;
  Event event;
  bool lacks_outcome;
  bool has_run = false;
};

class Schedule::Track {
 public:
  Track(Grid& grid, ClusterId id) : cluster(grid, id) {}

  void enqueue(const Event& event) {
    Waiting& added = queue.emplace_back(event);
    if (added.lacks_outcome) open_exchanges.push_back(&added);
    if (!event.step->has_results) return;
    const auto begun = std::ranges::find_if(open_exchanges, [&](const Waiting* open) {
      const Event& before = open->event;
      return before.rank == event.rank && before.warp == event.warp &&
             before.opcode_id() == event.opcode_id() && (before.lanes & event.lanes) != 0;
    });
    if (begun == open_exchanges.end()) return;
    (*begun)->event.outcome = &added.event;
    (*begun)->lacks_outcome = false;
    open_exchanges.erase(begun);
  }

  void run(Waiting& waiting) {
    if (waiting.lacks_outcome) std::erase(open_exchanges, &waiting);
    apply(cluster, waiting.event);
    waiting.has_run = true;
  }

  std::mutex mutex;
  Cluster cluster;
  std::list<Waiting> queue;
  std::vector<Waiting*> open_exchanges;
  bool is_retired = false;
};

Schedule::Schedule(Grid& grid) : grid_(grid) {}
Schedule::~Schedule() = default;

std::shared_ptr<Schedule::Track> Schedule::track_of(ClusterId cluster) {
  std::unique_lock lock(tracks_mutex_);
  if (const auto found = tracks_.find(cluster); found != tracks_.end()) return found->second;
  lock.unlock();
  auto track = std::make_shared<Track>(grid_, cluster);
  lock.lock();
  return tracks_[cluster] = std::move(track);
}

void Schedule::Feed::turn_to(ClusterId cluster) {
  if (current_ != nullptr && (*current_)->cluster.id == cluster) return;
  lock_ = {};
  std::shared_ptr<Track>& track = tracks_[cluster];
  if (!track) track = schedule_.track_of(cluster);
  current_ = &track;
  lock_ = std::unique_lock(track->mutex);
}

void Schedule::add(const std::shared_ptr<Track>& track, const Event& event) {
  if (track->queue.empty() && !event.step->has_sequence && !begins_exchange(event)) {
    apply(track->cluster, event);
    return retire_if_over(*track);
  }
  track->enqueue(event);
  if (event.step->has_sequence) {
    const std::lock_guard sequence_lock(sequence_mutex_);
    if (!in_sequence_.try_emplace(event.uniform(trace::kSequenceValue), track, &track->queue.back())
             .second) {
      track->cluster.note_unchecked(event, "has a sequence number that stands twice");
      track->queue.back().has_run = true;
      std::erase(track->open_exchanges, &track->queue.back());
    }
  }
  const bool is_stuck = track->queue.size() > kMostWaitingEvents;
  if (is_stuck) is_stuck_ = true;
  run_ready(*track, is_stuck);
}

/// `force` gives up on results that have not come.
void Schedule::run_ready(Track& track, bool force) {
  for (; !track.queue.empty(); track.queue.pop_front()) {
    Waiting& first = track.queue.front();
    if (first.has_run) continue;
    if (first.event.step->has_sequence || (first.lacks_outcome && !force)) break;
    track.run(first);
  }
  retire_if_over(track);
}

void Schedule::retire_if_over(Track& track) {
  if (track.cluster.live_ctas > 0 || !track.queue.empty() || std::exchange(track.is_retired, true))
    return;
  const std::lock_guard lock(tracks_mutex_);
  tracks_.erase(track.cluster.id);
  ++finished_;
  for (const Activity& activity : track.cluster.ctas.front().activities)
    last_exit_ns_ = std::max(last_exit_ns_, activity.last_progress_ns);
}

/// The next number may lie behind a higher one in its queue. It can go first all the same: it was
/// taken before that record's place in the ring, and so was everything that led to it.
bool Schedule::run_next_in_sequence(bool force) {
  std::unique_lock sequence_lock(sequence_mutex_);
  auto next = in_sequence_.find(next_);
  if (next == in_sequence_.end() && force) next = in_sequence_.begin();
  if (next == in_sequence_.end()) return false;
  const uint32_t number = next->first;
  const auto [track, waiting] = next->second;
  sequence_lock.unlock();

  const std::lock_guard lock(track->mutex);
  run_ready(*track, force);
  const Waiting& first = track->queue.front();
  if (!force && (waiting->lacks_outcome || !first.event.step->has_sequence)) return false;
  track->run(*waiting);
  run_ready(*track, force);
  sequence_lock.lock();
  in_sequence_.erase(number);
  next_ = number + 1;
  return true;
}

void Schedule::advance() {
  const std::lock_guard lock(running_mutex_);
  const bool force = is_stuck_.exchange(false);
  if (force) {
    grid_.ledger.doubt();
    grid_.ledger.note_unchecked(kLostRecord);
  }
  while (run_next_in_sequence(force)) {
  }
}

Checker::Look Schedule::look(uint64_t now_ns, uint64_t patience_ns) {
  std::unique_lock listing(tracks_mutex_);
  const std::map<ClusterId, std::shared_ptr<Track>> tracks(tracks_.begin(), tracks_.end());
  Checker::Look look{.snapshot = {.finished_ctas = finished_ * grid_.geometry.ranks()},
                     .last_progress_ns = last_exit_ns_};
  listing.unlock();
  for (const auto& [id, track] : tracks) {
    const std::lock_guard lock(track->mutex);
    const bool is_behind =
        !track->queue.empty() && track->queue.front().event.timestamp + patience_ns < now_ns;
    look_at(track->cluster, now_ns, patience_ns, is_behind, look);
  }
  return look;
}

/// What still waits lies behind a missing record, without which it would seem unordered.
uint64_t Schedule::finish() {
  advance();
  if (!in_sequence_.empty()) grid_.ledger.note_unchecked(kLostRecord);
  in_sequence_.clear();
  tracks_.clear();
  return finished_;
}

}  // namespace warplens::analysis::race
