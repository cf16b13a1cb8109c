// Runs each cluster's events in their order, and those with a sequence number in that order across
// clusters. An event waits in a queue only for a lower number, or for its atomic's result.
#pragma once

#include <map>
#include <mutex>

#include "analysis/race/cluster.h"

namespace warplens::analysis::race {

class Schedule {
 public:
  class Track;

  explicit Schedule(Grid& grid);
  ~Schedule();

  /// Adds one batch. Only one thread at a time may add to a cluster.
  class Feed {
   public:
    explicit Feed(Schedule& schedule) : schedule_(schedule) {}

    void turn_to(ClusterId cluster);
    void add(const Event& event) { schedule_.add(*current_, event); }

   private:
    Schedule& schedule_;
    std::unordered_map<ClusterId, std::shared_ptr<Track>> tracks_;
    const std::shared_ptr<Track>* current_ = nullptr;
    std::unique_lock<std::mutex> lock_;
  };

  /// Runs what has become ready. Call it after each batch: that slows the producers to its pace.
  void advance();
  Checker::Look look(uint64_t now_ns, uint64_t patience_ns);

  /// Runs what still can. Returns how many clusters ran to their end.
  uint64_t finish();

 private:
  struct Waiting;

  std::shared_ptr<Track> track_of(ClusterId cluster);
  /// With the track locked.
  void add(const std::shared_ptr<Track>& track, const Event& event);
  bool run_next_in_sequence(bool force);
  void run_ready(Track& track, bool force);
  void retire_if_over(Track& track);

  Grid& grid_;
  std::mutex tracks_mutex_;
  std::unordered_map<ClusterId, std::shared_ptr<Track>> tracks_;
  uint64_t finished_ = 0;
  uint64_t last_exit_ns_ = 0;

  std::mutex running_mutex_;   ///< Taken before a track's.
  std::mutex sequence_mutex_;  ///< Taken after a track's.
  std::map<uint32_t, std::pair<std::shared_ptr<Track>, Waiting*>> in_sequence_;
  uint32_t next_ = 0;
  std::atomic<bool> is_stuck_ = false;
};

}  // namespace warplens::analysis::race
