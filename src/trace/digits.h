// Integers as text, for the per-record path. Each function returns the end of its number and may
// scribble on up to kDigitSlack bytes beyond it.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

namespace warplens::trace {

inline constexpr size_t kDigitSlack = 32;
inline constexpr uint32_t kEightDigits = 100'000'000;
inline constexpr uint64_t kAsciiZeros = 0x3030303030303030;

/// The eight decimal digits of `value`, one in each byte, in printing order. It halves all groups
/// at once (4+4, 2+2, 1+1), dividing by multiplication.
inline uint64_t spread_digits(uint32_t value) {
  const uint64_t fours = value / 10000 | uint64_t{value % 10000} << 32;
  const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
  const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
  return tens | (twos - 10 * tens) << 8;
}

inline char* put_eight_digits(char* out, uint32_t value) {
  const uint64_t text = spread_digits(value) | kAsciiZeros;
  std::memcpy(out, &text, sizeof text);
  return out + sizeof text;
}

inline char* put_up_to_eight_digits(char* out, uint32_t value) {
  const uint64_t digits = spread_digits(value);
  const int leading_zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
  const uint64_t text = (digits | kAsciiZeros) >> 8 * leading_zeros;
  std::memcpy(out, &text, sizeof text);
  return out + sizeof text - leading_zeros;
}

inline char* put_decimal(char* out, uint32_t value) {
  if (value < kEightDigits) return put_up_to_eight_digits(out, value);
  const uint32_t top = value / kEightDigits;
  *out = static_cast<char>('0' + top / 10);
  out += top >= 10;
  *out++ = static_cast<char>('0' + top % 10);
  return put_eight_digits(out, value % kEightDigits);
}

inline char* put_decimal(char* out, uint64_t value) {
  if (value < kEightDigits) return put_up_to_eight_digits(out, static_cast<uint32_t>(value));
  const uint64_t top = value / kEightDigits;
  if (top < kEightDigits) {
    out = put_up_to_eight_digits(out, static_cast<uint32_t>(top));
  } else {
    out = put_up_to_eight_digits(out, static_cast<uint32_t>(top / kEightDigits));
    out = put_eight_digits(out, static_cast<uint32_t>(top % kEightDigits));
  }
  return put_eight_digits(out, static_cast<uint32_t>(value % kEightDigits));
}

inline char* put_hex(char* out, uint32_t value) {
  return std::to_chars(out, out + 8, value, 16).ptr;
}

}  // namespace warplens::trace
