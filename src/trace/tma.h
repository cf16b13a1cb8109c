// The payload of a tma_trace record: one copy by the tensor memory accelerator.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

namespace warplens::trace {

/// What cuTensorMapEncodeTiled was given. Enums have cuda.h's values; unused dimensions are zero.
struct TensorMap {
  uint64_t global_address = 0;
  std::array<uint64_t, 5> global_dim{};
  std::array<uint64_t, 4> global_strides{};
  std::array<uint32_t, 5> box_dim{};
  std::array<uint32_t, 5> element_strides{};
  uint32_t rank = 0;
  uint32_t data_type = 0;
  uint32_t interleave = 0;
  uint32_t swizzle = 0;
  uint32_t l2_promotion = 0;
  uint32_t oob_fill = 0;

  bool operator==(const TensorMap&) const = default;
};

/// One end of a copy. The addresses count only in shared and distributed shared memory, where the
/// low 24 bits are the offset and the rest is the CTA's rank in its cluster.
struct TmaSide {
  uint32_t space = 0;  ///< A MemorySpace.
  uint32_t data_address = 0;
  uint32_t has_mbarrier = 0;
  uint32_t mbarrier_address = 0;

  bool operator==(const TmaSide&) const = default;
};

enum class TmaKind : uint32_t { kBulk, kTiled, kIm2col };

/// Copied into and out of the payload's words as it is.
struct TmaTransfer {
  TmaKind kind = TmaKind::kBulk;
  uint32_t is_prefetch = 0;
  uint32_t is_multicast = 0;
  uint32_t multicast_cta_mask = 0;
  uint32_t element_count = 0;  ///< In the box, inside the tensor or not; bytes for a bulk copy.
  uint32_t element_bytes = 0;  ///< Rounded up; 1 for a bulk copy.
  uint32_t byte_count = 0;
  uint32_t operand_bytes = 0;  ///< Of the registers that described the copy: `tma_param_size`.
  TmaSide source;
  TmaSide destination;
  /// `desc_addr`: the tensor's base, or a bulk copy's end in global memory, else its source.
  uint64_t address = 0;

  // For kTiled and kIm2col.
  uint32_t dimensions = 0;
  std::array<int32_t, 5> coordinates{};

  uint64_t elements_out_of_bounds = 0;  ///< For kTiled.
  /// For kIm2col, at most what lays out shared memory: the type, the interleave, the swizzle, and
  /// the channels in a pixel as `box_dim[0]`. NDJSON has no keys for those.
  TensorMap map;

  bool operator==(const TmaTransfer&) const = default;
};

static_assert(std::has_unique_object_representations_v<TmaTransfer>);

inline constexpr uint32_t kTmaTransferWords = sizeof(TmaTransfer) / 4;

}  // namespace warplens::trace
