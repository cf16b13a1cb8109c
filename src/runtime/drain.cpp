#include "runtime/drain.h"

#include <algorithm>

#include "runtime/threads.h"

namespace warplens::runtime {
namespace {

using namespace std::chrono_literals;
using State = trace::Outcome::State;

// Small batches compress badly and cost a system call each, so records gather for a moment. Large
// ones fall out of the cache and leave threads idle at the end of a launch.
constexpr uint32_t kWorthwhileBatchBytes = 128 << 10;
constexpr uint32_t kLargestBatchBytes = 256 << 10;
constexpr auto kLongestGathering = 10ms;

constexpr std::chrono::microseconds kShortestPause = 20us;
constexpr std::chrono::microseconds kLongestPause = 500us;

}  // namespace

Drain::Drain(uint8_t* rings, const RingLayout& layout, uint32_t threads)
    : ring_bytes_(layout.ring_bytes) {
  for (size_t i = 0; i < layout.rings; ++i) {
    rings_.emplace_back(rings + i * layout.stride(), layout.ring_bytes);
  }
  try {
    for (size_t i = 0; i < threads; ++i) {
      const size_t first_ring = i * layout.rings / threads;
      threads_.push_back(start_thread("warplens-drain", [this, first_ring] { work(first_ring); }));
    }
  } catch (const std::system_error&) {
    if (threads_.empty()) throw;  // Under a limit on threads, fewer will do.
  }
}

Drain::~Drain() {
  if (const std::lock_guard lock(mutex_); !closed_because_) closed_because_.emplace();
  stop_threads();
}

void Drain::stop_threads() {
  work_arrived_.notify_all();
  threads_.clear();
}

Status Drain::admit(const std::shared_ptr<Submission>& submission) {
  ensure(!submission->members.empty(), "a submission has members");
  const std::lock_guard lock(mutex_);
  if (closed_because_) return Error{*closed_because_};
  for (Submission::Member& member : submission->members) member.tag = tags_.add(member.trace);
  if (flights_.empty()) {
    records_ = 0;
    progress_.emplace("warplens", "records");
  }
  flights_.push_back({submission, submission->members.size()});
  ++count_in_flight_;
  if (!has_poller_) work_arrived_.notify_one();
  return {};
}

void Drain::withdraw(const std::shared_ptr<Submission>& submission) {
  const std::lock_guard lock(mutex_);
  const auto flight = std::ranges::find(flights_, submission, &Flight::submission);
  if (flight == flights_.end()) return;
  for (const Submission::Member& member : submission->members) tags_.remove(member.tag);
  end_flight(flight);
}

Status Drain::check_open() const {
  const std::lock_guard lock(mutex_);
  return closed_because_ ? Error{*closed_because_} : Status{};
}

Drain::Submissions Drain::in_flight() const {
  Submissions submissions;
  const std::lock_guard lock(mutex_);
  for (const Flight& flight : flights_) submissions.push_back(flight.submission);
  return submissions;
}

Drain::Submissions Drain::awaiting_write() const {
  Submissions submissions;
  const std::lock_guard lock(mutex_);
  for (const Flight& flight : flights_) {
    if (flight.submission->left_the_gpu()) submissions.push_back(flight.submission);
  }
  return submissions;
}

std::vector<Drain::Running> Drain::running() const {
  std::vector<Running> all;
  const std::lock_guard lock(mutex_);
  for (const Flight& flight : flights_) {
    if (!flight.submission->is_running()) continue;
    Running& one = all.emplace_back(Running{.stream = flight.submission->stream});
    for (const Submission::Member& member : flight.submission->members) {
      one.traces.push_back(member.trace);
    }
  }
  return all;
}

bool Drain::catch_up(Clock::duration patience) {
  const Clock::time_point deadline = Clock::now() + patience;
  const uint64_t request = ++catch_ups_;
  // A ring that is never empty has given up all that it held once a whole lap has been read.
  std::vector<uint32_t> laps;
  laps.reserve(rings_.size());
  for (const Ring& ring : rings_) laps.push_back(ring.settled + ring_bytes_ + kLargestBatchBytes);
  for (size_t i = 0; i < rings_.size() && count_in_flight() > 0;) {
    if (rings_[i].emptied_for >= request || has_reached(rings_[i].settled, laps[i])) {
      ++i;
    } else if (Clock::now() >= deadline) {
      return false;
    } else {
      std::this_thread::sleep_for(1ms);
    }
  }
  return true;
}

bool Drain::wait_until_finished(const Submissions& submissions, Clock::duration patience) {
  if (submissions.empty()) return true;
  work_arrived_.notify_one();  // Sooner than the poller would look.
  auto next = submissions.begin();
  std::unique_lock lock(mutex_);
  return flight_ended_.wait_for(lock, patience, [&] {
    next = std::find_if(next, submissions.end(), [&](const auto& submission) {
      return std::ranges::find(flights_, submission, &Flight::submission) != flights_.end();
    });
    return next == submissions.end();
  });
}

bool Drain::wait_until_fewer_than(size_t count, Clock::duration patience) {
  std::unique_lock lock(mutex_);
  return flight_ended_.wait_for(lock, patience, [&] { return flights_.size() < count; });
}

uint64_t Drain::activity() {
  const std::lock_guard lock(mutex_);
  if (threads_working_ > 0) ++activity_;
  return activity_;
}

void Drain::never_sleep() {
  const std::lock_guard lock(mutex_);
  never_sleep_ = true;
  work_arrived_.notify_one();
}

void Drain::work(size_t next_ring) {
  Sorter sorter(tags_);
  auto pause = kShortestPause;
  const auto is_needed = [this] { return !flights_.empty() || never_sleep_; };
  std::unique_lock lock(mutex_);
  while (!closed_because_) {
    const bool hurry = queue_drained_flights();
    bool worked = !finish_jobs_.empty();
    if (worked) {
      finish_next(lock);
    } else if (is_needed()) {
      lock.unlock();
      worked = drain_a_ring(next_ring, hurry, sorter);
      lock.lock();
    }
    if (worked) {
      ++activity_;
      if (progress_) progress_->update(records_);
      pause = kShortestPause;
    } else if (closed_because_) {
      break;
    } else if (is_needed() && !has_poller_) {
      has_poller_ = true;
      work_arrived_.wait_for(lock, pause);
      has_poller_ = false;
      pause = std::min(2 * pause, kLongestPause);
    } else {
      work_arrived_.wait(lock);
      pause = kShortestPause;
    }
  }
}

bool Drain::is_drained(const Submission& submission) const {
  for (size_t i = 0; i < rings_.size(); ++i) {
    if (!has_reached(rings_[i].settled, submission.rings_after[i].head)) return false;
  }
  return true;
}

/// Returns whether a launch that has left the GPU still has records in the rings.
bool Drain::queue_drained_flights() {
  bool someone_waits = false;
  for (auto flight = flights_.begin(); flight != flights_.end(); ++flight) {
    if (flight->drained || !flight->submission->left_the_gpu()) continue;
    flight->drained = is_drained(*flight->submission);
    someone_waits = someone_waits || !flight->drained;
    if (!flight->drained) continue;
    for (size_t i = 0; i < flight->unfinished; ++i) finish_jobs_.push_back({flight, i});
  }
  return someone_waits;
}

bool Drain::is_worth_taking(Ring& ring, uint32_t waiting, bool hurry) const {
  if (waiting == 0) return false;
  if (hurry || ring.has_leftovers) return true;
  if (waiting >= std::min(kWorthwhileBatchBytes, ring_bytes_ / 4)) return true;
  const Clock::time_point now = Clock::now();
  if (!ring.waiting_since) ring.waiting_since = now;
  return now - *ring.waiting_since >= kLongestGathering;
}

bool Drain::drain_a_ring(size_t& next_ring, bool hurry, Sorter& sorter) {
  for (size_t tried = 0; tried < rings_.size(); ++tried) {
    Ring& ring = rings_[next_ring++ % rings_.size()];
    std::unique_lock held(ring.mutex, std::try_to_lock);
    if (!held) continue;
    const uint64_t request = catch_ups_;
    const uint32_t enough = std::min(kLargestBatchBytes, ring_bytes_ / 2);
    const uint32_t waiting = ring.reader.scan(enough);
    if (waiting == 0) ring.emptied_for.store(request, std::memory_order_release);
    if (!is_worth_taking(ring, waiting, hurry)) continue;
    ring.waiting_since.reset();
    ++threads_working_;
    work_arrived_.notify_one();

    uint64_t records = 0;
    sorter.start();
    ring.has_leftovers =
        !ring.reader.take([&](const rewrite::RecordHeader& header, const uint32_t* payload) {
          ++records;
          if (sorter.add(header, payload) == Sorter::Verdict::kImplausible) {
            sorter.current_trace().note_loss("a record arrived damaged");
          }
          return !sorter.is_full();
        });
    sorter.reserve();
    ring.settled = ring.reader.consumed();
    if (waiting < enough && !ring.has_leftovers) ring.emptied_for = request;
    held.unlock();

    sorter.write();
    records_ += records;
    --threads_working_;
    return true;
  }
  return false;
}

void Drain::finish_next(std::unique_lock<std::mutex>& lock) {
  const FinishJob job = finish_jobs_.front();
  finish_jobs_.pop_front();
  const bool more_to_do = !finish_jobs_.empty() || (flights_.size() > 1 && !has_poller_);
  if (more_to_do) work_arrived_.notify_one();
  ++threads_working_;
  lock.unlock();
  finish(*job.flight->submission, job.member, "");
  lock.lock();
  --threads_working_;
  if (--job.flight->unfinished == 0) end_flight(job.flight);
}

void Drain::end_flight(std::list<Flight>::iterator flight) {
  flights_.erase(flight);
  if (flights_.empty()) progress_.reset();
  --count_in_flight_;
  flight_ended_.notify_all();
}

void Drain::finish(const Submission& submission, size_t index, const std::string& cut_short) {
  const Submission::Member& member = submission.members[index];
  tags_.remove(member.tag);
  if (submission.refused || !member.trace) return;
  trace::Outcome outcome;
  if (!cut_short.empty()) {
    outcome = {State::kIncomplete, cut_short};
  } else if (submission.controls_after[member.slot].started == 0 && !member.conditional) {
    outcome = {State::kIncomplete, "no probe ran: the driver did not launch the rewritten kernel"};
  }
  contain_exceptions([&] { member.trace->finish(outcome); });
}

void Drain::salvage_rings() {
  Sorter sorter(tags_);
  for (Ring& ring : rings_) {
    sorter.start();
    ring.reader.salvage([&](const rewrite::RecordHeader& header, const uint32_t* payload) {
      if (sorter.is_full()) {
        sorter.reserve();
        sorter.write();
      }
      return sorter.add(header, payload) == Sorter::Verdict::kAdded;
    });
    sorter.reserve();
    sorter.write();
  }
  stop_listening();
}

void Drain::stop_listening() {
  for (Ring& ring : rings_) ring.reader.stop_listening();
}

void Drain::close(const std::string& reason) {
  const std::lock_guard closing(close_mutex_);
  std::unique_lock lock(mutex_);
  if (closed_because_) return;
  closed_because_ = reason;
  lock.unlock();
  stop_threads();

  lock.lock();
  // Marks first: a launch that ends after its rings were read has left records behind.
  std::vector<std::pair<FinishJob, bool>> jobs;
  jobs.reserve(finish_jobs_.size());
  for (const FinishJob& job : finish_jobs_) jobs.emplace_back(job, true);
  for (auto flight = flights_.begin(); flight != flights_.end(); ++flight) {
    if (flight->drained) continue;
    const bool whole = flight->submission->left_the_gpu();
    for (size_t i = 0; i < flight->unfinished; ++i) jobs.emplace_back(FinishJob{flight, i}, whole);
  }
  if (!jobs.empty()) salvage_rings();
  progress_.reset();
  for (const auto& [job, whole] : jobs) {
    finish(*job.flight->submission, job.member, whole ? "" : reason);
  }
  finish_jobs_.clear();
  flights_.clear();
  count_in_flight_ = 0;
  flight_ended_.notify_all();
}

}  // namespace warplens::runtime
