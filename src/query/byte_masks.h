// Tests 64 bytes of text at once, giving one bit for each, the first byte's lowest. There is one
// class for each width of vector that a processor may have.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace warplens::query {

inline constexpr size_t kMaskBytes = 64;

/// For any processor.
class Masks128 {
 public:
  explicit Masks128(const char* text) { std::memcpy(parts_, text, sizeof parts_); }

  uint64_t equal(uint8_t byte) const {
    return gather([=](Lanes lanes) { return lanes == byte; });
  }
  uint64_t between(uint8_t low, uint8_t high) const {
    return gather([=](Lanes lanes) { return lanes - low <= static_cast<uint8_t>(high - low); });
  }

 private:
  using Lanes = uint8_t __attribute__((vector_size(16)));
  using Flags = int8_t __attribute__((vector_size(16)));

  static uint64_t bits(Flags flags) {
#ifdef __x86_64__
    return static_cast<uint32_t>(_mm_movemask_epi8(reinterpret_cast<__m128i>(flags)));
#else
    std::array<uint64_t, 2> halves{};
    std::memcpy(halves.data(), &flags, sizeof flags);
    // Each byte keeps a bit of its own, and the product adds them up in the top byte.
    for (uint64_t& half : halves) half = (half & 0x8040201008040201) * 0x0101010101010101 >> 56;
    return halves[0] | halves[1] << 8;
#endif
  }

  template <typename Test>
  uint64_t gather(Test test) const {
    return bits(test(parts_[0])) | bits(test(parts_[1])) << 16 | bits(test(parts_[2])) << 32 |
           bits(test(parts_[3])) << 48;
  }

  Lanes parts_[4];
};

#ifdef __x86_64__

class Masks256 {
 public:
  explicit Masks256(const char* text) : text_(text) {}

  [[gnu::target("avx2")]] uint64_t equal(uint8_t byte) const {
    return bits(half(0) == byte, half(1) == byte);
  }
  [[gnu::target("avx2")]] uint64_t between(uint8_t low, uint8_t high) const {
    const uint8_t span = high - low;
    return bits(half(0) - low <= span, half(1) - low <= span);
  }

 private:
  using Lanes = uint8_t __attribute__((vector_size(32)));
  using Flags = int8_t __attribute__((vector_size(32)));

  [[gnu::target("avx2")]] Lanes half(size_t index) const {
    Lanes lanes;
    std::memcpy(&lanes, text_ + index * sizeof lanes, sizeof lanes);
    return lanes;
  }
  [[gnu::target("avx2")]] static uint64_t bits(Flags first, Flags second) {
    const uint32_t low = _mm256_movemask_epi8(reinterpret_cast<__m256i>(first));
    const uint32_t high = _mm256_movemask_epi8(reinterpret_cast<__m256i>(second));
    return uint64_t{high} << 32 | low;
  }

  const char* text_;
};

class Masks512 {
 public:
  explicit Masks512(const char* text) : text_(text) {}

  [[gnu::target("avx512bw")]] uint64_t equal(uint8_t byte) const {
    return _mm512_cmpeq_epu8_mask(_mm512_loadu_si512(text_), all(byte));
  }
  [[gnu::target("avx512bw")]] uint64_t between(uint8_t low, uint8_t high) const {
    const __m512i lanes = _mm512_loadu_si512(text_);
    return _mm512_mask_cmple_epu8_mask(_mm512_cmpge_epu8_mask(lanes, all(low)), lanes, all(high));
  }

 private:
  [[gnu::target("avx512bw")]] static __m512i all(uint8_t byte) {
    return _mm512_set1_epi8(static_cast<char>(byte));
  }

  const char* text_;
};

#endif

}  // namespace warplens::query
