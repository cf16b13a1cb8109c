#include "rewrite/delay_probes.h"

#include <algorithm>

#include "rewrite/channel.h"

namespace warplens::rewrite {
namespace {

using sass::Coherence;
using sass::Compare;
using sass::Encoder;
using sass::kRZ;
using sass::Predicate;
using sass::Reg;
using sass::SpecialReg;
using sass::UniformReg;
using sass::Width;

// How long each piece of ballast keeps its unit busy on an H100.
constexpr uint32_t kPrefetchNs = 900;
constexpr uint32_t kHostLoadNs = 1000;
constexpr uint32_t kMostHostLoads = 256;

// Words of the stash. The first holds one descriptor register in each of four lanes.
constexpr unsigned kStashedDescriptors = 0;
constexpr unsigned kStashedPostponed = 1;
constexpr unsigned kDescriptorWords = 4;

UniformReg after(UniformReg first, unsigned words) { return UniformReg(number(first) + words); }

void leave_if_all_lanes_skip(ProbeBuilder& p, Predicate guard, Predicate test) {
  if (guard.always()) return;
  p.emit(Encoder::both(test, sass::kPT, guard));
  p.emit(Encoder::any(test, test));
  p.leave_if(!test);
}

/// Leaves the address of the warp's visit counters in x. Uses y.
void find_visit_row(ProbeBuilder& p) {
  p.load_control_address(p.x);
  p.load_control(p.x.low, Width::k64, p.x, offsetof(ControlBlock, delay_memory));
  p.emit(Encoder::read(p.y.low, SpecialReg::kSm));
  p.emit(Encoder::read(p.y.high, SpecialReg::kWarpSlot));
  p.emit(Encoder::bit_and(p.y.low, p.y.low, kMostSms - 1));
  p.emit(Encoder::shift_right(p.y.high, p.y.high, 8));
  p.emit(Encoder::bit_and(p.y.high, p.y.high, kWarpSlots - 1));
  p.emit(Encoder::index(p.x.low, p.y.low, int32_t{4 * kVisitCounters * kWarpSlots}, p.x.low));
  p.emit(Encoder::index(p.x.low, p.y.high, int32_t{4 * kVisitCounters}, p.x.low));
}

/// Spins on the global timer: a sleep is imprecise, and lets other lanes of the warp run.
class StallProbe {
 public:
  StallProbe(Assembler& out, const ProbeContext& context, const Stall& stall)
      : stall_(stall),
        p_(out, context, {stall.guard}),
        x_(p_.x),
        y_(p_.y),
        deadline_(p_.z.low),
        length_(p_.single),
        test_(p_.take_predicate()) {}

  void emit() {
    // First, so that the probe's own work is part of the delay.
    p_.emit(Encoder::read_nanoseconds(deadline_));
    leave_if_all_lanes_skip(p_, stall_.guard, test_);
    leave_unchosen_launch();
    const trace::DelayTarget& target = stall_.target;
    if (target.cta) leave_other_ctas(*target.cta);
    if (target.cluster_rank) leave_other_ranks(*target.cluster_rank);
    if (target.warp_mask != 0) leave_other_warps(target.warp_mask);
    if (stall_.min_ns == stall_.max_ns) {
      p_.emit(Encoder::move(length_, stall_.max_ns));
    } else {
      draw_length();
    }
    wait();
    p_.finish();
  }

 private:
  void leave_if(Reg a, Compare comparison, Reg b) {
    p_.emit(Encoder::compare(test_, a, comparison, b));
    p_.leave_if(test_);
  }

  /// A graph can run the clone for a launch that was not chosen. Its control block has no shape.
  void leave_unchosen_launch() {
    p_.load_control_address(x_);
    p_.load_control(x_.low, Width::k32, x_, offsetof(ControlBlock, block_x));
    leave_if(x_.low, Compare::kEqual, kRZ);
  }

