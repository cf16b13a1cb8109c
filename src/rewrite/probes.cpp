#include "rewrite/probes.h"

#include <algorithm>

#include "trace/race_values.h"

namespace warplens::rewrite {
namespace {

using sass::Coherence;
using sass::Compare;
using sass::Encoder;
using sass::kRZ;
using sass::Predicate;
using sass::Reg;
using sass::SpecialReg;
using sass::Width;

constexpr unsigned kStashedSequence = Scratch::kStashWords - 1;
constexpr unsigned kStashedPredicates = kStashedSequence - 1;

constexpr uint32_t kSignBit = 1U << 31;  // Makes a signed comparison order unsigned numbers.

// About 40 microseconds, so that thousands of waiting warps leave the bus to those that write.
constexpr uint32_t kBackoffRounds = 2048;

/// The GPU's side of channel.h. Eight registers are few, so each step says what it leaves where.
class RecordProbe {
 public:
  RecordProbe(Assembler& out, const ProbeContext& context, const Capture& capture)
      : capture_(capture),
        ctas_(context.ctas),
        ring_by_cluster_(context.ring_by_cluster),
        end_clusters_(context.end_clusters),
        p_(out, context, {capture.guard, capture.copy_enabled, capture.succeeded}),
        x_(p_.x),
        y_(p_.y),
        z_(p_.z),
        cta_(p_.single),
        leader_(p_.take_predicate()),
        test_(p_.take_predicate()) {}

  void emit() {
    select_lanes();
    if (!ring_by_cluster_ || !ctas_.empty()) p_.find_cta(cta_);
    if (!ctas_.empty()) skip_other_ctas();
    if (ring_by_cluster_) find_cluster();
    if (end_clusters_ != 0) skip_middle_clusters();
    // Not sooner: a warp stops for a barrier only at its next access to memory.
    if (capture_.clock == trace::Ipoint::kAfter) {
      p_.emit(Encoder::read_nanoseconds(x_.low));
      p_.write_stash(kStashedSequence, x_.low);
    }
    if (std::ranges::count(capture_.uniform, sass::UniformReg{trace::kSequenceValue}) > 0)
      take_sequence_number();
    if (!capture_.address_rows.empty()) {
      Assembler::Label irregular;
      jump_unless_addresses_are_regular(irregular);
      send_record(capture_.address_rows);
      p_.leave_if(sass::kPT);
      p_.out().place(irregular);
    }
    send_record({});
    p_.finish();
  }

 private:
  void send_record(std::span<const Slot> rows_left_out) {
    bytes_ = static_cast<int32_t>(shortened(capture_.record_bytes(), rows_left_out.size()));
    reserve();
    wait_for_room();
    find_record();
    write_payload(rows_left_out);
    if (ring_by_cluster_) p_.find_cta(cta_);
    publish();
  }

  void select_lanes() {
    active_ = capture_.guard;
    // First, because a stashed guard comes back into the predicate that holds the result.
    if (!capture_.succeeded.always()) p_.emit(Encoder::both(test_, sass::kPT, capture_.succeeded));
    if (capture_.guard_is_stashed) {
      const Reg before = p_.read_stash(kStashedPredicates, x_.low);
      p_.emit(Encoder::restore_predicates(before, 1U << active_.index));
    }
    if (active_.uniform || !capture_.succeeded.always()) {
      active_ = p_.take_predicate();
      p_.emit(
          Encoder::both(active_, capture_.succeeded.always() ? sass::kPT : test_, capture_.guard));
    }
    if (!active_.always()) {
      p_.emit(Encoder::any(test_, active_));
      p_.leave_if(!test_);
    }
    if (capture_.is_occasional) leave_unless_time_has_passed();
    find_leader(x_.low);
    p_.emit(Encoder::read(x_.high, SpecialReg::kLaneId));
    p_.emit(Encoder::compare(leader_, x_.low, Compare::kEqual, x_.high));
  }

  /// The stash remembers the last record's tick. Whatever else it holds only costs a record.
  void leave_unless_time_has_passed() {
    constexpr uint32_t kTickBits = 27;
    p_.emit(Encoder::read(x_.low, SpecialReg::kClock));
    p_.emit(Encoder::shift_right(x_.low, x_.low, kTickBits));
    p_.emit(Encoder::compare(test_, x_.low, Compare::kNotEqual,
                             p_.read_stash(kStashedSequence, x_.high)));
    p_.emit(Encoder::any(test_, test_));
    p_.leave_if(!test_);
    p_.write_stash(kStashedSequence, x_.low);
  }

