// The bytes of TMA copies.
#include <optional>

#include "analysis/race/footprint.h"
#include "analysis/race/footprint_writer.h"
#include "trace/record.h"

namespace warplens::analysis::race {
namespace {

using trace::TmaKind;
using trace::TmaTransfer;

constexpr uint32_t kMaxRank = 5;
constexpr uint32_t kMaxBoxSize = 256;
constexpr uint64_t kMaxTensorSize = uint64_t{1} << 32;
constexpr uint32_t kFirstPackedType = 13;  ///< Elements of 4 and 6 bits, in CUtensorMapDataType.
constexpr uint32_t kSwizzle128 = 3;        ///< In CUtensorMapSwizzle; Blackwell's variants follow.
constexpr uint32_t kLastSwizzle = 6;

/// The elements that a tiled copy takes in each dimension, and the distance between them.
struct Box {
  std::array<uint32_t, kMaxRank> count{1, 1, 1, 1, 1};
  std::array<uint32_t, kMaxRank> step{1, 1, 1, 1, 1};
};

bool has_plain_elements(const TmaTransfer& transfer) {
  return transfer.map.interleave == 0 && transfer.map.data_type < kFirstPackedType &&
         transfer.element_bytes >= 1 && transfer.element_bytes <= 8;
}

std::optional<Box> box_of(const TmaTransfer& transfer) {
  const trace::TensorMap& map = transfer.map;
  if (transfer.kind != TmaKind::kTiled || !has_plain_elements(transfer)) return std::nullopt;
  if (map.rank == 0 || map.rank > kMaxRank || map.rank != transfer.dimensions) return std::nullopt;
  Box box;
  uint64_t bytes = transfer.element_bytes;
  for (uint32_t i = 0; i < map.rank; ++i) {
    // Without interleaving, the innermost dimension is always contiguous.
    if (i > 0) box.step[i] = map.element_strides[i];
    if (box.step[i] == 0 || map.box_dim[i] == 0 || map.box_dim[i] > kMaxBoxSize)
      return std::nullopt;
    box.count[i] = (map.box_dim[i] - 1) / box.step[i] + 1;
    bytes *= box.count[i];
  }
  if (bytes > kMaxSharedBytes || bytes != transfer.byte_count) return std::nullopt;
  return box;
}

bool fits_shared_memory(uint64_t offset, uint64_t bytes) {
  return offset + bytes <= kMaxSharedBytes;
}

/// With a swizzle, each row takes up the whole span, even if it is narrower.
bool add_shared_rows(const TmaTransfer& transfer, uint32_t offset, Footprint& out) {
  const uint64_t width = uint64_t{transfer.map.box_dim[0]} * transfer.element_bytes;
  const uint32_t swizzle = transfer.map.swizzle;
  if (width == 0 || width % kChunkBytes != 0 || transfer.byte_count % width != 0) return false;
  if (offset % kChunkBytes != 0 || swizzle > kLastSwizzle) return false;
  const uint32_t span = kChunkBytes << std::min(swizzle, kSwizzle128);
  const uint64_t pitch = swizzle == 0 ? width : span, rows = transfer.byte_count / width;
  if (width > pitch || rows == 0 || !fits_shared_memory(offset, rows * pitch)) return false;
  // The variants differ only in how they order a line.
  if (swizzle > kSwizzle128 && (width != span || offset % kLineBytes != 0)) return false;
  FootprintWriter(out).add_rows(offset, static_cast<uint32_t>(rows), static_cast<uint32_t>(width),
                                static_cast<uint32_t>(pitch), Swizzle::across(span));
  return true;
}

bool add_dense(uint32_t offset, uint32_t bytes, Footprint& out) {
  if (!fits_shared_memory(offset, bytes)) return false;
  add_range(offset, bytes, out);
  return true;
}

bool add_im2col_shared_side(const TmaTransfer& transfer, uint32_t offset, Footprint& out) {
  if (transfer.map.box_dim[0] != 0)
    return has_plain_elements(transfer) && add_shared_rows(transfer, offset, out);
  // Without the layout, take rows to fill their span: then whole lines fit any swizzle.
  return transfer.byte_count != 0 && (offset | transfer.byte_count) % kLineBytes == 0 &&
         add_dense(offset, transfer.byte_count, out);
}

bool add_tile(const TmaTransfer& transfer, Box box, Footprint& out) {
  const trace::TensorMap& map = transfer.map;
  // From here on, the box is its part inside the tensor.
  std::array<uint64_t, kMaxRank> pitch{};
  uint64_t corner = map.global_address;
  for (uint32_t i = 0; i < map.rank; ++i) {
    if (map.global_dim[i] > kMaxTensorSize) return false;
    const int64_t start = transfer.coordinates[i], step = box.step[i];
    const auto steps_below = [&](int64_t bound) {
      return std::clamp<int64_t>((bound - start + step - 1) / step, 0, box.count[i]);
    };
    const int64_t first = steps_below(0),
                  end = steps_below(static_cast<int64_t>(map.global_dim[i]));
    if (first == end) return true;
    const uint64_t stride = i == 0 ? transfer.element_bytes : map.global_strides[i - 1];
    box.count[i] = static_cast<uint32_t>(end - first);
    corner += static_cast<uint64_t>(start + first * step) * stride;
    pitch[i] = box.step[i] * stride;
  }
  FootprintWriter writer(out);
  for (uint32_t w = 0; w < box.count[4]; ++w) {
    for (uint32_t z = 0; z < box.count[3]; ++z) {
      for (uint32_t y = 0; y < box.count[2]; ++y) {
        const uint64_t plane = corner + w * pitch[4] + z * pitch[3] + y * pitch[2];
        for (uint32_t x = 0; x < box.count[1]; ++x)
          writer.add(plane + x * pitch[1], box.count[0] * pitch[0]);
      }
    }
  }
  return true;
}

/// A store has no offsets, so with corners of zero it takes the tensor's pixels in their order.
bool add_im2col_store(const TmaTransfer& transfer, Footprint& out) {
  const trace::TensorMap& map = transfer.map;
  const uint32_t channels = map.box_dim[0], rank = map.rank;
  if (transfer.destination.space != static_cast<uint32_t>(trace::MemorySpace::kGlobal) ||
      !has_plain_elements(transfer) || channels == 0 || map.box_dim[1] != 0 || rank < 3 ||
      rank > kMaxRank || transfer.element_count > kMaxSharedBytes) {
    return false;
  }
  std::array<uint64_t, kMaxRank> at{};
  for (uint32_t i = 0; i < rank; ++i) {
    at[i] = static_cast<uint32_t>(transfer.coordinates[i]);
    const bool is_spatial = i > 0 && i + 1 < rank;
    if (transfer.coordinates[i] < 0 || map.element_strides[i] != 1 ||
        (is_spatial && at[i] >= map.global_dim[i]))
      return false;
  }
  if (at[0] >= map.global_dim[0]) return true;
  const uint64_t bytes =
      std::min<uint64_t>(channels, map.global_dim[0] - at[0]) * transfer.element_bytes;
  FootprintWriter writer(out);
  for (uint32_t left = transfer.element_count / channels;
       left > 0 && at[rank - 1] < map.global_dim[rank - 1]; --left) {
    uint64_t address = map.global_address + at[0] * transfer.element_bytes;
    for (uint32_t i = 1; i < rank; ++i) address += at[i] * map.global_strides[i - 1];
    writer.add(address, bytes);
    for (uint32_t i = 1; ++at[i] == map.global_dim[i] && i + 1 < rank; ++i) at[i] = 0;
  }
  return true;
}

}  // namespace

void add_range(uint64_t address, uint64_t bytes, Footprint& out) {
  FootprintWriter(out).add(address, bytes);
}

bool add_shared_side(const TmaTransfer& transfer, uint32_t offset, Footprint& out) {
  if (transfer.is_prefetch != 0) return true;
  switch (transfer.kind) {
    case TmaKind::kBulk: return add_dense(offset, transfer.byte_count, out);
    case TmaKind::kTiled: return box_of(transfer) && add_shared_rows(transfer, offset, out);
    case TmaKind::kIm2col: return add_im2col_shared_side(transfer, offset, out);
  }
  return false;
}

bool add_global_side(const TmaTransfer& transfer, Footprint& out) {
  if (transfer.is_prefetch != 0) return true;
  if (transfer.kind == TmaKind::kIm2col) return add_im2col_store(transfer, out);
  if (transfer.kind != TmaKind::kBulk) {
    const auto box = box_of(transfer);
    return box && add_tile(transfer, *box, out);
  }
  if (transfer.byte_count > kMaxSharedBytes) return false;
  constexpr auto kGlobal = static_cast<uint32_t>(trace::MemorySpace::kGlobal);
  if (transfer.source.space == kGlobal || transfer.destination.space == kGlobal)
    add_range(transfer.address, transfer.byte_count, out);
  return true;
}

}  // namespace warplens::analysis::race
