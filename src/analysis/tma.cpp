#include "analysis/tma.h"

#include <fmt/format.h>

#include "support/text.h"
#include "trace/tma_text.h"

namespace warplens::analysis {
namespace {

using trace::TensorMap;
using trace::TmaKind;
using trace::TmaTransfer;

constexpr size_t kMaxBlockShapes = 64;

/// A damaged trace may claim any rank.
size_t rank_of(const TensorMap& map) { return std::min<size_t>(map.rank, map.box_dim.size()); }

/// The SASS decides, because old traces do not give the spaces.
const char* operation_of(std::string_view sass, const TmaTransfer& transfer) {
  const auto has = [&](std::string_view name) { return sass.find(name) != std::string_view::npos; };
  if (has("UTMAPF") || transfer.is_prefetch != 0) return "prefetch";
  if (has("UTMAREDG")) return "reduce";
  return has("UTMASTG") ? "store" : "load";
}

std::string without_prefix(const std::string& name, std::string_view prefix) {
  return name.starts_with(prefix) ? name.substr(prefix.size()) : name;
}

}  // namespace

void BlockFinder::add(uint64_t warp, const TmaTransfer& transfer) {
  const bool is_store =
      transfer.destination.space == static_cast<uint32_t>(trace::MemorySpace::kGlobal);
  const trace::TmaSide& shared = is_store ? transfer.source : transfer.destination;
  Run& run = runs_[warp];
  if (run.boxes == 0 || run.mbarrier != shared.mbarrier_address ||
      run.next_address != shared.data_address) {
    if (run.boxes > 0) tally(run, transfer.map, seen_);
    run = {.mbarrier = shared.mbarrier_address,
           .low = transfer.coordinates,
           .high = transfer.coordinates};
  }
  ++run.boxes;
  run.next_address = shared.data_address + transfer.byte_count;
  for (size_t i = 0; i < run.low.size(); ++i) {
    run.low[i] = std::min(run.low[i], transfer.coordinates[i]);
    run.high[i] = std::max(run.high[i], transfer.coordinates[i]);
  }
}

void BlockFinder::tally(const Run& run, const TensorMap& map, std::map<Extent, uint64_t>& seen) {
  Extent box{}, block{};
  uint64_t box_volume = 1, block_volume = 1;
  for (size_t i = 0; i < rank_of(map); ++i) {
    box[i] = map.box_dim[i];
    block[i] = static_cast<uint64_t>(int64_t{run.high[i]} - run.low[i]) + box[i];
    box_volume *= box[i];
    block_volume *= block[i];
  }
  // Boxes that leave gaps or overlap are not one block.
  const Extent& shape = block_volume == run.boxes * box_volume ? block : box;
  if (seen.size() < kMaxBlockShapes || seen.contains(shape)) seen[shape] += run.boxes;
}

std::vector<uint64_t> BlockFinder::shape(const TensorMap& map) const {
  std::map<Extent, uint64_t> seen = seen_;
  for (const auto& [warp, run] : runs_) tally(run, map, seen);
  const auto commonest =
      std::ranges::max_element(seen, {}, [](const auto& entry) { return entry.second; });
  std::vector<uint64_t> shape = box_dims(map);
  if (commonest != seen.end()) std::copy_n(commonest->first.begin(), shape.size(), shape.begin());
  std::ranges::reverse(shape);
  return shape;
}

TensorUse* TmaAnalysis::find_or_add(const TmaTransfer& transfer) {
  const auto [first, last] = by_address_.equal_range(transfer.address);
  for (auto entry = first; entry != last; ++entry) {
    TensorUse& use = tensors_[entry->second];
    if (use.kind == transfer.kind && use.map == transfer.map) return &use;
  }
  if (tensors_.size() == kMaxTensors) return nullptr;
  by_address_.emplace(transfer.address, tensors_.size());
  tensors_.push_back(
      {.address = transfer.address,
       .kind = transfer.kind,
       .rank = transfer.kind == TmaKind::kTiled ? transfer.map.rank : transfer.dimensions,
       .element_bytes = transfer.element_bytes,
       .map = transfer.map});
  return &tensors_.back();
}

void TmaAnalysis::add(const trace::Site& site, std::string_view sass, const trace::RecordHead& head,
                      const TmaTransfer& transfer) {
  ++total_ops_;
  if (transfer.kind == TmaKind::kBulk) {
    BulkUse& bulk = bulk_copies_[site.opcode_id];
    if (bulk.counts.total() == 0) bulk = {.pc = site.pc, .sass = std::string(sass)};
    bulk.counts.add(head.cta);
    bulk.bytes += transfer.byte_count;
    bulk.min_bytes = std::min(bulk.min_bytes, transfer.byte_count);
    bulk.max_bytes = std::max(bulk.max_bytes, transfer.byte_count);
    return;
  }
  TensorUse* use = find_or_add(transfer);
  if (use == nullptr) {
    ++unlisted_ops_;
    return;
  }
  ++use->operations[operation_of(sass, transfer)];
  use->instructions.insert(site.opcode_id);
  use->counts.add(head.cta);
  use->bytes += transfer.byte_count;
  if (transfer.is_multicast != 0) ++use->multicast_ops;
  if (transfer.elements_out_of_bounds != 0) ++use->out_of_bounds_ops;
  if (transfer.kind == TmaKind::kTiled && transfer.is_prefetch == 0)
    use->blocks.add(head.warp, transfer);
}

std::string TmaAnalysis::reconstruct_source() const {
  std::string source;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const TensorUse& use = tensors_[i];
    if (use.kind != TmaKind::kTiled) continue;
    std::vector<uint64_t> shape = global_dims(use.map), strides{1};
    for (const uint64_t bytes : global_strides(use.map)) {
      strides.push_back(bytes / std::max(use.element_bytes, 1U));
    }
    std::ranges::reverse(shape);
    std::ranges::reverse(strides);
    source += fmt::format(
        "# ptr_{0}: {1} at {2:#x}\n"
        "desc_{0} = tl.make_tensor_descriptor(ptr_{0}, shape=[{3}], strides=[{4}], "
        "block_shape=[{5}])\n",
        i, to_lower_ascii(data_type_name(use.map)), use.map.global_address, fmt::join(shape, ", "),
        fmt::join(strides, ", "), fmt::join(use.blocks.shape(use.map), ", "));
  }
  return source;
}

std::string data_type_name(const TensorMap& map) {
  return without_prefix(tma_enum_name(trace::TmaEnum::kDataType, map.data_type),
                        "CU_TENSOR_MAP_DATA_TYPE_");
}

std::string swizzle_name(const TensorMap& map) {
  return without_prefix(tma_enum_name(trace::TmaEnum::kSwizzle, map.swizzle),
                        "CU_TENSOR_MAP_SWIZZLE_");
}

std::vector<uint64_t> global_dims(const TensorMap& map) {
  return {map.global_dim.begin(), map.global_dim.begin() + rank_of(map)};
}

std::vector<uint64_t> global_strides(const TensorMap& map) {
  return {map.global_strides.begin(),
          map.global_strides.begin() + (std::max<size_t>(rank_of(map), 1) - 1)};
}

std::vector<uint64_t> box_dims(const TensorMap& map) {
  return {map.box_dim.begin(), map.box_dim.begin() + rank_of(map)};
}

}  // namespace warplens::analysis