  void find_leader(Reg lane) {
    p_.emit(Encoder::ballot(lane, active_));
    p_.emit(Encoder::highest_bit(lane, lane));
  }

  /// Leaves the cluster's linear id in cta_, where it chooses the ring.
  void find_cluster() {
    constexpr std::array kAxes{SpecialReg::kCtaX, SpecialReg::kCtaY, SpecialReg::kCtaZ};
    p_.load_control_address(z_);
    p_.emit(Encoder::move(cta_, kRZ));
    for (size_t axis = kAxes.size(); axis-- > 0;) {
      p_.load_control(y_.low, Width::k64, z_,
                      offsetof(ControlBlock, axes) + axis * sizeof(ClusterAxis));
      p_.emit(Encoder::read(x_.low, kAxes[axis]));
      p_.emit(Encoder::add(x_.low, x_.low, 0, x_.low));
      p_.emit(Encoder::index(x_.low, x_.low, y_.low, kRZ));
      p_.emit(Encoder::multiply_add(cta_, cta_, y_.high, x_.high));
    }
  }

  /// Before the reservation: whatever led to a lower number then lies earlier in this ring.
  void take_sequence_number() {
    p_.load_control_address(z_);
    p_.emit(Encoder::move(x_.low, 1U));
    p_.emit(Encoder::move(x_.high, kRZ));
    p_.emit(Encoder::index(z_.low, x_.low, static_cast<int32_t>(offsetof(ControlBlock, sequence)),
                           z_.low));
    p_.emit(p_.encoder().fetch_add(x_.low, {z_.low}, x_.low).when(leader_));
    p_.write_stash(kStashedSequence, x_.low);
  }

  void skip_other_ctas() {
    Assembler::Label selected;
    for (const trace::CtaRange& range : ctas_) {
      p_.emit(Encoder::add(x_.low, cta_, static_cast<int32_t>(kSignBit - range.first)));
      p_.emit(Encoder::move(x_.high, kSignBit + (range.last - range.first)));
      p_.emit(Encoder::compare(test_, x_.low, Compare::kGreater, x_.high));
      p_.out().jump(selected, !test_);
    }
    p_.leave_if(sass::kPT);
    p_.out().place(selected);
  }

  void skip_middle_clusters() {
    p_.load_control_address(y_);
    p_.load_control(x_.high, Width::k32, y_, offsetof(ControlBlock, clusters_left_out));
    p_.emit(Encoder::add(x_.low, cta_, static_cast<int32_t>(kSignBit - end_clusters_)));
    p_.emit(Encoder::add(x_.high, x_.high, static_cast<int32_t>(kSignBit)));
    p_.emit(Encoder::compare(test_, x_.low, Compare::kLess, x_.high));
    p_.leave_if(test_);
  }

  void jump_unless_addresses_are_regular(Assembler::Label& irregular) {
    // First, because a shuffle may only read lanes that execute.
    p_.emit(Encoder::ballot(x_.low, active_));
    p_.emit(Encoder::move(x_.high, ~0U));
    p_.emit(Encoder::compare(test_, x_.low, Compare::kNotEqual, x_.high));
    p_.out().jump(irregular, test_);
    p_.emit(Encoder::read(x_.high, SpecialReg::kLaneId));
    p_.emit(Encoder::move(y_.low, 0U));
    p_.emit(Encoder::move(y_.high, 1U));
    for (const Slot row : capture_.address_rows) {
      const Reg value = fetch_row(row);
      p_.emit(Encoder::shuffle(z_.low, value, y_.low));
      p_.emit(Encoder::shuffle(z_.high, value, y_.high));
      p_.emit(Encoder::subtract(z_.high, z_.high, 0, z_.low));
      p_.emit(Encoder::multiply_add(z_.low, x_.high, z_.high, z_.low));
      p_.emit(Encoder::compare(test_, z_.low, Compare::kNotEqual, value));
      p_.emit(Encoder::any(test_, test_));
      p_.out().jump(irregular, test_);
    }
  }

  /// Leaves the address of the ring's RingState in z. Uses y.
  void find_state() {
    p_.load_control_address(y_);
    p_.load_control(z_.low, Width::k64, y_, offsetof(ControlBlock, states));
    p_.load_control(y_.low, Width::k32, y_, offsetof(ControlBlock, ring_mask));
    p_.emit(Encoder::bit_and(y_.low, y_.low, cta_));
    p_.emit(Encoder::index(z_.low, y_.low, static_cast<int32_t>(sizeof(RingState)), z_.low));
  }

