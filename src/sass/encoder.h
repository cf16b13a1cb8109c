// Encodes the instructions that probes are made of.
#pragma once

#include "sass/arch.h"
#include "sass/registers.h"
#include "sass/word.h"

namespace warplens::sass {

/// An encoded instruction, with what a scheduler needs to fill in its control bits.
struct Op {
  Word word;
  RegisterSet reads;
  RegisterSet writes;
  unsigned stall = 0;  ///< Cycles after which any instruction may follow.
  bool late = false;   ///< Needs scoreboards.

  /// The same instruction under a guard.
  Op when(Predicate guard) const;
};

enum class Width : uint8_t { k32 = 1, k64 = 2, k128 = 4 };

enum class Coherence : uint8_t {
  kReadOnly,  ///< May be cached for the whole launch.
  kDevice,
  kSystem,  ///< Sees the host, and is seen by it.
};

enum class SpecialReg : uint8_t {
  kLaneId = 0x00,
  kWarpSlot = 0x03,  ///< From bit 8.
  kThreadX = 0x21,
  kThreadY = 0x22,
  kThreadZ = 0x23,
  kCtaX = 0x25,
  kCtaY = 0x26,
  kCtaZ = 0x27,
  kSharedWindowHigh = 0x2f,
  kSm = 0x43,
  kClock = 0x50,
  kClusterRank = 0x88,
};

/// Signed comparisons.
enum class Compare : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kNotEqual = 5 };

/// A 64-bit address in a register pair, plus a constant.
struct GlobalRef {
  Reg pair;
  int32_t offset = 0;
};

class Encoder {
 public:
  explicit Encoder(const Arch& arch) : arch_(arch) {}

  static Op nop(unsigned stall);
  static Op move(Reg to, Reg from);
  static Op move(Reg to, uint32_t value);
  static Op move(Reg to, UniformReg from);
  Op move(UniformReg to, Reg from) const;  ///< Needs a pause before `to` is used.
  static Op read(Reg to, SpecialReg from);
  static Op read_nanoseconds(Reg to);  ///< The low word of the global timer.

  static Op add(Reg to, Reg a, int32_t value, Reg b = kRZ);       ///< a + value + b
  static Op subtract(Reg to, Reg a, int32_t value, Reg b);        ///< a + value - b
  static Op multiply_add(Reg to, Reg a, Reg b, Reg c);            ///< a * b + c
  static Op index(Reg to_pair, Reg a, Reg b, Reg base_pair);      ///< Unsigned a * b + base
  static Op index(Reg to_pair, Reg a, int32_t b, Reg base_pair);  ///< Signed a * b + base
  static Op bit_and(Reg to, Reg a, Reg b);
  static Op bit_and(Reg to, Reg a, uint32_t mask);
  static Op bit_xor(Reg to, Reg a, Reg b);
  static Op shift_right(Reg to, Reg a, uint32_t bits);
  static Op shift_right(Reg to, Reg a, Reg bits);
  static Op highest_bit(Reg to, Reg a);

  static Op compare(Predicate to, Reg a, Compare comparison, Reg b);
  /// to = a && b. Only `b` may be uniform.
  static Op both(Predicate to, Predicate a, Predicate b);
  static Op save_predicates(Reg to);
  static Op restore_predicates(Reg from, uint8_t mask);

  /// Over the lanes that are executing, whichever they are.
  static Op ballot(Reg to, Predicate vote);
  static Op any(Predicate to, Predicate vote);
  static Op shuffle(Reg to, Reg value, Reg lane);

  /// From constant bank 0, where the kernel's parameters are.
  static Op load_constant(Reg to, Width width, uint32_t offset);
  static Op load_stack(Reg to, Width width, int32_t offset);
  static Op store_stack(int32_t offset, Reg from, Width width);
  Op load(Reg to, Width width, GlobalRef from, Coherence coherence) const;
  /// From `from` plus the pair that starts at `base`.
  static Op load(Reg to, Width width, GlobalRef from, UniformReg base, Coherence coherence);
  Op store(GlobalRef to, Reg from, Width width, Coherence coherence) const;
  Op fetch_add(Reg to_pair, GlobalRef at, Reg value_pair) const;

  /// Has the TMA unit fetch `size` times 16 bytes into the L2 cache.
  static Op bulk_prefetch(UniformReg address_pair, UniformReg size);
  static Op warpgroup_arrive();
  static Op warpgroup_wait(unsigned pending_groups);

  /// A release at system scope is these in order, the last only where Arch::has_clusters().
  static Op system_fence();
  static Op error_barrier();
  static Op cluster_error_barrier();

  Op branch(CodeOffset from, CodeOffset to) const;

 private:
  Arch arch_;
};

}  // namespace warplens::sass
