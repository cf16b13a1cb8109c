#include "runtime/spool.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "support/files.h"

namespace warplens::runtime {
namespace {

/// Moves all of `items` with pread or pwrite.
template <typename Transfer, typename Item>
bool transfer_all(Transfer transfer, int fd, std::span<Item> items, uint64_t offset) {
  using Byte = std::conditional_t<std::is_const_v<Item>, const char, char>;
  std::span<Byte> rest(reinterpret_cast<Byte*>(items.data()), items.size_bytes());
  while (!rest.empty()) {
    const ssize_t moved = transfer(fd, rest.data(), rest.size(), static_cast<off_t>(offset));
    if (moved <= 0) return false;
    rest = rest.subspan(moved);
    offset += moved;
  }
  return true;
}

}  // namespace

Result<uint64_t> Spool::claim(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (!file_.valid()) {
    std::string name = folder_ / ".warplens-spool-XXXXXX";
    file_ = FileDescriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_.valid()) return file_error("create a spool file in", folder_);
    ::unlink(name.c_str());
    end_ = 0;
  }
  ++extents_;
  return std::exchange(end_, end_ + bytes);
}

void Spool::release() {
  const std::lock_guard lock(mutex_);
  if (--extents_ == 0) file_.close();
}

Result<Spool::Extent> Spool::put(const trace::RecordBatch& batch) {
  const auto heads = batch.heads();
  const auto words = batch.words();
  WL_ASSIGN(const uint64_t offset, claim(heads.size_bytes() + words.size_bytes()));
  if (transfer_all(::pwrite, file_.get(), heads, offset) &&
      transfer_all(::pwrite, file_.get(), words, offset + heads.size_bytes())) {
    return Extent{offset, heads.size(), words.size()};
  }
  const Error error = file_error("write a spool file in", folder_);
  release();
  return error;
}

Status Spool::take(const Extent& extent, const trace::KernelInfo& kernel,
                   trace::RecordBatch& batch) {
  std::vector<trace::RecordHead> heads(extent.records);
  std::vector<uint32_t> words(extent.words);
  const uint64_t words_offset = extent.offset + std::span(heads).size_bytes();
  const bool whole = transfer_all(::pread, file_.get(), std::span(heads), extent.offset) &&
                     transfer_all(::pread, file_.get(), std::span(words), words_offset);
  const Status status = whole ? Status{} : file_error("read a spool file in", folder_);
  release();
  WL_TRY(status);

  batch.clear();
  auto next_word = words.begin();
  for (const trace::RecordHead& head : heads) {
    const uint32_t count = kernel.sites[head.site].payload_words();
    std::copy_n(next_word, count, batch.add(head, count).begin());
    next_word += count;
  }
  return {};
}

}  // namespace warplens::runtime