  /// Leaves the address of the ring in z and the size of its data in x.low. Uses y.
  void find_ring() {
    p_.load_control_address(y_);
    p_.load_control(z_.low, Width::k64, y_, offsetof(ControlBlock, rings));
    p_.load_control(x_.low, Width::k32, y_, offsetof(ControlBlock, ring_bytes));
    p_.load_control(y_.low, Width::k64, y_, offsetof(ControlBlock, ring_mask));
    p_.emit(Encoder::bit_and(y_.low, y_.low, cta_));
    p_.emit(Encoder::index(z_.low, y_.low, y_.high, z_.low));
  }

  /// Leaves the ring's limit in x.low and the record's position in x.high.
  void reserve() {
    find_state();
    p_.emit(Encoder::move(x_.low, kRZ));
    p_.emit(Encoder::move(x_.high, static_cast<uint32_t>(bytes_)));
    find_leader(y_.low);
    p_.emit(p_.encoder().fetch_add(x_.low, {z_.low}, x_.low).when(leader_));
    p_.emit(Encoder::shuffle(x_.low, x_.low, y_.low));
    p_.emit(Encoder::shuffle(x_.high, x_.high, y_.low));
  }

  /// Uses y.low.
  void jump_if_it_fits(Reg limit, Assembler::Label& label) {
    p_.emit(Encoder::subtract(y_.low, limit, -bytes_, x_.high));
    p_.emit(Encoder::compare(test_, y_.low, Compare::kLess, kRZ));
    p_.emit(Encoder::any(test_, test_));
    p_.out().jump(label, !test_);
  }

  void wait_for_room() {
    Assembler::Label fits;
    Assembler::Label poll;
    Assembler::Label freed;
    jump_if_it_fits(x_.low, fits);

    p_.out().place(poll);
    find_ring();
    p_.emit(p_.encoder().load(y_.low, Width::k32, {z_.low}, Coherence::kSystem));
    p_.emit(Encoder::add(x_.low, x_.low, 0, y_.low));
    jump_if_it_fits(x_.low, freed);
    back_off();
    p_.out().jump(poll);

    p_.out().place(freed);
    find_state();
    p_.emit(p_.encoder()
                .store({z_.low, offsetof(RingState, limit)}, x_.low, Width::k32, Coherence::kDevice)
                .when(leader_));
    p_.out().place(fits);
  }

  /// Counts instead of sleeping. A sleep lets another path of this warp run, which could reserve
  /// behind us and wait for us for ever.
  void back_off() {
    Assembler::Label again;
    p_.emit(Encoder::move(y_.low, kBackoffRounds));
    p_.out().place(again);
    p_.emit(Encoder::add(y_.low, y_.low, -1));
    p_.emit(Encoder::compare(test_, y_.low, Compare::kGreater, kRZ));
    p_.out().jump(again, test_);
  }

  /// Leaves the record's address, less kRingDataOffset, in z.
  void find_record() {
    find_ring();
    p_.emit(Encoder::add(x_.low, x_.low, -1));
    p_.emit(Encoder::bit_and(x_.low, x_.low, x_.high));
    p_.emit(Encoder::index(z_.low, x_.low, 1, z_.low));
  }

  /// In one store, because each costs a packet on the bus.
  void write_two_lanes_each(std::span<const Slot> rows, int32_t offset) {
    ensure(2 * rows.size() <= trace::kLanes, "each row has two lanes of its own");
    p_.emit(Encoder::read(y_.low, SpecialReg::kLaneId));
    // Backwards, so that each row overwrites the later ones in the lanes below theirs.
    for (size_t n = rows.size(); n-- > 0;) {
      p_.emit(Encoder::move(x_.high, static_cast<uint32_t>(2 * n + 2)));
      p_.emit(Encoder::compare(test_, y_.low, Compare::kLess, x_.high));
      p_.emit(Encoder::move(y_.high, fetch_row(rows[n])).when(test_));
    }
    p_.emit(Encoder::move(x_.high, static_cast<uint32_t>(2 * rows.size())));
    p_.emit(Encoder::compare(test_, y_.low, Compare::kLess, x_.high));
    p_.emit(Encoder::index(x_.low, y_.low, 4, z_.low));
    send({x_.low, offset}, y_.high, test_);
  }

