// sbatch, squeue and scancel.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/result.h"

namespace warplens::campaign {

/// A line of squeue.
struct QueueEntry {
  uint64_t job = 0;
  std::optional<uint64_t> index;  ///< Nothing for a line that stands for several tasks.
  std::string state;
  std::string node;
  std::string reason;

  bool has_ended() const;
  /// Slurm put it back in the queue, where it would wait for an administrator.
  bool is_held_after_failure() const;
};

struct Submission {
  enum class Outcome : uint8_t {
    kAccepted,
    kTooLarge,  ///< Over MaxArraySize, or a limit on queued jobs.
    kUnknown,   ///< No answer came. The job may exist all the same.
    kRejected,
  };

  Outcome outcome = Outcome::kRejected;
  uint64_t job = 0;
  std::string message;  ///< sbatch's own.
};

class SlurmClient {
 public:
  /// Fails if a command is missing, or an option is one that the runner depends on.
  static Result<SlurmClient> make(std::vector<std::string> sbatch_options);

  /// Tasks 0 to `count` - 1. What Slurm says of each goes to `output_of`.
  Submission submit(const std::filesystem::path& script, size_t count);
  static std::filesystem::path output_of(const std::filesystem::path& script, size_t index);

  /// This user's job that runs `script`, if there is one.
  Result<std::optional<uint64_t>> find(const std::filesystem::path& script) const;

  /// Ended tasks are included until Slurm forgets them.
  Result<std::vector<QueueEntry>> list(const std::set<uint64_t>& jobs) const;

  /// Each is JOB or JOB_INDEX.
  Status cancel(const std::vector<std::string>& ids) const;

 private:
  Result<ProcessOutput> run(const std::string& tool, const std::vector<std::string>& options,
                            const std::string& script = {}) const;

  std::vector<std::string> sbatch_options_;
  std::string cluster_;  ///< Where the first job went, if sbatch had a choice.
};

}  // namespace warplens::campaign
