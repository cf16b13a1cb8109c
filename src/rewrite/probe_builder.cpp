#include "rewrite/probe_builder.h"

#include <bit>

#include "rewrite/channel.h"

namespace warplens::rewrite {
namespace {

using sass::Encoder;
using sass::Reg;
using sass::SpecialReg;
using sass::Width;

constexpr unsigned kScratchWords = 8;

int32_t stack_place(unsigned word) {
  return static_cast<int32_t>(4 * word) - Scratch::kParkingBytes;
}

Reg scratch_register(const Scratch& scratch, unsigned word) {
  return word < 4 ? scratch.quad + word : scratch.second_quad + (word - 4);
}

RegisterPair pair_at(Reg low) { return {low, low + 1}; }

}  // namespace

ProbeBuilder::ProbeBuilder(Assembler& out, const ProbeContext& context,
                           std::initializer_list<sass::Predicate> inputs)
    : x(pair_at(context.scratch.quad)),
      y(pair_at(context.scratch.quad + 2)),
      z(pair_at(context.scratch.second_quad)),
      single(context.scratch.second_quad + 2),
      out_(out),
      context_(context),
      saved_predicates_(context.scratch.second_quad + 3) {
  for (const sass::Predicate input : inputs)
    taken_predicates_ |= input.uniform ? 0 : 1U << input.index;
  out_.drain_program();
  // In pairs, because the stack pointer is only 8-byte aligned.
  for (unsigned word = 0; context_.scratch.borrowed && word < kScratchWords; word += 2) {
    emit(Encoder::store_stack(stack_place(word), scratch_register(context_.scratch, word),
                              Width::k64));
  }
  emit(Encoder::save_predicates(saved_predicates_));
  if (context_.required_key) skip_foreign_launch(*context_.required_key);
}

void ProbeBuilder::skip_foreign_launch(uint32_t key) {
  const sass::Predicate foreign = take_predicate();
  emit(Encoder::load_constant(x.low, Width::k32,
                              context_.control_offset + offsetof(ControlParameter, key)));
  emit(Encoder::move(x.high, key));
  emit(Encoder::compare(foreign, x.low, sass::Compare::kNotEqual, x.high));
  leave_if(foreign);
  taken_predicates_ &= ~(1U << foreign.index);
}

sass::Predicate ProbeBuilder::take_predicate() {
  const auto index = static_cast<uint8_t>(std::countr_one(taken_predicates_));
  ensure(index < sass::Predicate::kTrueIndex, "a probe ran out of predicates");
  taken_predicates_ |= 1U << index;
  return {index};
}

std::optional<int32_t> ProbeBuilder::parking_place(Reg reg) const {
  for (unsigned word = 0; context_.scratch.borrowed && word < kScratchWords; ++word) {
    if (scratch_register(context_.scratch, word) == reg) return stack_place(word);
  }
  return std::nullopt;
}

Reg ProbeBuilder::read_program(Reg reg, Reg spare) {
  const auto place = parking_place(reg);
  if (!place) return reg;
  emit(Encoder::load_stack(spare, Width::k32, *place));
  return spare;
}

void ProbeBuilder::copy_program(Reg to, Reg reg) {
  if (const Reg value = read_program(reg, to); value != to) emit(Encoder::move(to, value));
}

void ProbeBuilder::write_program(Reg reg, Reg value) {
  const auto place = parking_place(reg);
  emit(place ? Encoder::store_stack(*place, value, Width::k32) : Encoder::move(reg, value));
}

void ProbeBuilder::write_stash(unsigned word, Reg value) {
  ensure(word < Scratch::kStashWords, "the stash is full");
  emit(context_.scratch.borrowed
           ? Encoder::store_stack(stack_place(kScratchWords + word), value, Width::k32)
           : Encoder::move(scratch_register(context_.scratch, kScratchWords + word), value));
}

Reg ProbeBuilder::read_stash(unsigned word, Reg spare) {
  if (!context_.scratch.borrowed) return scratch_register(context_.scratch, kScratchWords + word);
  emit(Encoder::load_stack(spare, Width::k32, stack_place(kScratchWords + word)));
  return spare;
}

void ProbeBuilder::load_control_address(RegisterPair to) {
  emit(Encoder::load_constant(to.low, Width::k64,
                              context_.control_offset + offsetof(ControlParameter, control)));
}

void ProbeBuilder::load_control(Reg to, Width width, RegisterPair control, size_t offset) {
  emit(encoder().load(to, width, {control.low, static_cast<int32_t>(offset)},
                      sass::Coherence::kReadOnly));
}

// Neighbours that one 64-bit load fetches.
static_assert(offsetof(ControlBlock, grid_y) == offsetof(ControlBlock, grid_x) + 4);
static_assert(offsetof(ControlBlock, block_y) == offsetof(ControlBlock, block_x) + 4);

void ProbeBuilder::find_cta(Reg to) {
  load_control_address(y);
  emit(Encoder::read(to, SpecialReg::kCtaZ));
  emit(Encoder::read(x.low, SpecialReg::kCtaY));
  emit(Encoder::read(x.high, SpecialReg::kCtaX));
  load_control(y.low, Width::k64, y, offsetof(ControlBlock, grid_x));
  emit(Encoder::multiply_add(to, to, y.high, x.low));
  emit(Encoder::multiply_add(to, to, y.low, x.high));
}

void ProbeBuilder::find_warp() {
  load_control_address(x);
  load_control(y.low, Width::k64, x, offsetof(ControlBlock, block_x));
  emit(Encoder::read(x.low, SpecialReg::kThreadZ));
  emit(Encoder::read(x.high, SpecialReg::kThreadY));
  emit(Encoder::multiply_add(y.high, x.low, y.high, x.high));
  emit(Encoder::read(x.low, SpecialReg::kThreadX));
  emit(Encoder::multiply_add(y.high, y.high, y.low, x.low));
  emit(Encoder::shift_right(y.high, y.high, kWarpBits));
}

void ProbeBuilder::finish() {
  out_.place(end_);
  give_back();
}

void ProbeBuilder::finish_then(const std::function<void()>& bare) {
  Assembler::Label done;
  give_back();
  bare();
  out_.jump(done);
  finish();
  out_.place(done);
}

void ProbeBuilder::give_back() {
  emit(Encoder::restore_predicates(saved_predicates_, 0xff));
  for (unsigned word = 0; context_.scratch.borrowed && word < kScratchWords; word += 2) {
    emit(Encoder::load_stack(scratch_register(context_.scratch, word), Width::k64,
                             stack_place(word)));
  }
  out_.settle();
}

}  // namespace warplens::rewrite
