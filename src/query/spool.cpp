#include "query/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <queue>

#include "support/files.h"
#include "support/text.h"

namespace warplens::query {
namespace {

using Size = uint32_t;

/// Small, because a merge has a reader for each run.
constexpr size_t kReadBytes = size_t{16} << 10;

std::string temporary_folder() {
  const std::string_view chosen = environment_value("TMPDIR");
  return std::string(chosen.empty() ? "/tmp" : chosen);
}

Error spool_error(std::string_view action) {
  return {file_error(action, "a temporary file in " + temporary_folder()).what,
          "set TMPDIR to a folder with room"};
}

void append_sized(std::string_view bytes, std::string& out) {
  const auto size = static_cast<Size>(bytes.size());
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

std::string_view key_of(std::string_view entry) {
  return entry.substr(sizeof(Size), load<Size>(bytes_of(entry), 0));
}

}  // namespace

Status Spool::add(std::string_view entry) {
  append_sized(entry, recent_);
  return recent_.size() > memory_bytes_ ? spill() : Status();
}

Status Spool::spill() {
  if (!file_.valid()) {
    std::string name = temporary_folder() + "/warplens-XXXXXX";
    file_ = FileDescriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_.valid()) return spool_error("create");
    ::unlink(name.c_str());
  }
  if (!write_all(file_.get(), bytes_of(recent_))) return spool_error("write");
  file_bytes_ += recent_.size();
  recent_.clear();
  return {};
}

void Spool::clear() {
  file_.close();
  file_bytes_ = 0;
  recent_.clear();
}

Status Spool::copy(uint64_t offset, char* out, size_t bytes) const {
  while (bytes > 0 && offset < file_bytes_) {
    const ssize_t got = ::pread(file_.get(), out, bytes, static_cast<off_t>(offset));
    if (got <= 0) return spool_error("read");
    out += got;
    offset += static_cast<size_t>(got);
    bytes -= static_cast<size_t>(got);
  }
  if (bytes > 0) recent_.copy(out, bytes, offset - file_bytes_);
  return {};
}

Status Spool::replay(const std::function<Status(std::string_view)>& visit) const {
  for (Reader reader(*this, 0, bytes());;) {
    WL_ASSIGN(const auto entry, reader.next());
    if (!entry) return {};
    WL_TRY(visit(*entry));
  }
}

Result<std::optional<std::string_view>> Spool::Reader::next() {
  if (next_ == end_ && taken_ == buffer_.size()) return std::optional<std::string_view>();
  WL_ASSIGN(const std::string_view size, take(sizeof(Size)));
  WL_ASSIGN(const std::string_view entry, take(load<Size>(bytes_of(size), 0)));
  return std::optional(entry);
}

Result<std::string_view> Spool::Reader::take(size_t bytes) {
  if (buffer_.size() - taken_ < bytes) {
    buffer_.erase(0, std::exchange(taken_, 0));
    const size_t kept = buffer_.size();
    const size_t more = std::min(end_ - next_, std::max(bytes, kReadBytes));
    buffer_.resize(kept + more);
    WL_TRY(spool_->copy(next_, buffer_.data() + kept, more));
    next_ += more;
  }
  taken_ += bytes;
  return std::string_view(buffer_).substr(taken_ - bytes, bytes);
}

Status Sorter::add(std::string_view key, std::string_view value) {
  const size_t start = pending_.size();
  append_sized(key, pending_);
  pending_ += value;
  places_.emplace_back(start, pending_.size() - start);
  return pending_.size() + places_.size() * sizeof places_[0] > memory_bytes_ ? end_run()
                                                                              : Status();
}

Status Sorter::end_run() {
  const auto entry = [&](const auto& place) {
    return std::string_view(pending_).substr(place.first, place.second);
  };
  std::ranges::stable_sort(places_, {}, [&](const auto& place) { return key_of(entry(place)); });
  for (const auto& place : places_) WL_TRY(runs_.add(entry(place)));
  run_ends_.push_back(runs_.bytes());
  pending_.clear();
  places_.clear();
  return {};
}

Status Sorter::replay(const Visit& visit) {
  WL_TRY(end_run());
  pending_.shrink_to_fit();
  places_.shrink_to_fit();
  std::vector<Spool::Reader> readers;
  readers.reserve(run_ends_.size());
  for (const uint64_t end : run_ends_) {
    readers.emplace_back(runs_, readers.empty() ? 0 : run_ends_[readers.size() - 1], end);
  }
  using Head = std::tuple<std::string_view, size_t, std::string_view>;  // Key, run and value.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](size_t run) -> Status {
    WL_ASSIGN(const auto entry, readers[run].next());
    if (entry)
      heads.emplace(key_of(*entry), run, entry->substr(sizeof(Size) + key_of(*entry).size()));
    return {};
  };
  for (size_t run = 0; run < readers.size(); ++run) WL_TRY(advance(run));
  while (!heads.empty()) {
    const auto [key, run, value] = heads.top();
    heads.pop();
    WL_TRY(visit(key, value));
    WL_TRY(advance(run));
  }
  return {};
}

}  // namespace warplens::query