  void write_payload(std::span<const Slot> rows_left_out) {
    int32_t offset = kRingDataOffset + sizeof(RecordHeader);
    if (!rows_left_out.empty()) write_two_lanes_each(rows_left_out, offset);
    offset += static_cast<int32_t>(8 * rows_left_out.size());
    if (capture_.lanes.size() > rows_left_out.size()) {
      p_.emit(Encoder::read(x_.low, SpecialReg::kLaneId));
      p_.emit(Encoder::index(y_.low, x_.low, 4, z_.low));
    }
    for (size_t row = 0; row < capture_.lanes.size(); ++row) {
      if (std::ranges::count(rows_left_out, row) > 0) continue;
      send({y_.low, offset}, fetch_row(row), active_);
      offset += 4 * trace::kLanes;
    }
    for (int32_t at = 0; at < static_cast<int32_t>(4 * capture_.tensor_map_words()); at += 16) {
      p_.emit(
          Encoder::load(x_.low, Width::k128, {kRZ, at}, *capture_.tensor_map, Coherence::kDevice)
              .when(leader_));
      p_.emit(p_.encoder()
                  .store({z_.low, offset}, x_.low, Width::k128, Coherence::kSystem)
                  .when(leader_));
      offset += 16;
    }
    write_uniform_values(offset);
  }

  /// In as few stores as their alignment allows, because each costs a packet on the bus.
  void write_uniform_values(int32_t offset) {
    for (std::span left(capture_.uniform); !left.empty();) {
      const auto fits = [&](unsigned words) {
        return left.size() >= words && offset % (4 * words) == 0;
      };
      const unsigned words = fits(4) ? 4 : fits(2) ? 2 : 1;
      // Backwards, because each fetch may use the first of these registers.
      for (unsigned word = words; word-- > 0;) {
        const Reg value = fetch(left[word]);
        if (value != x_.low + word) p_.emit(Encoder::move(x_.low + word, value));
      }
      const Width width = words == 4 ? Width::k128 : words == 2 ? Width::k64 : Width::k32;
      p_.emit(
          p_.encoder().store({z_.low, offset}, x_.low, width, Coherence::kSystem).when(leader_));
      offset += static_cast<int32_t>(4 * words);
      left = left.subspan(words);
    }
  }

  void send(sass::GlobalRef to, Reg value, Predicate lanes) {
    p_.emit(p_.encoder().store(to, value, Width::k32, Coherence::kSystem).when(lanes));
  }

  // Each fetch gives the register that holds a lane's value. It may use x.low, and for a copied
  // word x.high too.
  Reg fetch_row(size_t row) {
    return std::visit([&](auto source) { return fetch(source); }, capture_.lanes[row]);
  }
  Reg fetch(Reg reg) { return p_.read_program(reg, x_.low); }
  Reg fetch(Stashed stashed) { return p_.read_stash(stashed.word, x_.low); }
  Reg fetch(Predicates) { return p_.saved_predicates(); }
  /// From the saved predicates, because the probe may have put something else in that one.
  Reg fetch_outcome() {
    p_.emit(Encoder::bit_and(x_.low, p_.saved_predicates(), 1U << capture_.outcome.index));
    p_.emit(Encoder::compare(test_, x_.low, Compare::kNotEqual, kRZ));
    p_.emit(Encoder::ballot(x_.low, test_));
    return x_.low;
  }
  Reg fetch(sass::UniformReg reg) {
    const sass::Arch& arch = p_.out().arch();
    const uint8_t value = sass::number(reg);
    const unsigned half = value % 2;
    if (reg == kOutcomeValue) return fetch_outcome();
    if (value == trace::kSequenceValue) return p_.read_stash(kStashedSequence, x_.low);
    if (value - half == trace::kLocalWindowValue) {
      p_.emit(Encoder::load_constant(x_.low, Width::k32, arch.local_window_offset + 4 * half));
    } else if (value - half != trace::kSharedWindowValue) {
      p_.emit(Encoder::move(x_.low, reg));
    } else if (!arch.has_clusters()) {
      p_.emit(
          Encoder::load_constant(x_.low, Width::k32, sass::Arch::kSharedWindowOffset + 4 * half));
    } else {
      p_.emit(half == 0 ? Encoder::move(x_.low, kRZ)
                        : Encoder::read(x_.low, SpecialReg::kSharedWindowHigh));
    }
    return x_.low;
  }
  Reg fetch(CopiedWord copied) {
    const sass::MemoryOperand& source = capture_.copy_source;
    const Reg base = source.address.base.value_or(kRZ);
    p_.copy_program(x_.low, base);
    p_.copy_program(x_.high, source.has_wide_base() ? base + 1 : kRZ);
    if (source.fill_mask != 0) p_.emit(Encoder::bit_and(x_.low, x_.low, ~source.fill_mask));
    p_.emit(Encoder::both(test_, active_, capture_.copy_enabled));
    const sass::GlobalRef word{x_.low,
                               source.address.offset + static_cast<int32_t>(4 * copied.word)};
    const auto uniform =
        source.address.uniform.value_or(sass::UniformReg{p_.out().arch().uniform_zero()});
    p_.emit(Encoder::load(x_.low, Width::k32, word, uniform, Coherence::kDevice).when(test_));
    p_.emit(Encoder::move(x_.low, kRZ).when(!test_));
    return x_.low;
  }

