#pragma once

#include <bitset>
#include <cstdint>

namespace warplens::sass {

/// A per-lane register.
enum class Reg : uint8_t {};

/// A per-warp register. The number of URZ depends on the architecture.
enum class UniformReg : uint8_t {};

inline constexpr Reg kStackPointer{1};
inline constexpr Reg kRZ{255};

constexpr uint8_t number(Reg reg) { return static_cast<uint8_t>(reg); }
constexpr uint8_t number(UniformReg reg) { return static_cast<uint8_t>(reg); }

/// A later word of a wide operand. Every word of RZ is RZ.
constexpr Reg operator+(Reg reg, unsigned words) {
  return number(reg) + words >= number(kRZ) ? kRZ : Reg(number(reg) + words);
}

using RegisterSet = std::bitset<256>;

inline RegisterSet register_range(Reg first, unsigned count) {
  RegisterSet set;
  for (unsigned i = 0; i < count; ++i) set.set(number(first + i));
  return set.reset(number(kRZ));
}

struct Predicate {
  static constexpr uint8_t kTrueIndex = 7;

  uint8_t index = kTrueIndex;
  bool negated = false;
  bool uniform = false;

  bool is_constant() const { return index == kTrueIndex; }
  bool always() const { return is_constant() && !negated; }
  bool never() const { return is_constant() && negated; }
  Predicate operator!() const { return {index, !negated, uniform}; }
  bool operator==(const Predicate&) const = default;
};

inline constexpr Predicate kPT{};

}  // namespace warplens::sass
