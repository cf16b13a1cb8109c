#include "report/journal.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>

#include "report/collector.h"
#include "report/json.h"
#include "support/files.h"
#include "support/json_text.h"

namespace warplens::report {
namespace {

namespace fs = std::filesystem;

std::string count_text(uint64_t count) { return fmt::format(R"({{"count":{:20})", count); }

std::string key_text(std::string_view key, std::string_view value) {
  return fmt::format(R"("{}":{})", key, json_string(value));
}

std::string keys_of(const Unchecked& unchecked) {
  return key_text("unchecked", unchecked.reason) + "," + key_text("kernel", unchecked.kernel);
}

void admit_loss(const fs::path& folder) { ::unlink((folder / kIntactMarker).c_str()); }

}  // namespace

Result<std::unique_ptr<Journal>> Journal::create(const fs::path& folder) {
  std::string name = folder / fmt::format("{}{}-XXXXXX", kJournalPrefix, ::getpid());
  FileDescriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file.valid()) {
    const Error error = file_error("create a file in", folder);
    admit_loss(folder);
    return error;
  }
  // Unlike flock, this kind of lock does not pass to forked children.
  struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  ::fcntl(file.get(), F_SETLK, &whole);
  return std::make_unique<Journal>(fs::absolute(folder), std::move(file));
}

Journal::Journal(fs::path folder, FileDescriptor file)
    : folder_(std::move(folder)), file_(std::move(file)) {}

void Journal::unlock() {
  struct flock whole = {.l_type = F_UNLCK, .l_whence = SEEK_SET};
  ::fcntl(file_.get(), F_SETLK, &whole);
}

void Journal::launch_started(const std::string& kernel) {
  const std::lock_guard lock(mutex_);
  add_to(key_text("running", kernel), 1);
}

void Journal::launch_ended(const std::string& kernel) {
  const std::lock_guard lock(mutex_);
  add_to(key_text("running", kernel), ~uint64_t{0});
}

void Journal::add_checked(const std::string& kernel, uint64_t launches) {
  const std::lock_guard lock(mutex_);
  add_to(key_text("checked", kernel), launches);
}

void Journal::add(const Skipped& skipped) {
  const std::lock_guard lock(mutex_);
  add_to(key_text("skipped", skipped.reason), skipped.count);
}

void Journal::add(const Unchecked& unchecked) {
  const std::lock_guard lock(mutex_);
  add_unchecked(unchecked);
}

void Journal::add_unchecked(const Unchecked& unchecked) {
  const std::string keys = keys_of(unchecked);
  const bool fits = lines_.contains(keys) || unchecked_lines_++ < kMostUnchecked;
  add_to(fits ? keys : keys_of(too_many_unchecked(0)), unchecked.count);
}

void Journal::add(const Finding& finding, uint64_t count) {
  const std::string identity = identity_of(finding);
  const std::lock_guard lock(mutex_);
  auto& lines = findings_[static_cast<size_t>(finding.severity)];
  if (const auto found = lines.find(identity); found != lines.end()) {
    increase(found->second, count);
  } else if (lines.size() < kMostFindings) {
    lines[identity] = append(R"("finding":)" + finding_json(finding), count);
  } else if (!std::exchange(dropped_findings_, true)) {
    add_unchecked(too_many_findings());
  }
}

void Journal::add_to(const std::string& keys, uint64_t count) {
  if (const auto found = lines_.find(keys); found != lines_.end()) {
    increase(found->second, count);
  } else {
    lines_[keys] = append(keys, count);
  }
}

Journal::Line Journal::append(const std::string& keys, uint64_t count) {
  const std::string text = fmt::format("{},{}}}\n", count_text(count), keys);
  const Line line{size_, count};
  write_at(size_, text);
  size_ += text.size();
  return line;
}

void Journal::increase(Line& line, uint64_t count) {
  if (count != 0) write_at(line.offset, count_text(line.count += count));
}

void Journal::write_at(uint64_t offset, std::string_view text) {
  while (!failed_ && !text.empty()) {
    const ssize_t written =
        ::pwrite(file_.get(), text.data(), text.size(), static_cast<off_t>(offset));
    if (written > 0) {
      offset += written;
      text.remove_prefix(written);
    } else if (written == 0 || errno != EINTR) {
      failed_ = true;
      admit_loss(folder_);
    }
  }
}

}  // namespace warplens::report
