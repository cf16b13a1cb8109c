// Stores the rows of lanes of one wlt chunk.
#pragma once

#include <array>
#include <cstring>

#include "trace/record.h"

namespace warplens::trace::wlt {

inline char* put_varint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline char* put_words(char* out, const uint32_t* words, size_t count) {
  if (count > 0) std::memcpy(out, words, count * sizeof *words);
  return out + count * sizeof *words;
}

/// Most irregular rows repeat an earlier one, as a register that is read again or an address that
/// has moved on. Naming that one is far cheaper than having zstd find it.
class RowEncoder {
 public:
  void set_active_mask(uint32_t mask);

  /// A row takes at most a byte more than its lanes. `rows` must outlive the encoder.
  char* put(char* out, const uint32_t* rows, size_t count);

 private:
  static constexpr int kHashBits = 10;

  struct RawRow {
    const uint32_t* lanes = nullptr;
    uint32_t number = 0;
    uint32_t hash = 0;
  };

  char* put_row(char* out, const uint32_t* lanes);
  bool is_line(const uint32_t* lanes, uint32_t base, uint32_t stride) const;
  char* put_irregular(char* out, const uint32_t* lanes);
  uint32_t hash_of_shape(const uint32_t* lanes) const;

  alignas(64) std::array<uint32_t, kLanes> keep_{};
  uint32_t first_lane_ = 0;
  uint32_t last_lane_ = 0;
  uint32_t step_from_ = 0;  ///< With step_to_, two adjacent active lanes; one lane if none are.
  uint32_t step_to_ = 0;
  uint32_t raw_rows_ = 0;
  std::array<RawRow, size_t{1} << kHashBits> latest_{};
};

}  // namespace warplens::trace::wlt
