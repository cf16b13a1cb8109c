#include "rewrite/tensor_map.h"

#include <algorithm>

namespace warplens::rewrite {
namespace {

/// No field crosses a word. Those with one value for each dimension repeat.
struct MapField {
  unsigned low;
  unsigned width;

  uint32_t of(TensorMapWords words, unsigned dimension = 0) const {
    const unsigned bit = low + dimension * width;
    return static_cast<uint32_t>(words[bit / 32] >> bit % 32 & ((uint64_t{1} << width) - 1));
  }
};

// Ranks, sizes and element strides are stored less one, and global strides in units of 16 bytes.
constexpr MapField kRank{68, 3};
constexpr MapField kType{71, 4};
constexpr MapField kInterleave{75, 2};
constexpr MapField kSwizzle{77, 2};
constexpr MapField kOobFill{79, 1};
constexpr MapField kRoundsToTf32{80, 1};
constexpr MapField kL2Promotion{81, 2};
constexpr MapField kStrideLow{96, 32};
constexpr MapField kStrideHigh{224, 4};
constexpr MapField kDimension{256, 32};
constexpr MapField kElementStride{416, 3};
constexpr MapField kBox{440, 8};
constexpr MapField kIm2colCorners{448, 32};
constexpr MapField kIm2colPixels{480, 10};

struct ElementType {
  uint32_t cuda_id;  ///< A CUtensorMapDataType.
  uint32_t bytes;
};

// clang-format off
constexpr std::array<ElementType, 11> kTypes = {{
    {0, 1}, {1, 2}, {2, 4}, {3, 4}, {4, 8}, {5, 8},  // Integers.
    {6, 2}, {7, 4}, {10, 4}, {8, 8}, {9, 2},         // f16, f32, f32 flushing to zero, f64, bf16.
}};
// clang-format on

ElementType element_type(TensorMapWords words) {
  constexpr uint32_t kTf32 = 11;
  constexpr uint32_t kTf32FlushingToZero = 12;
  // Blackwell's packed types follow in cuda.h's order, and take at most a byte.
  const uint32_t stored = kType.of(words);
  if (stored >= kTypes.size()) return {stored + 2, 1};
  if (kRoundsToTf32.of(words) == 0) return kTypes[stored];
  return {kTypes[stored].cuda_id == 7 ? kTf32 : kTf32FlushingToZero, 4};
}

}  // namespace

trace::TensorMap decode_tensor_map(TensorMapWords words) {
  trace::TensorMap map{.global_address = uint64_t{words[1]} << 32 | words[0],
                       .rank = std::min(kRank.of(words) + 1, 5U),
                       .data_type = element_type(words).cuda_id,
                       .interleave = kInterleave.of(words),
                       .swizzle = kSwizzle.of(words),
                       .l2_promotion = kL2Promotion.of(words),
                       .oob_fill = kOobFill.of(words)};
  for (unsigned i = 0; i < map.rank; ++i) {
    map.global_dim[i] = uint64_t{kDimension.of(words, i)} + 1;
    map.box_dim[i] = kBox.of(words, i) + 1;
    map.element_strides[i] = kElementStride.of(words, i) + 1;
    if (i + 1 == map.rank) break;
    map.global_strides[i] =
        (uint64_t{kStrideHigh.of(words, i)} << 32 | kStrideLow.of(words, i)) * 16;
  }
  return map;
}

void apply_tensor_map(TensorMapWords words, trace::TmaTransfer& transfer) {
  const trace::TensorMap map = decode_tensor_map(words);
  uint64_t elements = 1;
  if (transfer.kind == trace::TmaKind::kIm2col) {
    elements = uint64_t{map.box_dim[0]} * (kIm2colPixels.of(words) + 1);
  } else {
    uint64_t inside = 1;
    for (unsigned i = 0; i < map.rank; ++i) {
      // Without interleaving, the innermost dimension is always contiguous.
      const int64_t step = i == 0 && map.interleave == 0 ? 1 : map.element_strides[i];
      const int64_t count = (map.box_dim[i] + step - 1) / step;
      const auto steps_below = [&](int64_t bound) {
        return std::clamp<int64_t>((bound - transfer.coordinates[i] + step - 1) / step, 0, count);
      };
      elements *= count;
      inside *= steps_below(static_cast<int64_t>(map.global_dim[i])) - steps_below(0);
    }
    transfer.map = map;
    transfer.elements_out_of_bounds = elements - inside;
  }
  transfer.address = map.global_address;
  transfer.element_count = static_cast<uint32_t>(elements);
  transfer.element_bytes = element_type(words).bytes;
  transfer.byte_count = transfer.element_count * transfer.element_bytes;
}

void add_im2col_layout(TensorMapWords words, trace::TmaTransfer& transfer) {
  if (transfer.kind != trace::TmaKind::kIm2col) return;
  transfer.map = decode_tensor_map(words);
  transfer.map.box_dim = {transfer.map.box_dim[0], kIm2colCorners.of(words)};
}

}  // namespace warplens::rewrite
