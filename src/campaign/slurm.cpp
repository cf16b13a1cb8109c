// A task's report counts only once the task has left the queue, and not if Slurm says that it ended
// the task. Every attempt is a task of its own with files of its own, so none can pass for another.
#include "campaign/slurm.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <thread>

#include "campaign/slurm_client.h"
#include "campaign/slurm_task.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr unsigned kMaxAttempts = 3;
constexpr const char* kPatienceVariable = "WARPLENS_SLURM_PATIENCE";
constexpr uint64_t kDefaultPatienceS = 300, kMostPatienceS = 1'000'000;
constexpr size_t kLargestArray = 1000;           ///< Under Slurm's default MaxArraySize.
constexpr size_t kLargestScriptBytes = 2 << 20;  ///< Half of its default max_script_size.
constexpr size_t kLongestQuote = 500;
constexpr uint64_t kLargestFileBytes = 8 << 20;
constexpr Clock::duration kShortestPause = 500ms, kLongestPause = 10s;
constexpr Clock::duration kNotableWait = 10s;

/// What lasts from one batch of trials to the next.
struct Cluster {
  SlurmOptions options;
  SlurmClient client;
  fs::path warplens, directory;
  Clock::duration patience{};  ///< With a controller that does not answer, and with a late file.
  size_t largest_array = kLargestArray;
  std::set<std::string> said;
};

struct Attempt {
  size_t trial = 0;
  unsigned number = 1;
};

struct Task {
  Attempt attempt;
  fs::path script;
  uint64_t job = 0;
  size_t index = 0;
  QueueEntry seen{.state = "PENDING"};  ///< The last that squeue said.
  bool was_suspended = false;
  std::optional<Clock::time_point> left_queue;

  std::string id() const { return std::to_string(job) + "_" + std::to_string(index); }
};

struct Verdict {
  TrialResult result;
  bool is_worth_retrying = false;
};

fs::path report_path(const fs::path& script, size_t index) {
  return script.parent_path() / (std::to_string(index) + ".result");
}

/// Opening its folder makes an NFS client give up the belief that a file does not exist.
void refresh(const fs::path& file) {
  std::error_code ignored;
  const fs::directory_iterator opened(file.parent_path(), ignored);
}

/// The files that a trial was told to write, before the campaign looks for them.
void refresh(const Trial& trial) {
  refresh(trial.log);
  for (const auto& [name, value] : trial.environment) {
    if (value && value->starts_with('/')) refresh(fs::path(*value));
  }
}

/// Empty if it is not there yet.
std::string read_shared(const fs::path& path) {
  refresh(path);
  const auto bytes = read_file(path, kLargestFileBytes);
  return bytes.ok() ? std::string(text_of(*bytes)) : std::string();
}

/// The longer nothing has happened, the less often the controller is asked.
void pause(Clock::time_point last_news) {
  const auto now = Clock::now();
  const auto end = now + std::clamp((now - last_news) / 4, kShortestPause, kLongestPause);
  while (interruption() == 0 && Clock::now() < end) std::this_thread::sleep_for(50ms);
}

const QueueEntry* entry_of(const Task& task, const std::vector<QueueEntry>& entries) {
  const QueueEntry* found = nullptr;
  for (const QueueEntry& entry : entries) {
    if (entry.job != task.job) continue;
    if (entry.index == task.index) return &entry;
    if (!entry.index) found = &entry;
  }
  return found;
}

Verdict lost(const Task& task, const std::string& how, bool is_worth_retrying = true) {
  return {{.place = task.seen.node, .problem = "Slurm task " + task.id() + " " + how},
          is_worth_retrying};
}

/// Of a task that Slurm ended, or that failed before it could report.
Verdict explain_failure(const Task& task) {
  const std::string& state = task.seen.state;
  const std::string output = read_shared(SlurmClient::output_of(task.script, task.index));
  if (state == "TIMEOUT") {
    return lost(task, "reached Slurm's time limit; raise it with --sbatch-option=--time=N", false);
  }
  if (state == "DEADLINE") return lost(task, "could not end before its --deadline", false);
  if (state == "OUT_OF_MEMORY" || output.find("Exceeded job memory limit") != output.npos) {
    return lost(task, "ran out of memory; ask for more with --sbatch-option=--mem=SIZE", false);
  }
  if (state == "CANCELLED") return lost(task, "was cancelled");
  if (state == "PREEMPTED") return lost(task, "was pre-empted");
  if (state != "FAILED") return lost(task, "lost its node (" + state + ")");
  const auto lines = split_list(output, '\n');
  if (!lines.empty()) {
    std::string_view last = lines.back().substr(0, kLongestQuote);
    if (constexpr std::string_view kOurs = "Error: "; last.starts_with(kOurs)) {
      last.remove_prefix(kOurs.size());
    }
    return lost(task, "failed: " + std::string(last));
  }
  return lost(task, "failed (" + task.seen.reason + "); check that the nodes can write to " +
                        task.script.parent_path().native());
}

