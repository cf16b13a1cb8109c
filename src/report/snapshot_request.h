// Asks a process that runs under libwarplens.so what its kernels wait for, since attaching a
// debugger would kill it. The two sides exchange files in a folder that only their user can enter.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>

#include "analysis/finding.h"
#include "support/result.h"

namespace warplens::report {

/// The process's present diagnosis, with neither findings nor unchecked entries if its kernels make
/// progress. It goes on as it was. Defined in warplens_report_read.
Result<analysis::Findings> request_snapshot(pid_t pid, std::chrono::milliseconds timeout);

/// The runtime's side: calls `diagnose` if a request waits for this process.
void answer_snapshot_request(const std::function<analysis::Findings()>& diagnose);

struct SnapshotFiles {
  std::filesystem::path request;
  std::filesystem::path answer;

  /// Fails unless the folder exists and is private.
  static Result<SnapshotFiles> of(pid_t pid);
  /// Not under TMPDIR, on which the two processes may disagree.
  static std::filesystem::path folder();
};

}  // namespace warplens::report
