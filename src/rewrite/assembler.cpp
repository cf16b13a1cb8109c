#include "rewrite/assembler.h"

#include "sass/relocate.h"
#include "support/result.h"

namespace warplens::rewrite {
namespace {

// After drain_program() every scoreboard is idle, and settle() leaves them so.
constexpr unsigned kResults = 0;
constexpr unsigned kOperands = 1;

}  // namespace

void Assembler::emit(const sass::Op& op) {
  unsigned waits = 0;
  if (((op.reads | op.writes) & being_written_).any()) {
    waits |= 1U << kResults;
    being_written_.reset();
  }
  if ((op.writes & being_read_).any()) {
    waits |= 1U << kOperands;
    being_read_.reset();
  }
  sass::Word word = op.word;
  word.set(sass::kWaitMask, waits);
  if (op.late && op.writes.any()) {
    word.set(sass::kWriteScoreboard, kResults);
    being_written_ |= op.writes;
  }
  if (op.late && op.reads.any()) {
    word.set(sass::kReadScoreboard, kOperands);
    being_read_ |= op.reads;
  }
  code_.push_back(word);
}

void Assembler::emit_verbatim(sass::Word word) {
  ensure(being_written_.none() && being_read_.none(), "a probe settles before the program goes on");
  code_.push_back(word);
}

void Assembler::drain_program() {
  // 45 cycles outlast the longest fixed latency, a matrix product's. The wait comes second,
  // because a scoreboard takes two cycles to rise.
  const sass::Word pause = sass::Encoder::nop(sass::kLongestStall).word;
  code_.insert(code_.end(),
               {pause, sass::Word(pause).set(sass::kWaitMask, sass::kAllScoreboards), pause});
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
      (being_written_.any() ? 1U << kResults : 0) | (being_read_.any() ? 1U << kOperands : 0);
  being_written_.reset();
  being_read_.reset();
  return waits;
}

}  // namespace warplens::rewrite
