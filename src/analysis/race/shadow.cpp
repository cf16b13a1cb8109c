#include "analysis/race/shadow.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace warplens::analysis::race {
namespace {

constexpr size_t kRecentAccesses = 4;
constexpr size_t kShortList = 64;

auto origin_of(const Access& access) {
  return std::tie(access.actor.cluster, access.actor.agent, access.actor.opcode_id);
}

bool repeats(const Access& later, const Access& earlier) {
  return origin_of(later) == origin_of(earlier) && later.lanes == earlier.lanes &&
         later.actor.time >= earlier.actor.time && (earlier.bytes & ~later.bytes) == 0 &&
         later.offsets == earlier.offsets;
}

}  // namespace

ByteMask Access::bytes_of_lanes(Lanes some) const {
  some &= lanes;
  if (some == lanes || (lane_bytes == 0 && some != 0)) return bytes;
  ByteMask all = 0;
  for (; some != 0; some &= some - 1) all |= bytes_of(std::countr_zero(some));
  return all;
}

void AccessList::add(const Access& access, Witnesses witnesses, size_t most) {
  if (witnesses == Witnesses::kTwoClusters) {
    if ((access.bytes & ~crowded_) == 0) return;
    for (const Access& other : accesses) {
      if (other.actor.cluster != access.actor.cluster) crowded_ |= other.bytes & access.bytes;
    }
  }
  const size_t count = accesses.size();
  for (size_t i = count - std::min(count, kRecentAccesses); i < count; ++i) {
    if (!repeats(access, accesses[i])) continue;
    accesses[i] = access;
    return;
  }
  if (count >= kShortList && count == accesses.capacity()) {
    drop_superseded();
    if (2 * accesses.size() > count) accesses.reserve(2 * count);
  }
  if (accesses.size() >= most) {
    crowded_ |= access.bytes;
  } else {
    accesses.push_back(access);
  }
}

/// Whoever is ordered after a lane's access is ordered after its earlier ones to the same bytes.
void AccessList::drop_superseded() {
  std::ranges::stable_sort(accesses, [](const Access& a, const Access& b) {
    return origin_of(a) != origin_of(b) ? origin_of(a) < origin_of(b) : a.actor.time > b.actor.time;
  });
  std::array<ByteMask, 32> covered{};
  for (size_t i = 0; i < accesses.size(); ++i) {
    Access& access = accesses[i];
    if (i > 0 && origin_of(access) != origin_of(accesses[i - 1])) covered = {};
    ByteMask news = 0;
    for (Lanes left = access.lanes; left != 0; left &= left - 1) {
      const auto lane = static_cast<uint32_t>(std::countr_zero(left));
      news |= access.bytes_of(lane) & ~covered[lane];
      covered[lane] |= access.bytes_of(lane);
    }
    if (news == 0) access.bytes = 0;
  }
  tidy(0);
}

void AccessList::tidy(ByteMask written) {
  crowded_ &= ~written;
  std::erase_if(accesses, [](const Access& access) { return access.bytes == 0; });
}

Line::Strong& Line::ensure_strong() {
  std::pmr::polymorphic_allocator<> memory = reads.accesses.get_allocator();
  if (!strong)
    strong = memory.new_object<Strong>(
        Strong{AccessList(memory.resource()), AccessList(memory.resource())});
  return *strong;
}

Line::Values& Line::ensure_values() {
  std::pmr::polymorphic_allocator<> memory = reads.accesses.get_allocator();
  if (!values) values = memory.new_object<Values>();
  return *values;
}

Line* GlobalShadow::Shard::page(uint64_t number, BlockStore& store) {
  if (!memory) memory.emplace(store);
  std::pmr::polymorphic_allocator<> allocator(&*memory);
  if (!pages) pages = allocator.new_object<Pages>();
  if (const auto found = pages->find(number); found != pages->end()) return found->second;
  Line* const lines = allocator.allocate_object<Line>(kPageLines);
  for (size_t i = 0; i < kPageLines; ++i) std::construct_at(lines + i, *memory);
  return (*pages)[number] = lines;
}

void GlobalShadow::read_somewhere_in(const trace::TensorMap& tensor, uint64_t element_bytes) {
  constexpr uint64_t kInterleavedBytes = 32;
  uint64_t bytes =
      tensor.global_dim[0] * (tensor.interleave != 0 ? kInterleavedBytes : element_bytes);
  for (size_t i = 1; i < std::min<size_t>(tensor.rank, tensor.global_dim.size()); ++i)
    bytes += (tensor.global_dim[i] - 1) * tensor.global_strides[i - 1];
  const std::lock_guard lock(tensors_mutex_);
  tensors_.emplace(tensor.global_address / kLineBytes,
                   (tensor.global_address + bytes - 1) / kLineBytes);
}

bool GlobalShadow::has_write_under_such_a_read() const {
  if (tensors_.empty()) return false;
  const auto is_read = [&](uint64_t line) {
    return std::ranges::any_of(
        tensors_, [&](const auto& lines) { return lines.first <= line && line <= lines.second; });
  };
  for (const Shard& shard : shards_) {
    if (!shard.pages) continue;
    for (const auto& [number, page] : *shard.pages) {
      for (size_t i = 0; i < kPageLines; ++i) {
        const Line& line = page[i];
        const bool is_written =
            !line.writes.accesses.empty() || (line.strong && !line.strong->writes.accesses.empty());
        if (is_written && is_read(number * kPageLines + i)) return true;
      }
    }
  }
  return false;
}

Line* LocalShadow::find(uint64_t line) {
  if (line >= kMostLocalLines) return nullptr;
  if (!memory_) memory_ = std::make_unique<Memory>();
  while (line >= lines_.size()) lines_.emplace_back(memory_->lines);
  return &lines_[line];
}

}  // namespace warplens::analysis::race
