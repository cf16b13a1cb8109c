#include "sass/encoder.h"

#include "sass/relocate.h"
#include "support/result.h"

namespace warplens::sass {
namespace {

// Probes are bound by memory, so every latency here is a safe maximum over all architectures.
constexpr unsigned kRegisterLatency = 8;
constexpr unsigned kPredicateLatency = kLongestStall;
constexpr unsigned kScoreboardLatency = 2;
constexpr unsigned kBranchLatency = 5;

constexpr Field kGuard{12, 4};
constexpr Field kDestination{16, 8};
constexpr Field kSourceA{24, 8};
constexpr Field kSourceB{32, 8};
constexpr Field kImmediate{32, 32};
constexpr Field kSourceC{64, 8};
constexpr Field kAddressOffset{40, 24};
constexpr Field kConstantOffset{38, 16};
constexpr Field kMemorySize{73, 3};
constexpr Field kMemoryOrder{77, 4};
constexpr Field kSpecial{72, 8};
constexpr Field kComparison{76, 3};
constexpr Field kPredicateResult{81, 3};
constexpr Field kPredicateSource{87, 4};

constexpr uint64_t kAllPredicates = 0x7f;

uint64_t predicate_bits(Predicate predicate) {
  return predicate.index | (predicate.negated ? 8U : 0U);
}

uint64_t size_bits(Width width) { return width == Width::k32 ? 4 : width == Width::k64 ? 5 : 6; }

uint64_t order_bits(Coherence coherence) {
  return coherence == Coherence::kReadOnly ? 0x4 : coherence == Coherence::kDevice ? 0x7 : 0xa;
}

/// Fills in an opcode's fixed bits field by field, noting the registers as it goes.
class Form {
 public:
  Form(uint64_t high, uint64_t opcode, unsigned stall) {
    op_.word = Word(high, opcode);
    op_.word.set(kGuard, Predicate::kTrueIndex);
    op_.word.set(kWriteScoreboard, kNoScoreboard).set(kReadScoreboard, kNoScoreboard);
    op_.stall = stall;
    set_stall(op_.word, stall);
  }

  Form& late() {
    op_.late = true;
    return *this;
  }
  Form& writes(Reg reg, Width width = Width::k32) {
    return name(kDestination, reg, width, op_.writes);
  }
  Form& reads(Field field, Reg reg, Width width = Width::k32) {
    return name(field, reg, width, op_.reads);
  }
  Form& writes(Predicate predicate) {
    ensure(!predicate.uniform && !predicate.negated, "a result is a plain predicate");
    return set(kPredicateResult, predicate.index);
  }
  Form& reads(Predicate predicate) {
    ensure(!predicate.uniform, "this field takes no uniform predicate");
    return set(kPredicateSource, predicate_bits(predicate));
  }
  Form& offset(int32_t bytes) {
    ensure(bytes >= -(1 << 23) && bytes < 1 << 23, "an address offset has 24 bits");
    return set(kAddressOffset, bytes);
  }
  Form& at(GlobalRef address) {
    return reads(kSourceA, address.pair, Width::k64).offset(address.offset);
  }
  Form& set(Field field, uint64_t value) {
    op_.word.set(field, value);
    return *this;
  }

  operator Op() const { return op_; }

 private:
  Form& name(Field field, Reg reg, Width width, RegisterSet& used) {
    const auto words = static_cast<unsigned>(width);
    ensure(reg == kRZ || number(reg) % words == 0, "a wide operand is aligned");
    used |= register_range(reg, words);
    return set(field, number(reg));
  }