  void leave_other_ctas(const std::array<uint32_t, 3>& cta) {
    constexpr std::array kAxes{SpecialReg::kCtaX, SpecialReg::kCtaY, SpecialReg::kCtaZ};
    for (size_t axis = 0; axis < kAxes.size(); ++axis) {
      p_.emit(Encoder::read(x_.low, kAxes[axis]));
      p_.emit(Encoder::move(x_.high, cta[axis]));
      leave_if(x_.low, Compare::kNotEqual, x_.high);
    }
  }

  void leave_other_ranks(uint32_t rank) {
    // Every size up to 16 divides this, and below it the reciprocal divides exactly.
    constexpr uint32_t kCommonMultiple = 720720;
    static_assert(offsetof(ControlBlock, cluster_size) ==
                  offsetof(ControlBlock, cluster_reciprocal) + 4);
    p_.load_control_address(y_);
    p_.load_control(y_.low, Width::k64, y_, offsetof(ControlBlock, cluster_reciprocal));
    leave_if(y_.high, Compare::kEqual, kRZ);
    p_.emit(Encoder::move(length_, rank % kCommonMultiple));
    p_.emit(Encoder::index(x_.low, length_, y_.low, kRZ));
    p_.emit(Encoder::read(x_.low, SpecialReg::kClusterRank));
    p_.emit(Encoder::multiply_add(x_.low, x_.high, y_.high, x_.low));
    leave_if(x_.low, Compare::kNotEqual, length_);
  }

  void leave_other_warps(uint32_t mask) {
    p_.find_warp();
    p_.emit(Encoder::move(x_.low, mask));
    p_.emit(Encoder::shift_right(x_.low, x_.low, y_.high));
    p_.emit(Encoder::bit_and(x_.low, x_.low, 1U));
    leave_if(x_.low, Compare::kEqual, kRZ);
  }

  /// Uses x.low.
  void mix_in(Reg value) {
    p_.emit(Encoder::add(length_, length_, 0, value));
    for (const uint32_t factor : kMixFactors) {
      p_.emit(Encoder::move(x_.low, factor));
      p_.emit(Encoder::multiply_add(length_, length_, x_.low, kRZ));
      p_.emit(Encoder::shift_right(x_.low, length_, kMixShift));
      p_.emit(Encoder::bit_xor(length_, length_, x_.low));
    }
  }

  void draw_length() {
    p_.emit(Encoder::move(length_, stall_.key));
    p_.find_cta(p_.z.high);
    mix_in(p_.z.high);
    p_.find_warp();
    mix_in(y_.high);

    find_visit_row(p_);
    const sass::GlobalRef counter{x_.low, static_cast<int32_t>(4 * stall_.counter)};
    p_.emit(p_.encoder().load(y_.low, Width::k32, counter, Coherence::kDevice));
    p_.emit(Encoder::add(y_.high, y_.low, 1));
    p_.emit(p_.encoder().store(counter, y_.high, Width::k32, Coherence::kDevice));
    mix_in(y_.low);

    // The hash times the number of lengths, which may be 2^32.
    p_.emit(Encoder::move(x_.low, length_));
    p_.emit(Encoder::move(x_.high, stall_.min_ns));
    p_.emit(Encoder::move(y_.low, stall_.max_ns - stall_.min_ns));
    p_.emit(Encoder::index(x_.low, length_, y_.low, x_.low));
    p_.emit(Encoder::move(length_, x_.high));
  }

  /// The comparison is signed, so a wait of over a second goes in quarters.
  void wait() {
    const unsigned halvings = stall_.max_ns >> 30 != 0 ? 2 : 0;
    if (halvings > 0) p_.emit(Encoder::shift_right(length_, length_, halvings));
    for (unsigned part = 0; part < 1U << halvings; ++part) {
      Assembler::Label again;
      p_.emit(Encoder::add(deadline_, deadline_, 0, length_));
      p_.out().settle();
      p_.out().place(again);
      p_.emit(Encoder::read_nanoseconds(x_.low));
      p_.emit(Encoder::subtract(x_.low, deadline_, 0, x_.low));
      p_.emit(Encoder::compare(test_, x_.low, Compare::kGreater, kRZ));
      p_.emit(Encoder::any(test_, test_));
      p_.out().jump(again, test_);
    }
  }

