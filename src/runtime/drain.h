// The threads that empty one context's rings into traces. They never call the driver, so they go
// on while a thread of the program is blocked inside it, which is what lets that call return.
//
// A submission is finished once the GPU has set its mark and every ring has been read as far as it
// was written at that moment. With nothing in flight all threads sleep. Otherwise one polls, and
// each thread that finds work wakes one more.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/ring.h"
#include "runtime/sorter.h"
#include "runtime/submission.h"
#include "support/progress.h"

namespace warplens::runtime {

class Drain {
 public:
  using Clock = std::chrono::steady_clock;
  using Submissions = std::vector<std::shared_ptr<Submission>>;

  Drain(uint8_t* rings, const RingLayout& layout, uint32_t threads);
  ~Drain();

  /// Gives each member its tag. Fails once the drain is closed.
  Status admit(const std::shared_ptr<Submission>& submission);

  /// Takes back a submission of which nothing reached the GPU.
  void withdraw(const std::shared_ptr<Submission>& submission);

  Status check_open() const;

  size_t count_in_flight() const { return count_in_flight_.load(std::memory_order_acquire); }
  Submissions in_flight() const;

  /// Those in flight that the GPU has finished with.
  Submissions awaiting_write() const;

  /// A submission's traces, which unlike the submission may outlive its context.
  struct Running {
    std::vector<std::shared_ptr<LaunchTrace>> traces;
    CUstream stream = nullptr;
  };
  std::vector<Running> running() const;

  /// Waits until all that the GPU has published by now has been read. False if it took too long.
  bool catch_up(Clock::duration patience);

  /// Both return false if they ran out of patience.
  bool wait_until_finished(const Submissions& submissions, Clock::duration patience);
  bool wait_until_fewer_than(size_t count, Clock::duration patience);

  /// Changes whenever work is done or under way.
  uint64_t activity();

  /// Keeps emptying the rings with nothing in flight, for kernels whose end we will not see.
  void never_sleep();

  /// Stops the threads and saves what the rings hold. Launches that the GPU has not finished end
  /// as incomplete, for this reason.
  void close(const std::string& reason);

  /// After close(): lets kernels run on without anyone to empty the rings.
  void stop_listening();

 private:
  struct Ring {
    Ring(uint8_t* memory, uint32_t bytes) : reader(memory, bytes), settled(reader.consumed()) {}

    alignas(64) std::mutex mutex;
    RingReader reader;
    std::optional<Clock::time_point> waiting_since;
    bool has_leftovers = false;
    std::atomic<uint32_t> settled;          ///< Records before it have their place in a trace.
    std::atomic<uint64_t> emptied_for = 0;  ///< The latest catch_up() since which it was empty.
  };

  struct Flight {
    std::shared_ptr<Submission> submission;
    size_t unfinished = 0;
    bool drained = false;
  };

  struct FinishJob {
    std::list<Flight>::iterator flight;
    size_t member = 0;
  };

  void work(size_t next_ring);
  bool queue_drained_flights();
  bool is_drained(const Submission& submission) const;
  bool drain_a_ring(size_t& next_ring, bool hurry, Sorter& sorter);
  bool is_worth_taking(Ring& ring, uint32_t waiting, bool hurry) const;
  void finish_next(std::unique_lock<std::mutex>& lock);
  void finish(const Submission& submission, size_t index, const std::string& cut_short);
  void end_flight(std::list<Flight>::iterator flight);
  void salvage_rings();
  void stop_threads();

  const uint32_t ring_bytes_;
  std::deque<Ring> rings_;
  TagTable tags_;
  std::atomic<size_t> count_in_flight_ = 0;
  std::atomic<uint64_t> records_ = 0;
  std::atomic<uint64_t> catch_ups_ = 0;
  std::atomic<uint32_t> threads_working_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable flight_ended_;
  std::list<Flight> flights_;
  std::deque<FinishJob> finish_jobs_;
  std::optional<Progress> progress_;
  uint64_t activity_ = 0;
  bool has_poller_ = false;
  bool never_sleep_ = false;
  std::optional<std::string> closed_because_;

  std::mutex close_mutex_;
  std::vector<std::jthread> threads_;
};

}  // namespace warplens::runtime
