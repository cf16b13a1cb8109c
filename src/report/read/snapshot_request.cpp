#include "report/snapshot_request.h"

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "report/read/reader.h"
#include "support/files.h"

namespace warplens::report {

Result<analysis::Findings> request_snapshot(pid_t pid, std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr uint64_t kLargestAnswerBytes = uint64_t{1} << 30;
  constexpr auto kPause = std::chrono::milliseconds(20);

  ::mkdir(SnapshotFiles::folder().c_str(), S_IRWXU);
  WL_ASSIGN(const SnapshotFiles files, SnapshotFiles::of(pid));
  ::unlink(files.answer.c_str());
  WL_TRY(write_file_atomically(files.request, {}));
  for (const auto deadline = Clock::now() + timeout; ::access(files.answer.c_str(), F_OK) != 0;) {
    if (Clock::now() >= deadline) {
      ::unlink(files.request.c_str());
      return Error{"process " + std::to_string(pid) +
                       " runs under warplens and did not answer: it has no running kernel with "
                       "race probes, or it belongs to another user or container",
                   "rerun it under `warplens check` or `warplens trace -a deadlock_detection`"};
    }
    std::this_thread::sleep_for(kPause);
  }
  const Result<Bytes> answer = read_file(files.answer, kLargestAnswerBytes);
  ::unlink(files.answer.c_str());
  WL_TRY(answer);
  WL_ASSIGN(Report report, parse_report(text_of(*answer)));
  return analysis::Findings{std::move(report.findings), std::move(report.unchecked)};
}

}  // namespace warplens::report
