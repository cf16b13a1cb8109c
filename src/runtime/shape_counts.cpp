#include "runtime/shape_counts.h"

#include <algorithm>
#include <utility>

#include "support/result.h"

namespace warplens::runtime {

ShapeCounts::ShapeCounts(uint32_t limit) : limit_(limit) {
  ensure(limit > 0 && limit <= kMostLaunches, "the limit fits in an entry");
}

bool ShapeCounts::try_count(const Kernel& kernel, const LaunchConfig& config) {
  if (is_used_up(kernel, config)) return false;
  const uint64_t hash = hash_of(kernel, config);
  auto& entries = buckets_[hash % kBuckets].entries;
  const std::lock_guard lock(mutex_);
  for (auto& entry : entries) {
    if (entry == 0 || tag_of(entry) != tag_of(hash)) continue;
    if (entry == (tag_of(hash) | limit_)) return false;
    ++entry;
    return true;
  }
  auto* entry = std::ranges::find_if(entries, [](const auto& one) { return one == 0; });
  if (entry == entries.end()) entry = &entries[insertions_ % kWays];
  *entry = tag_of(hash) | 1;
  ++insertions_;
  return true;
}

void ShapeCounts::clear() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(insertions_, 0) == 0) return;
  for (Bucket& bucket : buckets_) {
    for (auto& entry : bucket.entries) entry.store(0, std::memory_order_relaxed);
  }
}

}  // namespace warplens::runtime
