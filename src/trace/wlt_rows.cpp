#include "trace/wlt_rows.h"

#include <bit>
#include <numeric>

#include "support/vectorised.h"
#include "trace/wlt_format.h"

namespace warplens::trace::wlt {
namespace {

char* put_kind(char* out, RowKind kind) {
  *out = static_cast<char>(kind);
  return out + 1;
}

/// As a table, since the compiler makes slower code of a loop's own counter.
constexpr auto kLaneNumbers = [] {
  std::array<uint32_t, kLanes> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

/// Odd, and unrelated to each other.
constexpr auto kLaneWeights = [] {
  std::array<uint32_t, kLanes> weights{};
  uint64_t state = 1;
  for (uint32_t& weight : weights) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    weight = static_cast<uint32_t>(state >> 32) | 1;
  }
  return weights;
}();

}  // namespace

WL_VECTORISED void RowEncoder::set_active_mask(uint32_t mask) {
  for (uint32_t lane = 0; lane < kLanes; ++lane) keep_[lane] = 0 - (mask >> kLaneNumbers[lane] & 1);
  first_lane_ = std::countr_zero(mask) % kLanes;
  last_lane_ = std::bit_width(mask | 1) - 1;
  const uint32_t neighbours = mask & mask >> 1;
  step_from_ = std::countr_zero(neighbours) % kLanes;
  step_to_ = step_from_ + (neighbours != 0);
}

/// The same for rows whose active lanes differ by a constant.
inline uint32_t RowEncoder::hash_of_shape(const uint32_t* lanes) const {
  const uint32_t first = lanes[first_lane_];
  uint32_t hash = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint32_t rise = (lanes[lane] - first) & keep_[lane];
    // Round floats differ only in their top bits, which a product would push out.
    hash += (rise ^ rise >> 16) * kLaneWeights[lane];
  }
  return hash;
}

inline char* RowEncoder::put_irregular(char* out, const uint32_t* lanes) {
  const uint32_t hash = hash_of_shape(lanes);
  RawRow& earlier = latest_[hash >> (32 - kHashBits)];
  if (earlier.lanes != nullptr && earlier.hash == hash) {
    const uint32_t shift = lanes[first_lane_] - earlier.lanes[first_lane_];
    uint32_t mismatch = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      mismatch |= lanes[lane] ^ ((earlier.lanes[lane] + shift) & keep_[lane]);
    if (mismatch == 0) {
      out = put_kind(out, shift == 0 ? RowKind::kRepeated : RowKind::kShifted);
      return put_words(put_varint(out, earlier.number), &shift, shift == 0 ? 0 : 1);
    }
  }
  earlier = {lanes, raw_rows_++, hash};
  return put_words(put_kind(out, RowKind::kRaw), lanes, kLanes);
}

inline bool RowEncoder::is_line(const uint32_t* lanes, uint32_t base, uint32_t stride) const {
  uint32_t mismatch = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane)
    mismatch |= lanes[lane] ^ ((base + kLaneNumbers[lane] * stride) & keep_[lane]);
  return mismatch == 0;
}

inline char* RowEncoder::put_row(char* out, const uint32_t* lanes) {
  const uint32_t stride = lanes[step_to_] - lanes[step_from_];
  const uint32_t base = lanes[first_lane_] - first_lane_ * stride;
  if (lanes[last_lane_] == base + last_lane_ * stride) {
    const uint32_t line[] = {base, stride};
    if (stride != 0) {
      if (is_line(lanes, base, stride)) return put_words(put_kind(out, RowKind::kStrided), line, 2);
    } else if (is_line(lanes, base, 0)) {
      if (base == 0) return put_kind(out, RowKind::kZero);
      return put_words(put_kind(out, RowKind::kConstant), line, 1);
    }
  }
  return put_irregular(out, lanes);
}

WL_VECTORISED char* RowEncoder::put(char* out, const uint32_t* rows, size_t count) {
  for (size_t row = 0; row < count; ++row) out = put_row(out, rows + row * kLanes);
  return out;
}

}  // namespace warplens::trace::wlt
