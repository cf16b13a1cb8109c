// The 128 bits of one instruction, and the fields that all instructions share.
#pragma once

#include <cstdint>

namespace warplens::sass {

inline constexpr uint32_t kInstructionBytes = 16;

/// Bytes from the start of a function. Not a host or device address.
enum class CodeOffset : uint32_t {};

constexpr uint32_t bytes_of(CodeOffset offset) { return static_cast<uint32_t>(offset); }
constexpr size_t index_of(CodeOffset offset) { return bytes_of(offset) / kInstructionBytes; }
constexpr CodeOffset offset_of(size_t index) { return CodeOffset(index * kInstructionBytes); }

struct Field {
  unsigned low;
  unsigned width;  ///< At most 63.

  constexpr uint64_t mask() const { return (uint64_t{1} << width) - 1; }
};

class Word {
 public:
  constexpr Word() = default;
  constexpr Word(uint64_t high, uint64_t low) : low_(low), high_(high) {}

  constexpr uint64_t get(Field field) const {
    return static_cast<uint64_t>(bits() >> field.low) & field.mask();
  }

  /// Keeps only the bits of `value` that fit, which is what signed fields need.
  constexpr Word& set(Field field, uint64_t value) {
    const Bits updated = (bits() & ~(Bits{field.mask()} << field.low)) | Bits{value & field.mask()}
                                                                             << field.low;
    low_ = static_cast<uint64_t>(updated);
    high_ = static_cast<uint64_t>(updated >> 64);
    return *this;
  }

  bool operator==(const Word&) const = default;

 private:
  using Bits = __uint128_t;
  constexpr Bits bits() const { return Bits{high_} << 64 | low_; }

  uint64_t low_ = 0;
  uint64_t high_ = 0;
};

static_assert(sizeof(Word) == kInstructionBytes);

// The hardware does not track dependencies; these bits do. An instruction with a fixed latency is
// followed by enough stall cycles. A late one raises a scoreboard until it has read its operands
// or written its result, and whoever depends on it waits for that scoreboard.
inline constexpr Field kStall{105, 4};
inline constexpr Field kKeepRunning{109, 1};
inline constexpr Field kWriteScoreboard{110, 3};
inline constexpr Field kReadScoreboard{113, 3};
inline constexpr Field kWaitMask{116, 6};
inline constexpr Field kReuse{122, 4};

inline constexpr unsigned kNoScoreboard = 7;
inline constexpr unsigned kAllScoreboards = 0x3f;
inline constexpr unsigned kLongestStall = 15;

constexpr void set_stall(Word& word, unsigned cycles) {
  // The hint to keep running is an illegal encoding beside no stall or a long one.
  word.set(kStall, cycles).set(kKeepRunning, cycles > 0 && cycles < 12 ? 1 : 0);
}

}  // namespace warplens::sass
