// A process that stands between warplens and one trial. It adopts the trial's orphans and ends them
// all when the command ends, at the timeout, on request, or when warplens dies. It has a session of
// its own, so no signal to warplens's process group takes it away first.
#pragma once

#include <sys/types.h>

#include <memory>

#include "campaign/runner.h"
#include "support/file_descriptor.h"

namespace warplens::campaign {

class Keeper {
 public:
  /// The calling thread must outlive the keeper.
  static Result<std::unique_ptr<Keeper>> start(const Trial& trial);

  Keeper(pid_t pid, FileDescriptor report, std::string program);
  Keeper(const Keeper&) = delete;
  /// Stops the trial if it still runs, and waits for its processes to go.
  ~Keeper();

  /// Readable once all processes of the trial have gone.
  int descriptor() const { return report_.get(); }

  void request_stop() const;

  /// Waits. Nothing if someone else stopped or killed the keeper, which says nothing of the trial.
  std::optional<TrialResult> finish();

 private:
  pid_t pid_;
  FileDescriptor report_;
  std::string program_;
};

}  // namespace warplens::campaign
