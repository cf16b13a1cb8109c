#include "campaign/session.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>

#include "campaign/target.h"
#include "support/files.h"
#include "support/random.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

constexpr const char* kJournalFile = "journal.ndjson";
constexpr const char* kTrialsFolder = "trials";
constexpr uint64_t kMaxJournalBytes = 1ULL << 30;
constexpr off_t kMaxLoggedBytes = 1 << 20;

Status create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Error{fmt::format("cannot create {}: {}", folder.native(), error.message())};
  return {};
}

void remove_tree(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
}

Result<FileDescriptor> open_to_append(const fs::path& path, bool keep) {
  FileDescriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (keep ? 0 : O_TRUNC), 0666));
  if (!file.valid()) return file_error("write", path);
  return file;
}

/// The end of a trial's output, in whole lines.
std::string tail_of(const fs::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size <= 0) return {};
  const off_t skipped = std::max<off_t>(0, size - kMaxLoggedBytes);
  std::string text(static_cast<size_t>(size - skipped), '\0');
  text.resize(std::max<ssize_t>(0, ::pread(file.get(), text.data(), text.size(), skipped)));
  return fmt::format("{}{}{}", skipped > 0 ? fmt::format("[{} bytes left out]\n", skipped) : "",
                     text, text.ends_with('\n') ? "" : "\n");
}

Error interrupted() { return {"interrupted", "run the same command again to resume"}; }

}  // namespace

struct Session::Pending {
  size_t index = 0;
  std::string key;
  fs::path scratch;  ///< Empty if the record was known.
  std::optional<TrialRecord> record;
};

Result<Session> Session::open(SessionOptions options, Runner& runner, const Listener& listener) {
  options.work_dir = fs::absolute(options.work_dir);
  Session session(std::move(options), runner);
  WL_TRY(session.lock());
  WL_TRY(session.open_journal(listener));
  remove_tree(session.options_.work_dir / kTrialsFolder);
  WL_ASSIGN(session.log_, open_to_append(session.options_.log, !session.known_.records.empty()));
  return session;
}

Status Session::lock() {
  WL_TRY(create_folder(options_.work_dir));
  WL_ASSIGN(lock_, open_to_append(options_.work_dir / "lock", true));
  // Unlike flock's, this lock does not pass to children. Some file systems have none at all.
  if (::lockf(lock_.get(), F_TLOCK, 0) == 0 || (errno != EACCES && errno != EAGAIN)) return {};
  return Error{fmt::format("another campaign is using {}", options_.work_dir.native()),
               "wait for it, or write this one's files elsewhere"};
}

Status Session::open_journal(const Listener& listener) {
  const fs::path path = options_.work_dir / kJournalFile;
  const std::string inputs = digest(options_.identity);
  std::string opening;
  if (options_.resume && fs::exists(path)) {
    WL_ASSIGN(const Bytes bytes, read_file(path, kMaxJournalBytes));
    auto earlier = parse_journal(text_of(bytes));
    if (!earlier.ok()) {
      return Error{fmt::format("cannot resume from {}: {}", path.native(), earlier.error().what),
                   earlier.error().hint};
    }
    known_ = *std::move(earlier);
    if (!text_of(bytes).ends_with('\n')) opening.push_back('\n');
  }
  const bool resumes = known_.inputs == inputs;
  if (!known_.records.empty()) {
    listener.progress(resumes
                          ? fmt::format("Resuming after {} trials", known_.records.size())
                          : "Starting afresh: the unfinished campaign here had another command, "
                            "other options, files or variables");
  }
  if (!resumes) {
    known_ = {inputs, static_cast<uint32_t>(random_seed())};
    opening = journal_header(inputs, known_.seed);
  }
  WL_ASSIGN(journal_, open_to_append(path, resumes));
  if (!write_all(journal_.get(), bytes_of(opening))) return file_error("write", path);
  return {};
}

const TrialRecord* Session::find(const std::string& key) const {
  const auto found = known_.records.find(key);
  return found == known_.records.end() ? nullptr : &found->second;
}

Result<fs::path> Session::make_scratch() {
  // With the process's id, since a killed campaign's last trials may still be writing.
  const fs::path scratch =
      options_.work_dir / kTrialsFolder / fmt::format("{}-{}", ::getpid(), scratch_count_++);
  WL_TRY(create_folder(scratch));
  return scratch;
}

