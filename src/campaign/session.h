// Runs a campaign's trials so that it can be resumed, and so that what it concludes does not depend
// on how many run at once or on which ends first.
#pragma once

#include "campaign/journal.h"
#include "campaign/listener.h"
#include "support/file_descriptor.h"

namespace warplens::campaign {

/// A numbered series of trials. Later ones may be started before earlier ones have been taken.
struct Series {
  size_t count = 0;
  /// Names the trial in the journal and the log. Empty for one that is no longer needed.
  std::function<std::string(size_t)> key;
  /// `scratch` is a fresh absolute folder, which lasts until `inspect` has returned.
  std::function<Result<Trial>(size_t, const std::filesystem::path& scratch)> prepare;
  /// Optional. Amends the oracle's verdict by what the trial left behind.
  std::function<void(size_t, const std::filesystem::path& scratch, TrialRecord&)> inspect;
  /// Called in order, for earlier runs' trials too. False ends the series.
  std::function<Result<bool>(size_t, const TrialRecord&)> take;
};

struct SessionOptions {
  std::filesystem::path work_dir;  ///< The session's own: `finish` removes it.
  std::filesystem::path log;       ///< Receives each trial's output.
  std::string identity;            ///< A journal that was written under another is not used.
  Oracle oracle;
  bool resume = true;
};

class Session {
 public:
  static Result<Session> open(SessionOptions options, Runner& runner, const Listener& listener);

  /// Random, but the same when the campaign is resumed.
  uint64_t seed() const { return known_.seed; }

  /// An interrupt is an error too.
  Status run(const Series& series);

  const TrialRecord* find(const std::string& key) const;
  /// Has this trial run again.
  void forget(const std::string& key) { known_.records.erase(key); }

  /// The campaign is over, so that a rerun starts afresh.
  void finish();

 private:
  struct Pending;

  Session(SessionOptions options, Runner& runner)
      : options_(std::move(options)), runner_(&runner) {}

  Status lock();
  Status open_journal(const Listener& listener);
  Result<std::filesystem::path> make_scratch();
  Result<bool> run_batch(const Series& series, std::vector<Pending>& batch,
                         std::span<const Trial> trials);
  Status record(const Series& series, Pending& pending, const Trial& trial,
                const TrialResult& result);

  SessionOptions options_;
  Runner* runner_;
  FileDescriptor lock_;
  FileDescriptor journal_;
  FileDescriptor log_;
  JournalContent known_;
  uint64_t scratch_count_ = 0;
};

/// Creates the folder of a file that will be written later, and checks that it can be.
Status prepare_output(const std::filesystem::path& file);

/// Refuses two names for one file.
Status check_distinct(const std::vector<std::filesystem::path>& files);

}  // namespace warplens::campaign
