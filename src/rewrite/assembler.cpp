#include "rewrite/assembler.h"

#include <bit>

#include "sass/relocate.h"
#include "support/result.h"

namespace warplens::rewrite {

Assembler::Assembler(const sass::Arch& arch, std::vector<sass::Word>& code, unsigned spared)
    : arch_(arch),
      encoder_(arch),
      code_(code),
      drained_(sass::kAllScoreboards & ~spared),
      results_(std::countr_zero(drained_)),
      operands_(std::countr_zero(drained_ & (drained_ - 1))) {
  ensure(std::popcount(drained_) >= 2, "probes need two scoreboards");
}

void Assembler::emit(const sass::Op& op) {
  unsigned waits = 0;
  if (((op.reads | op.writes) & being_written_).any()) {
    waits |= 1U << results_;
    being_written_.reset();
  }
  if ((op.writes & being_read_).any()) {
    waits |= 1U << operands_;
    being_read_.reset();
  }
  sass::Word word = op.word;
  word.set(sass::kWaitMask, waits);
  if (op.late && op.writes.any()) {
    word.set(sass::kWriteScoreboard, results_);
    being_written_ |= op.writes;
  }
  if (op.late && op.reads.any()) {
    word.set(sass::kReadScoreboard, operands_);
    being_read_ |= op.reads;
  }
  code_.push_back(word);
}

void Assembler::emit_reading_late(const sass::Op& op) {
  emit(op);
  code_.back().set(sass::kReadScoreboard, operands_);
  being_read_.set(number(sass::kRZ));  // No instruction names it, so only `settle` and jumps wait.
}

void Assembler::emit_verbatim(sass::Word word) {
  ensure(being_written_.none() && being_read_.none(), "a probe settles before the program goes on");
  code_.push_back(word);
}

void Assembler::drain_program() {
  // 45 cycles outlast the longest fixed latency, a matrix product's. The wait comes second,
  // because a scoreboard takes two cycles to rise.
  const sass::Word pause = sass::Encoder::nop(sass::kLongestStall).word;
  code_.insert(code_.end(), {pause, sass::Word(pause).set(sass::kWaitMask, drained_), pause});
  take_all_waits();
}

void Assembler::settle() {
  if (const unsigned waits = take_all_waits()) {
    code_.push_back(sass::Encoder::nop(2).word.set(sass::kWaitMask, waits));
  }
}

void Assembler::jump(Label& label, sass::Predicate guard) {
  if (!label.place_) label.waiting_jumps_.push_back(here());
  jump(label.place_.value_or(here()), guard);
}

void Assembler::jump(sass::CodeOffset target, sass::Predicate guard) {
  // A jump arrives with nothing pending, so the state that falls through to a label covers both.
  code_.push_back(
      encoder_.branch(here(), target).when(guard).word.set(sass::kWaitMask, take_all_waits()));
}

void Assembler::place(Label& label) {
  label.place_ = here();
  for (const sass::CodeOffset from : label.waiting_jumps_) {
    sass::shift_branch(code_[sass::index_of(from)], bytes_of(here()) - bytes_of(from), arch_);
  }
}

unsigned Assembler::take_all_waits() {
  const unsigned waits =
      (being_written_.any() ? 1U << results_ : 0) | (being_read_.any() ? 1U << operands_ : 0);
  being_written_.reset();
  being_read_.reset();
  return waits;
}

}  // namespace warplens::rewrite
