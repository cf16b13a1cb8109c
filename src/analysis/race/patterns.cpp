#include "analysis/race/patterns.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace warplens::analysis::race {
namespace {

constexpr uint32_t kFewestConflicts = 4;
constexpr size_t kSmallestTable = 64;

std::atomic<size_t> kept_by_all_kernels = 0;

static_assert(std::has_unique_object_representations_v<PatternKey>);

/// Independent products, which the processor overlaps. It runs for nearly every record.
size_t hash_of(const PatternKey& key) {
  const auto words = std::bit_cast<std::array<uint64_t, sizeof key / 8>>(key);
  uint64_t sum = 0, factor = 0x9e3779b97f4a7c15;
#pragma GCC unroll 17
  for (const uint64_t word : words) {
    sum += word * factor;
    factor *= 0xd1342543de82ef95;
  }
  return (sum ^ sum >> 32) * factor >> 32;
}

Footprint merged(Footprint parts) {
  std::erase_if(parts, [](const LineBytes& part) { return part.line >= kMostLocalLines; });
  std::ranges::sort(parts, {}, &LineBytes::line);
  Footprint lines;
  for (const LineBytes& part : parts) {
    if (lines.empty() || lines.back().line != part.line) lines.push_back({0, part.line});
    lines.back().bytes |= part.bytes;
  }
  lines.shrink_to_fit();
  return lines;
}

uint32_t size_of(const Footprint& lines) {
  uint32_t bytes = 0;
  for (const LineBytes& part : lines) bytes += count_bytes(part.bytes);
  return bytes;
}

}  // namespace

Pattern::Pattern(uint32_t number, const PatternKey& given, Footprint footprint)
    : key(given),
      id(number),
      lines(merged(std::move(footprint))),
      bytes(size_of(lines)),
      lanes_overlap(bytes < static_cast<uint32_t>(std::popcount(key.lanes)) * key.lane_bytes) {}

ByteMask Pattern::bytes_in(uint64_t line) const {
  const auto found = std::ranges::lower_bound(lines, line, {}, &LineBytes::line);
  return found != lines.end() && found->line == line ? found->bytes : 0;
}

const Pattern* PatternCatalog::find(const PatternKey& key) const {
  const Table* table = table_.load(std::memory_order_acquire);
  if (table == nullptr) return nullptr;
  for (size_t at = hash_of(key);; ++at) {
    const Pattern* found = (*table)[at & (table->size() - 1)].load(std::memory_order_acquire);
    if (found == nullptr || std::memcmp(&found->key, &key, sizeof key) == 0) return found;
  }
}

const Pattern* PatternCatalog::add(const PatternKey& key, const Footprint& footprint) {
  if (is_full()) return nullptr;
  const std::lock_guard lock(mutex_);
  if (const Pattern* found = find(key)) return found;
  if (patterns_.size() >= kMostPatterns || held_bytes_ >= kMostBytes) {
    is_full_ = true;
    return nullptr;
  }
  Pattern& pattern = patterns_.emplace_back(patterns_.size(), key, footprint);
  held_bytes_ += sizeof(Pattern) + pattern.lines.size() * (sizeof(LineBytes) + sizeof(User));
  link_conflicts(pattern);
  publish(pattern);
  return &pattern;
}

void PatternCatalog::link_conflicts(Pattern& pattern) {
  struct Overlap {
    uint32_t bytes = 0;
    uint16_t lines = 0;
  };
  std::vector<Overlap> overlaps(patterns_.size());
  for (const LineBytes& part : pattern.lines) {
    if (part.line >= users_.size()) users_.resize(part.line + 1);
    users_[part.line][pattern.key.writes].push_back({part.bytes, pattern.id});
    for (size_t writers = pattern.key.writes ? 0 : 1; writers < 2; ++writers) {
      for (const User& user : users_[part.line][writers]) {
        if ((user.bytes & part.bytes) == 0) continue;
        overlaps[user.id].bytes += count_bytes(user.bytes & part.bytes);
        ++overlaps[user.id].lines;
      }
    }
  }
  for (uint32_t id = 0; id < overlaps.size(); ++id) {
    const auto [bytes, lines] = overlaps[id];
    if (lines == 0) continue;
    append(pattern, {id, lines, bytes == patterns_[id].bytes});
    if (id != pattern.id) append(patterns_[id], {pattern.id, lines, bytes == pattern.bytes});
  }
}

void PatternCatalog::append(Pattern& pattern, Pattern::Conflict conflict) {
  const uint32_t count = pattern.conflict_count_.load(std::memory_order_relaxed);
  Pattern::Conflict* list = pattern.conflicts_.load(std::memory_order_relaxed);
  if (count == 0 || (count >= kFewestConflicts && std::has_single_bit(count))) {
    const size_t bytes = std::max(2 * count, kFewestConflicts) * sizeof conflict;
    auto* larger = static_cast<Pattern::Conflict*>(
        conflict_memory_.allocate(bytes, alignof(Pattern::Conflict)));
    std::uninitialized_copy_n(list, count, larger);
    held_bytes_ += bytes;
    list = larger;
    pattern.conflicts_.store(list, std::memory_order_release);
  }
  std::construct_at(list + count, conflict);
  pattern.conflict_count_.store(count + 1, std::memory_order_release);
}

void PatternCatalog::publish(const Pattern& pattern) {
  const auto place = [](Table& table, const Pattern& placed) {
    size_t at = hash_of(placed.key);
    while (table[at & (table.size() - 1)].load(std::memory_order_relaxed) != nullptr) ++at;
    table[at & (table.size() - 1)].store(&placed, std::memory_order_release);
  };
  if (!tables_.empty() && 2 * patterns_.size() <= tables_.back().size())
    return place(tables_.back(), pattern);
  Table& larger = tables_.emplace_back(kSmallestTable << 2 * tables_.size());
  held_bytes_ += larger.size() * sizeof(Table::value_type);
  for (const Pattern& each : patterns_) place(larger, each);
  table_.store(&larger, std::memory_order_release);
}

KernelPatterns::~KernelPatterns() { kept_by_all_kernels -= kept_bytes_; }

std::shared_ptr<PatternCatalog> KernelPatterns::for_launch() const {
  const std::lock_guard lock(mutex_);
  ++launches_;
  return catalog_;
}

void KernelPatterns::after_launch() const {
  const std::lock_guard lock(mutex_);
  if (!catalog_) return;
  kept_by_all_kernels -= std::exchange(kept_bytes_, 0);
  if (catalog_->is_full() || kept_by_all_kernels + catalog_->held_bytes() > kMostKeptBytes) {
    const bool is_hopeless = catalog_->is_full() && launches_ <= 1;
    catalog_ = is_hopeless ? nullptr : std::make_shared<PatternCatalog>();
    launches_ = 0;
    return;
  }
  kept_bytes_ = catalog_->held_bytes();
  kept_by_all_kernels += kept_bytes_;
}

}  // namespace warplens::analysis::race