/// One call of Runner::run.
class Batch {
 public:
  Batch(Cluster& cluster, fs::path folder, std::span<const Trial> trials, const Runner::Sink& sink)
      : cluster_(cluster), folder_(std::move(folder)), trials_(trials), sink_(sink) {
    for (size_t trial = 0; trial < trials.size(); ++trial) waiting_.push_back({trial});
  }
  Batch(const Batch&) = delete;
  ~Batch() {
    if (std::uncaught_exceptions() > 0) static_cast<void>(withdraw());
  }

  Status run() {
    const Status followed = follow();
    const Status withdrawn = withdraw();
    if (!withdrawn.ok()) {
      if (followed.ok()) return withdrawn.error();
      return Error{followed.error().what + "; " + withdrawn.error().what, withdrawn.error().hint};
    }
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
    if (!followed.ok()) return followed.error();
    return {};
  }

 private:
  bool goes_on() const { return !is_stopped_ && interruption() == 0; }

  Status follow() {
    auto last_answer = Clock::now();
    while (goes_on() && !(waiting_.empty() && tasks_.empty())) {
      WL_TRY(fill_queue());
      pause(last_news_);
      if (!goes_on()) break;
      if (const Status asked = poll(); asked.ok()) {
        last_answer = Clock::now();
      } else if (goes_on() && Clock::now() - last_answer > cluster_.patience) {
        return unanswered(asked.error().what);
      }
      collect();
    }
    return {};
  }

  Error unanswered(const std::string& message) const {
    return {"Slurm does not answer: " + message,
            std::string("try again later, or raise ") + kPatienceVariable};
  }

  void say_once(const Listener::Say& say, const std::string& line) {
    if (cluster_.said.insert(line).second) say(line);
  }

  /// Waits until half of the places are free, so that arrays stay large.
  Status fill_queue() {
    const size_t width = cluster_.options.width;
    if (tasks_.size() >= full_at_) return {};
    full_at_ = SIZE_MAX;
    if (width - tasks_.size() < std::min(waiting_.size(), (width + 1) / 2)) return {};
    while (goes_on() && !waiting_.empty() && tasks_.size() < std::min(width, full_at_)) {
      WL_TRY(submit(std::min({waiting_.size(), width - tasks_.size(), cluster_.largest_array})));
    }
    return {};
  }

  /// Up to `most` of the waiting trials, as one array. After a refusal, the next call tries fewer.
  Status submit(size_t most) {
    const fs::path script = folder_ / std::to_string(arrays_++) / "trials.sh";
    WL_ASSIGN(const size_t count, write_script(script, most));
    WL_ASSIGN(const Submission submission, hand_in(script, count));
    if (submission.outcome == Submission::Outcome::kAccepted) {
      for (size_t index = 0; index < count; ++index) {
        tasks_.push_back({waiting_.front(), script, submission.job, index});
        waiting_.pop_front();
      }
      last_news_ = Clock::now();
      cluster_.options.listener.detail("submitted Slurm job " + std::to_string(submission.job) +
                                       ", an array of " + std::to_string(count));
      return {};
    }
    if (!goes_on()) return {};
    if (submission.outcome == Submission::Outcome::kTooLarge && count > 1) {
      cluster_.largest_array = count / 2;
    } else if (submission.outcome == Submission::Outcome::kTooLarge && !tasks_.empty()) {
      full_at_ = tasks_.size();
    } else {
      return Error{"sbatch refused the trials: " + submission.message,
                   "check each --sbatch-option against `man sbatch` and the cluster's limits"};
    }
    return {};
  }