  /// Leaves the launch's tag plus the warp's number in y.high.
  void find_tag_and_warp() {
    p_.find_warp();
    p_.load_control_address(x_);
    p_.load_control(x_.low, Width::k32, x_, offsetof(ControlBlock, tag));
    p_.emit(Encoder::add(y_.high, y_.high, 0, x_.low));
  }

  void publish() {
    find_tag_and_warp();
    p_.emit(Encoder::move(x_.low, pack_site_and_size(capture_.site, bytes_)));
    if (!capture_.clock) {
      p_.emit(Encoder::ballot(x_.high, active_));
    } else if (capture_.clock == trace::Ipoint::kBefore) {
      p_.emit(Encoder::read_nanoseconds(x_.high));
    } else {
      p_.emit(Encoder::move(x_.high, p_.read_stash(kStashedSequence, x_.high)));
    }
    p_.emit(Encoder::move(y_.low, cta_));
    // A header alone is one store, which cannot tear.
    if (bytes_ > static_cast<int32_t>(sizeof(RecordHeader))) {
      p_.emit(Encoder::system_fence());
      p_.emit(Encoder::error_barrier());
      if (p_.out().arch().has_clusters()) p_.emit(Encoder::cluster_error_barrier());
    }
    p_.emit(p_.encoder()
                .store({z_.low, kRingDataOffset}, x_.low, Width::k128, Coherence::kSystem)
                .when(leader_));
  }

  const Capture& capture_;
  const std::vector<trace::CtaRange>& ctas_;
  bool ring_by_cluster_;
  uint32_t end_clusters_;
  int32_t bytes_ = 0;  ///< Of the record that is being sent.
  ProbeBuilder p_;
  RegisterPair x_;
  RegisterPair y_;
  RegisterPair z_;
  Reg cta_;
  Predicate leader_;  ///< The one lane that reserves and publishes.
  Predicate test_;
  Predicate active_;  ///< The lanes that the record is about.
};

// Neighbours that one 64-bit load fetches.
static_assert(offsetof(ControlBlock, ring_stride) == offsetof(ControlBlock, ring_mask) + 4);

}  // namespace

void emit_entry(Assembler& out, const ProbeContext& context) {
  // No register holds anything yet, so nothing needs parking.
  if (context.scratch.borrowed) {
    out.emit(Encoder::load_constant(sass::kStackPointer, Width::k32, out.arch().stack_top_offset));
  }
  const Reg control = context.scratch.quad;
  const Reg one = control + 2;
  out.emit(Encoder::load_constant(control, Width::k64,
                                  context.control_offset + offsetof(ControlParameter, control)));
  out.emit(Encoder::move(one, 1U));
  out.emit(out.encoder().store({control, offsetof(ControlBlock, started)}, one, Width::k32,
                               Coherence::kDevice));
  out.settle();
}

void emit_record(Assembler& out, const ProbeContext& context, const Capture& capture) {
  RecordProbe(out, context, capture).emit();
}

void emit_stash(Assembler& out, const ProbeContext& context, const Capture& capture) {
  ensure(capture.stashed.size() <= kStashedPredicates,
         "an instruction overwrites at most two sources");
  ProbeBuilder probe(out, context);
  for (unsigned word = 0; word < capture.stashed.size(); ++word) {
    probe.write_stash(word, probe.read_program(capture.stashed[word], probe.single));
  }
  if (capture.guard_is_stashed) probe.write_stash(kStashedPredicates, probe.saved_predicates());
  probe.finish();
}

void emit_stack_alignment(Assembler& out) {
  out.drain_program();
  out.emit(Encoder::bit_and(sass::kStackPointer, sass::kStackPointer, ~7U));
}

void emit_pc_correction(Assembler& out, const ProbeContext& context, Predicate guard, Reg pair,
                        int32_t bytes) {
  // The program depends on this one, whoever launched it.
  const ProbeContext unconditional{.scratch = context.scratch};
  ProbeBuilder probe(out, unconditional, {guard});
  probe.copy_program(probe.x.low, pair);
  probe.copy_program(probe.x.high, pair + 1);
  probe.emit(Encoder::move(probe.single, 1U));
  probe.emit(Encoder::index(probe.x.low, probe.single, bytes, probe.x.low).when(guard));
  probe.write_program(pair, probe.x.low);
  probe.write_program(pair + 1, probe.x.high);
  probe.finish();
}

}  // namespace warplens::rewrite