  const Stall& stall_;
  ProbeBuilder p_;
  RegisterPair x_;
  RegisterPair y_;
  Reg deadline_;
  Reg length_;
  Predicate test_;
};

/// Copies consecutive registers into uniform ones, and waits until those can be used.
void set_uniforms(ProbeBuilder& p, UniformReg first, std::initializer_list<Reg> values) {
  unsigned word = 0;
  for (const Reg value : values) p.emit(p.encoder().move(after(first, word++), value));
  p.out().settle();
  p.emit(Encoder::nop(sass::kLongestStall));
}

void get_uniforms(ProbeBuilder& p, UniformReg first, std::initializer_list<Reg> places) {
  unsigned word = 0;
  for (const Reg place : places) p.emit(Encoder::move(place, after(first, word++)));
}

/// The TMA unit works through its queue in order, and a prefetch changes no memory.
void emit_prefetches(Assembler& out, const ProbeContext& context, const Ballast& ballast) {
  ProbeBuilder p(out, context, {ballast.guard});
  const Predicate test = p.take_predicate();
  leave_if_all_lanes_skip(p, ballast.guard, test);
  get_uniforms(p, ballast.quad, {p.z.low, p.z.high, p.single});
  p.load_control_address(p.x);
  p.load_control(p.x.low, Width::k64, p.x, offsetof(ControlBlock, delay_memory));
  p.emit(Encoder::move(p.y.low, kBallastBytes / 16));
  set_uniforms(p, ballast.quad, {p.x.low, p.x.high, p.y.low});

  Assembler::Label again;
  p.emit(Encoder::move(p.y.low, std::max(ballast.ns / kPrefetchNs, 1U)));
  out.place(again);
  out.emit_reading_late(Encoder::bulk_prefetch(ballast.quad, after(ballast.quad, 2)));
  p.emit(Encoder::add(p.y.low, p.y.low, -1));
  p.emit(Encoder::compare(test, p.y.low, Compare::kGreater, kRZ));
  out.jump(again, test);

  set_uniforms(p, ballast.quad, {p.z.low, p.z.high, p.single});
  p.finish();
}

/// An SM finishes global loads in order, and loads of one word of the host's cross the bus one at a
/// time. They come after the probe, whose own loads from the stack would wait behind them.
void emit_host_loads(Assembler& out, const ProbeContext& context, const Ballast& ballast) {
  ProbeBuilder p(out, context, {ballast.guard});
  leave_if_all_lanes_skip(p, ballast.guard, p.take_predicate());
  p.load_control_address(p.x);
  p.load_control(p.x.low, Width::k64, p.x, offsetof(ControlBlock, rings));
  set_uniforms(p, ballast.quad, {p.x.low, p.x.high});
  p.finish_then([&] {
    for (uint32_t i = 0; i < std::clamp(ballast.ns / kHostLoadNs, 1U, kMostHostLoads); ++i) {
      out.emit(Encoder::load(kRZ, Width::k32, {kRZ}, ballast.quad, Coherence::kSystem));
    }
  });
}

// A wgmma may execute at any time until a wait covers its group. All its lanes are active.

void emit_postponing(Assembler& out, const ProbeContext& context, const PostponedMma& mma) {
  ProbeBuilder p(out, context);
  const Predicate is_own_lane = p.take_predicate();
  p.emit(Encoder::read(p.x.low, SpecialReg::kLaneId));
  for (unsigned word = 0; word < kDescriptorWords; ++word) {
    p.emit(Encoder::move(p.x.high, word));
    p.emit(Encoder::compare(is_own_lane, p.x.low, Compare::kEqual, p.x.high));
    p.emit(Encoder::move(p.single, after(mma.descriptors, word)).when(is_own_lane));
  }
  p.write_stash(kStashedDescriptors, p.single);
  p.emit(Encoder::move(p.x.low, mma.id));
  p.write_stash(kStashedPostponed, p.x.low);
  p.finish();
}

void leave_if_postponed_is(ProbeBuilder& p, Compare comparison, uint32_t id) {
  const Predicate test = p.take_predicate();
  p.emit(Encoder::move(p.x.high, id));
  p.emit(Encoder::compare(test, p.read_stash(kStashedPostponed, p.x.low), comparison, p.x.high));
  p.leave_if(test);
}

void emit_catching_up(Assembler& out, const ProbeContext& context, const PostponedMma& mma) {
  ProbeBuilder p(out, context);
  leave_if_postponed_is(p, Compare::kNotEqual, mma.id);
  p.write_stash(kStashedPostponed, kRZ);
  const std::initializer_list<Reg> programs = {p.x.low, p.x.high, p.y.low, p.y.high};
  get_uniforms(p, mma.descriptors, programs);
  const Reg stashed = p.read_stash(kStashedDescriptors, p.single);
  for (unsigned word = 0; word < kDescriptorWords; ++word) {
    p.emit(Encoder::move(p.z.low, word));
    p.emit(Encoder::shuffle(p.z.high, stashed, p.z.low));
    set_uniforms(p, after(mma.descriptors, word), {p.z.high});
  }
  p.emit(Encoder::warpgroup_arrive());
  sass::Word word = mma.word;
  sass::set_stall(word, sass::kLongestStall);
  out.emit_verbatim(word.set(sass::kWaitMask, 0).set(sass::kReuse, 0));
  set_uniforms(p, mma.descriptors, programs);
  p.finish();
}

void emit_shorter_wait(Assembler& out, const ProbeContext& context, unsigned pending_groups) {
  ProbeBuilder p(out, context);
  leave_if_postponed_is(p, Compare::kEqual, 0);
  p.emit(Encoder::warpgroup_wait(pending_groups));
  p.finish();
}

}  // namespace

uint32_t Stall::length_ns(uint32_t cta, uint32_t warp, uint32_t visit) const {
  uint32_t hash = key;
  for (const uint32_t value : {cta, warp, visit}) {
    hash += value;
    for (const uint32_t factor : kMixFactors) {
      hash *= factor;
      hash ^= hash >> kMixShift;
    }
  }
  return min_ns + static_cast<uint32_t>(hash * (uint64_t{max_ns} - min_ns + 1) >> 32);
}

void emit_visit_reset(Assembler& out, const ProbeContext& context) {
  ProbeBuilder p(out, context);
  find_visit_row(p);
  for (uint32_t word = 0; word < context.visit_counters; word += 4) {
    p.emit(p.encoder().store({p.x.low, static_cast<int32_t>(4 * word)}, kRZ, Width::k128,
                             Coherence::kDevice));
  }
  p.finish();
}

void emit_delay_before(Assembler& out, const ProbeContext& context, const InstructionDelay& delay) {
  if (delay.stall && !delay.stall->after) StallProbe(out, context, *delay.stall).emit();
  if (delay.ballast) {
    const bool is_tma = delay.ballast->unit == sass::AsyncUnit::kTma;
    (is_tma ? emit_prefetches : emit_host_loads)(out, context, *delay.ballast);
  }
  for (const PostponedMma& mma : delay.catches_up) emit_catching_up(out, context, mma);
  if (delay.shorter_wait) emit_shorter_wait(out, context, *delay.shorter_wait);
  if (delay.postpones) emit_postponing(out, context, *delay.postpones);
}

void emit_delay_after(Assembler& out, const ProbeContext& context, const InstructionDelay& delay) {
  if (delay.clears_postponed) {
    ProbeBuilder p(out, context);
    p.write_stash(kStashedPostponed, kRZ);
    p.finish();
  }
  if (delay.stall && delay.stall->after) StallProbe(out, context, *delay.stall).emit();
}

}  // namespace warplens::rewrite