  /// Returns how many trials fitted.
  Result<size_t> write_script(const fs::path& script, size_t most) const {
    std::vector<std::string> commands;
    for (size_t bytes = 0; commands.size() < most && bytes < kLargestScriptBytes;) {
      Trial trial = trials_[waiting_[commands.size()].trial];
      // run_tool keeps these from sbatch, which passes on all others.
      for (const char* name : {"LD_PRELOAD", "CUDA_INJECTION64_PATH"}) {
        if (const char* value = std::getenv(name)) trial.environment.try_emplace(name, value);
      }
      commands.push_back(
          task_command(cluster_.warplens, trial, report_path(script, commands.size())));
      bytes += commands.back().size();
    }
    std::error_code reported_below;
    fs::create_directory(script.parent_path(), reported_below);
    WL_TRY(write_file_atomically(script, bytes_of(array_script(cluster_.directory, commands))));
    return commands.size();
  }

  /// When sbatch gives no answer, it looks for the job before it submits again.
  Result<Submission> hand_in(const fs::path& script, size_t count) {
    const auto start = Clock::now();
    while (true) {
      const Submission submission = cluster_.client.submit(script, count);
      if (submission.outcome != Submission::Outcome::kUnknown) return submission;
      if (goes_on())
        say_once(cluster_.options.listener.warn, submission.message + "; trying again");
      while (true) {
        std::this_thread::sleep_for(kShortestPause);
        const auto job = cluster_.client.find(script);
        if (job.ok() && *job) return Submission{Submission::Outcome::kAccepted, **job};
        if (job.ok() && !goes_on()) return submission;
        if (!goes_on() || Clock::now() - start > cluster_.patience) {
          Error error = unanswered(submission.message);
          if (!job.ok()) error.hint += "; a job that runs " + script.native() + " may be queued";
          return error;
        }
        pause(start);
        if (job.ok()) break;
      }
    }
  }

  Status poll() {
    std::set<uint64_t> jobs;
    for (const Task& task : tasks_) {
      if (!task.left_queue) jobs.insert(task.job);
    }
    if (jobs.empty()) return {};
    WL_ASSIGN(const auto entries, cluster_.client.list(jobs));
    for (Task& task : tasks_) {
      if (task.left_queue) continue;
      const QueueEntry* entry = entry_of(task, entries);
      if (!entry || entry->state != task.seen.state) last_news_ = Clock::now();
      if (entry) task.seen = *entry;
      if (!entry || entry->has_ended()) task.left_queue = Clock::now();
      task.was_suspended |= task.seen.state == "SUSPENDED" || task.seen.state == "STOPPED";
    }
    return {};
  }

  /// Hands over, or queues again, each trial whose fate is known.
  void collect() {
    const Listener& listener = cluster_.options.listener;
    for (auto task = tasks_.begin(); task != tasks_.end() && goes_on();) {
      auto verdict = task->left_queue ? judge(*task) : tend(*task);
      if (!verdict) {
        ++task;
        continue;
      }
      const Attempt attempt = task->attempt;
      task = tasks_.erase(task);
      if (verdict->is_worth_retrying && attempt.number < kMaxAttempts) {
        listener.warn(verdict->result.problem + "; its trial runs again");
        waiting_.push_front({attempt.trial, attempt.number + 1});
        continue;
      }
      verdict->result.attempts += attempt.number - 1;
      refresh(trials_[attempt.trial]);
      is_stopped_ = !sink_(attempt.trial, verdict->result);
    }
  }

  /// A task in the queue has no verdict yet.
  std::optional<Verdict> tend(const Task& task) {
    if (task.seen.is_held_after_failure()) {
      static_cast<void>(cluster_.client.cancel({task.id()}));  // Again after the next poll.
    } else if (task.seen.state == "PENDING" && Clock::now() - last_news_ > kNotableWait) {
      say_once(cluster_.options.listener.progress,
               "Slurm job " + std::to_string(task.job) + " is waiting: " + task.seen.reason);
    }
    return std::nullopt;
  }

  /// Nothing while its report may still be on its way.
  std::optional<Verdict> judge(const Task& task) {
    const bool is_forgotten = !task.seen.has_ended();
    if (!is_forgotten && task.seen.state != "COMPLETED") return explain_failure(task);
    const fs::path path = report_path(task.script, task.index);
    if (const auto report = parse_task_report(read_shared(path))) {
      if (task.was_suspended && report->result.end == TrialEnd::kTimedOut) {
        return lost(task, "was suspended, and its trial's time ran out");
      }
      for (const std::string& warning : report->warnings) {
        say_once(cluster_.options.listener.warn, report->result.place + ": " + warning);
      }
      return Verdict{report->result};
    }
    // A task that is cancelled before it starts leaves no record at all.
    const bool never_ran = is_forgotten && task.seen.state == "PENDING";
    if (Clock::now() - *task.left_queue < (never_ran ? 2s : cluster_.patience)) return std::nullopt;
    if (never_ran) return lost(task, "left the queue before it was seen to run");
    return lost(task, "ended, and " + path.native() +
                          " did not appear; check that the nodes share that folder");
  }

