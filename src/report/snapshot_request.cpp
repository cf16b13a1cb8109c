#include "report/snapshot_request.h"

#include <sys/stat.h>
#include <unistd.h>

#include "report/json.h"
#include "support/files.h"

namespace warplens::report {

std::filesystem::path SnapshotFiles::folder() {
  return "/tmp/warplens-" + std::to_string(::geteuid());
}

Result<SnapshotFiles> SnapshotFiles::of(pid_t pid) {
  const std::filesystem::path parent = folder();
  struct stat status {};
  if (::lstat(parent.c_str(), &status) != 0) return file_error("find", parent);
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return Error{parent.native() + " is not a folder that only this user can enter", "remove it"};
  }
  const std::string name = std::to_string(pid);
  return SnapshotFiles{parent / (name + ".request"), parent / (name + ".answer")};
}

void answer_snapshot_request(const std::function<analysis::Findings()>& diagnose) {
  const Result<SnapshotFiles> files = SnapshotFiles::of(::getpid());
  if (!files.ok() || ::unlink(files->request.c_str()) != 0) return;
  analysis::Findings found = diagnose();
  const std::string json = report_json({std::move(found.findings), std::move(found.unchecked)});
  // The other side reports a missing answer.
  [[maybe_unused]] const Status written = write_file_atomically(files->answer, bytes_of(json));
}

}  // namespace warplens::report
