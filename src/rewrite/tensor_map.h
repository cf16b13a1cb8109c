// Reads a CUtensorMap. NVIDIA does not publish its layout; this one was found by varying each
// argument of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col on Hopper.
#pragma once

#include <span>

#include "trace/tma.h"

namespace warplens::rewrite {

/// The half of a map that describes the tensor.
inline constexpr size_t kTensorMapWords = 16;
using TensorMapWords = std::span<const uint32_t, kTensorMapWords>;

trace::TensorMap decode_tensor_map(TensorMapWords words);

/// Fills in all that depends on the map, given the transfer's kind and coordinates.
void apply_tensor_map(TensorMapWords words, trace::TmaTransfer& transfer);

/// Adds what the race model needs of an im2col copy: its tensor, with the channels and the
/// packed corners of its window in place of the box.
void add_im2col_layout(TensorMapWords words, trace::TmaTransfer& transfer);

}  // namespace warplens::rewrite