  /// Cancels what is still in the queue, and waits for it to leave.
  Status withdraw() {
    std::optional<Error> problem;
    const auto start = Clock::now();
    for (bool is_first = true;; is_first = false) {
      std::set<std::string> left, uncancelled;
      for (const Task& task : tasks_) {
        if (task.left_queue) continue;
        left.insert(std::to_string(task.job));
        if (task.seen.state != "COMPLETING") uncancelled.insert(std::to_string(task.job));
      }
      if (left.empty()) return {};
      if (!is_first && Clock::now() - start > std::min<Clock::duration>(cluster_.patience, 90s)) {
        std::string ids;
        for (const std::string& id : left) ids.append(" ").append(id);
        return Error{"Slurm may still have jobs of this campaign" +
                         (problem ? ": " + problem->what : std::string()),
                     "run: scancel" + ids};
      }
      if (!uncancelled.empty()) {
        const Status cancelled = cluster_.client.cancel({uncancelled.begin(), uncancelled.end()});
        if (!cancelled.ok()) problem = cancelled.error();
      }
      std::this_thread::sleep_for(kShortestPause);
      if (const Status asked = poll(); !asked.ok()) problem = asked.error();
    }
  }

  Cluster& cluster_;
  const fs::path folder_;
  const std::span<const Trial> trials_;
  const Runner::Sink& sink_;
  std::deque<Attempt> waiting_;
  std::vector<Task> tasks_;
  size_t arrays_ = 0;
  size_t full_at_ = SIZE_MAX;  ///< With this many tasks of ours, Slurm would take no more.
  Clock::time_point last_news_ = Clock::now();
  bool is_stopped_ = false;
};

class SlurmRunner : public Runner {
 public:
  explicit SlurmRunner(Cluster cluster) : cluster_(std::move(cluster)) {}

  size_t width() const override { return cluster_.options.width; }

  Status run(std::span<const Trial> trials, const Sink& sink) override {
    const fs::path& work_dir = cluster_.options.work_dir;
    std::error_code reported_below;
    fs::create_directories(work_dir, reported_below);
    std::string folder = work_dir / "arrays-XXXXXX";
    if (!::mkdtemp(folder.data())) return file_error("create a folder in", work_dir);
    return Batch(cluster_, folder, trials, sink).run();
  }

 private:
  Cluster cluster_;
};

Result<Clock::duration> patience() {
  const std::string text(environment_value(kPatienceVariable));
  const auto seconds = text.empty() ? kDefaultPatienceS : parse_unsigned(text);
  if (!seconds || *seconds == 0 || *seconds > kMostPatienceS) {
    return Error{std::string(kPatienceVariable) + " is '" + text + "'",
                 "give whole seconds, from 1 to " + std::to_string(kMostPatienceS)};
  }
  return Clock::duration(std::chrono::seconds(*seconds));
}

}  // namespace

Result<std::unique_ptr<Runner>> make_slurm_runner(SlurmOptions options) {
  ensure(options.width > 0, "Slurm may run some trial");
  WL_ASSIGN(SlurmClient client, SlurmClient::make(options.sbatch_options));
  Cluster cluster{.options = std::move(options), .client = std::move(client)};
  WL_ASSIGN(cluster.patience, patience());
  std::error_code error;
  cluster.warplens = fs::read_symlink("/proc/self/exe", error);
  if (!error) cluster.directory = fs::current_path(error);
  if (error) return Error{"cannot tell the nodes what to run, and where: " + error.message()};
  // A script is recognised in the queue by its path, which must therefore have one spelling.
  fs::path& work_dir = cluster.options.work_dir;
  work_dir = fs::weakly_canonical(cluster.directory / work_dir, error);
  if (error) return Error{"cannot use the campaign's folder: " + error.message()};
  return std::unique_ptr<Runner>(std::make_unique<SlurmRunner>(std::move(cluster)));
}

}  // namespace warplens::campaign