Status Session::run(const Series& series) {
  bool goes_on = true;
  for (size_t next = 0; goes_on && next < series.count;) {
    std::vector<Pending> batch;
    std::vector<Trial> trials;
    while (next < series.count && trials.size() < runner_->width()) {
      Pending pending{.index = next, .key = series.key(next)};
      ++next;
      if (pending.key.empty()) continue;
      if (const TrialRecord* known = find(pending.key)) {
        pending.record = *known;
      } else {
        WL_ASSIGN(pending.scratch, make_scratch());
        WL_ASSIGN(Trial trial, series.prepare(pending.index, pending.scratch));
        trials.push_back(std::move(trial));
      }
      batch.push_back(std::move(pending));
      if (trials.empty()) break;  // What is known already may make the rest needless.
    }
    const Result<bool> outcome = run_batch(series, batch, trials);
    if (!trials.empty()) remove_tree(options_.work_dir / kTrialsFolder);
    WL_ASSIGN(goes_on, outcome);
  }
  return {};
}

Result<bool> Session::run_batch(const Series& series, std::vector<Pending>& batch,
                                std::span<const Trial> trials) {
  size_t taken = 0;
  const auto take_ready = [&]() -> Result<bool> {
    for (; taken < batch.size() && batch[taken].record; ++taken) {
      WL_ASSIGN(const bool goes_on, series.take(batch[taken].index, *batch[taken].record));
      if (!goes_on) return false;
    }
    return true;
  };
  if (trials.empty()) return take_ready();
  if (interruption() != 0) return interrupted();

  std::vector<Pending*> by_trial;
  for (Pending& pending : batch) {
    if (!pending.record) by_trial.push_back(&pending);
  }
  Result<bool> outcome = true;
  WL_TRY(runner_->run(trials, [&](size_t trial, const TrialResult& result) {
    const Status recorded = record(series, *by_trial[trial], trials[trial], result);
    outcome = recorded.ok() ? take_ready() : recorded.error();
    return outcome.ok() && *outcome;
  }));
  if (!outcome.ok() || !*outcome || taken == batch.size()) return outcome;
  ensure(interruption() != 0, "a runner gives each trial a result");
  return interrupted();
}

Status Session::record(const Series& series, Pending& pending, const Trial& trial,
                       const TrialResult& result) {
  TrialRecord record{options_.oracle.judge(result), result, tracer_was_loaded(pending.scratch),
                     read_receipt(pending.scratch).has_delayed};
  if (series.inspect) series.inspect(pending.index, pending.scratch, record);
  pending.record = record;
  // The others' cause may be mended by the time that the campaign is resumed.
  if (record.verdict != Verdict::kInfraError && record.verdict != Verdict::kNotDelayed) {
    known_.records[pending.key] = record;
    if (!write_all(journal_.get(), bytes_of(journal_line(pending.key, record)))) {
      return file_error("write", options_.work_dir / kJournalFile);
    }
  }
  const std::string entry =
      fmt::format("=== {}: {}\n{}", pending.key, describe_trial(record.verdict, record.result),
                  tail_of(trial.log));
  if (!write_all(log_.get(), bytes_of(entry))) return file_error("write", options_.log);
  return {};
}

void Session::finish() {
  journal_.close();  // NFS keeps a folder that has an open file.
  lock_.close();
  remove_tree(options_.work_dir);
}

Status prepare_output(const fs::path& file) {
  const fs::path folder = fs::absolute(file).parent_path();
  WL_TRY(create_folder(folder));
  if (fs::is_directory(file)) return Error{file.native() + " is a folder", "name a file"};
  if (::access(fs::exists(file) ? file.c_str() : folder.c_str(), W_OK) == 0) return {};
  return file_error("write", file);
}

Status check_distinct(const std::vector<fs::path>& files) {
  std::set<fs::path> seen;
  for (const fs::path& file : files) {
    std::error_code error;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(file), error);
    if (error || fs::is_other(resolved, error) || seen.insert(resolved).second) continue;
    return Error{file.native() + " would be overwritten", "give each file a name of its own"};
  }
  return {};
}

}  // namespace warplens::campaign