  Op op_;
};

Form alu(uint64_t high, uint64_t opcode) { return {high, opcode, kRegisterLatency}; }
Form logic(uint64_t high, uint64_t opcode) { return {high, opcode, kPredicateLatency}; }
Form late(uint64_t high, uint64_t opcode) { return Form(high, opcode, kScoreboardLatency).late(); }

}  // namespace

Op Op::when(Predicate guard) const {
  ensure(!guard.uniform, "probes run on the per-lane datapath");
  Op guarded = *this;
  guarded.word.set(kGuard, predicate_bits(guard));
  return guarded;
}

Op Encoder::nop(unsigned stall) { return Form(0, 0x918, stall); }

Op Encoder::move(Reg to, Reg from) { return alu(0xf00, 0x202).writes(to).reads(kSourceB, from); }

Op Encoder::move(Reg to, uint32_t value) {
  return alu(0xf00, 0x802).writes(to).set(kImmediate, value);
}

Op Encoder::move(Reg to, UniformReg from) {
  return alu(0x8000f00, 0xc02).writes(to).set(kSourceB, number(from));
}

Op Encoder::move(UniformReg to, Reg from) const {
  Op op = logic(0xe0000, arch_.late_uniform_moves() ? 0x3c2 : 0x2ca)
              .set(kDestination, number(to))
              .reads(kSourceA, from);
  // Only per-lane registers are followed, so `from` stands in for the result.
  op.late = arch_.late_uniform_moves();
  if (op.late) op.writes = op.reads;
  return op;
}

Op Encoder::read_nanoseconds(Reg to) { return logic(0x5200, 0x805).writes(to); }

Op Encoder::read(Reg to, SpecialReg from) {
  return late(0, 0x919).writes(to).set(kSpecial, static_cast<uint8_t>(from));
}

Op Encoder::add(Reg to, Reg a, int32_t value, Reg b) {
  return alu(0x7ffe000, 0x810)
      .writes(to)
      .reads(kSourceA, a)
      .set(kImmediate, value)
      .reads(kSourceC, b);
}

Op Encoder::subtract(Reg to, Reg a, int32_t value, Reg b) {
  constexpr Field kNegateC{75, 1};
  Op op = add(to, a, value, b);
  op.word.set(kNegateC, 1);
  return op;
}

Op Encoder::multiply_add(Reg to, Reg a, Reg b, Reg c) {
  return alu(0x78e0200, 0x224).writes(to).reads(kSourceA, a).reads(kSourceB, b).reads(kSourceC, c);
}

Op Encoder::index(Reg to_pair, Reg a, Reg b, Reg base_pair) {
  return alu(0x78e0000, 0x225)
      .writes(to_pair, Width::k64)
      .reads(kSourceA, a)
      .reads(kSourceB, b)
      .reads(kSourceC, base_pair, Width::k64);
}

Op Encoder::index(Reg to_pair, Reg a, int32_t b, Reg base_pair) {
  return alu(0x78e0200, 0x825)
      .writes(to_pair, Width::k64)
      .reads(kSourceA, a)
      .set(kImmediate, b)
      .reads(kSourceC, base_pair, Width::k64);
}

Op Encoder::bit_and(Reg to, Reg a, Reg b) {
  return alu(0x78ec0ff, 0x212).writes(to).reads(kSourceA, a).reads(kSourceB, b);
}

Op Encoder::bit_and(Reg to, Reg a, uint32_t mask) {
  return alu(0x78ec0ff, 0x812).writes(to).reads(kSourceA, a).set(kImmediate, mask);
}

Op Encoder::bit_xor(Reg to, Reg a, Reg b) {
  return alu(0x78e3cff, 0x212).writes(to).reads(kSourceA, a).reads(kSourceB, b);
}

Op Encoder::shift_right(Reg to, Reg a, Reg bits) {
  return alu(0x11600, 0x219)
      .writes(to)
      .reads(kSourceA, kRZ)
      .reads(kSourceB, bits)
      .reads(kSourceC, a);
}

Op Encoder::shift_right(Reg to, Reg a, uint32_t bits) {
  return alu(0x11600, 0x819)
      .writes(to)
      .reads(kSourceA, kRZ)
      .set(kImmediate, bits)
      .reads(kSourceC, a);
}

Op Encoder::highest_bit(Reg to, Reg a) {
  return late(0xe0000, 0x300).writes(to).reads(kSourceB, a);
}

Op Encoder::compare(Predicate to, Reg a, Compare comparison, Reg b) {
  return logic(0x3f00270, 0x20c)
      .writes(to)
      .reads(kSourceA, a)
      .reads(kSourceB, b)
      .set(kComparison, static_cast<uint8_t>(comparison));
}

Op Encoder::both(Predicate to, Predicate a, Predicate b) {
  constexpr Field kThirdIsUniform{67, 1};
  constexpr Field kThird{68, 4};
  return logic(0x70f000, 0x81c)
      .writes(to)
      .reads(a)
      .set(kThird, predicate_bits(b))
      .set(kThirdIsUniform, b.uniform ? 1 : 0);
}

Op Encoder::save_predicates(Reg to) {
  return logic(0, 0x803).writes(to).reads(kSourceA, kRZ).set(kImmediate, kAllPredicates);
}

Op Encoder::restore_predicates(Reg from, uint8_t mask) {
  return logic(0, 0x804).reads(kSourceA, from).set(kImmediate, mask & kAllPredicates);
}

Op Encoder::ballot(Reg to, Predicate vote) {
  return alu(0x100, 0x806).writes(to).writes(kPT).reads(vote);
}

Op Encoder::any(Predicate to, Predicate vote) {
  return logic(0x100, 0x806).writes(kRZ).writes(to).reads(vote);
}

Op Encoder::shuffle(Reg to, Reg value, Reg lane) {
  constexpr Field kLastLane{40, 13};
  return late(0xe0000, 0x589)
      .writes(to)
      .reads(kSourceA, value)
      .reads(kSourceB, lane)
      .set(kLastLane, 31);
}

Op Encoder::load_constant(Reg to, Width width, uint32_t offset) {
  ensure(offset < 0x8000, "a constant's offset is a signed 16-bit number");
  return Form(0, 0xb82, kRegisterLatency)
      .late()
      .writes(to, width)
      .reads(kSourceA, kRZ)
      .set(kConstantOffset, offset)
      .set(kMemorySize, size_bits(width));
}

Op Encoder::load_stack(Reg to, Width width, int32_t offset) {
  return late(0x100000, 0x983)
      .writes(to, width)
      .reads(kSourceA, kStackPointer)
      .offset(offset)
      .set(kMemorySize, size_bits(width));
}

Op Encoder::store_stack(int32_t offset, Reg from, Width width) {
  return late(0x100000, 0x387)
      .reads(kSourceA, kStackPointer)
      .offset(offset)
      .reads(kSourceB, from, width)
      .set(kMemorySize, size_bits(width));
}

// Global accesses take the form `[Rn.64+URZ]`, which needs no descriptor in a uniform register.

Op Encoder::load(Reg to, Width width, GlobalRef from, Coherence coherence) const {
  return load(to, width, from, UniformReg{arch_.uniform_zero()}, coherence);
}

Op Encoder::load(Reg to, Width width, GlobalRef from, UniformReg base, Coherence coherence) {
  constexpr Field kBaseIsPair{90, 1};  // RZ is no pair.
  return late(0x81e0100, 0x981)
      .set(kBaseIsPair, from.pair != kRZ ? 1 : 0)
      .writes(to, width)
      .at(from)
      .set(kSourceB, number(base))
      .set(kMemorySize, size_bits(width))
      .set(kMemoryOrder, order_bits(coherence));
}

Op Encoder::store(GlobalRef to, Reg from, Width width, Coherence coherence) const {
  ensure(coherence != Coherence::kReadOnly, "a store is not read-only");
  return late(0xc100100, 0x986)
      .at(to)
      .reads(kSourceB, from, width)
      .set(kSourceC, arch_.uniform_zero())
      .set(kMemorySize, size_bits(width))
      .set(kMemoryOrder, order_bits(coherence));
}

Op Encoder::fetch_add(Reg to_pair, GlobalRef at, Reg value_pair) const {
  ensure(at.offset == 0, "the top bit of an atomic's offset has another use from sm_100");
  return late(0x81ee500, 0x9a8)
      .writes(to_pair, Width::k64)
      .at(at)
      .reads(kSourceB, value_pair, Width::k64)
      .set(kSourceC, arch_.uniform_zero())
      .set({arch_.atomic_wide_address_bit(), 1}, 1);
}

Op Encoder::bulk_prefetch(UniformReg address_pair, UniformReg size) {
  return logic(0x8000000, 0x3bc).set(kSourceA, number(address_pair)).set(kSourceC, number(size));
}

Op Encoder::warpgroup_arrive() { return logic(0, 0x9c5); }

Op Encoder::warpgroup_wait(unsigned pending_groups) {
  constexpr Field kWaits{47, 1};
  constexpr Field kPending{72, 3};
  return logic(0x10000, 0x9c5).set(kWaits, 1).set(kPending, pending_groups);
}

Op Encoder::system_fence() { return Form(0xb000, 0x992, 6); }

Op Encoder::error_barrier() { return Form(0, 0x9ab, 0); }

Op Encoder::cluster_error_barrier() { return Form(0, 0x5ab, 6); }

Op Encoder::branch(CodeOffset from, CodeOffset to) const {
  Op op = Form(0x3800000, 0x947, kBranchLatency);
  shift_branch(op.word, int64_t{bytes_of(to)} - bytes_of(from) - kInstructionBytes, arch_);
  return op;
}

}  // namespace warplens::sass
