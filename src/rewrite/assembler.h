// Appends instructions to a function, and looks after their scoreboards and branch targets.
#pragma once

#include <optional>
#include <vector>

#include "sass/encoder.h"

namespace warplens::rewrite {

class Assembler {
 public:
  class Label {
    friend class Assembler;
    std::optional<sass::CodeOffset> place_;
    std::vector<sass::CodeOffset> waiting_jumps_;
  };

  /// Probes neither use nor wait for the `spared` scoreboards.
  Assembler(const sass::Arch& arch, std::vector<sass::Word>& code, unsigned spared = 0);

  const sass::Arch& arch() const { return arch_; }
  const sass::Encoder& encoder() const { return encoder_; }
  sass::CodeOffset here() const { return sass::offset_of(code_.size()); }

  /// Waits first for whatever earlier instruction of ours this one depends on.
  void emit(const sass::Op& op);

  /// For one whose operands are uniform: `settle` waits until it has read them.
  void emit_reading_late(const sass::Op& op);

  /// One of the program's instructions, with its own control bits.
  void emit_verbatim(sass::Word word);

  /// Waits until nothing that the program issued can still read or write a register.
  void drain_program();

  /// Waits for every instruction of ours.
  void settle();

  /// The guard must agree across the executing lanes, or the jump splits the warp.
  void jump(Label& label, sass::Predicate guard = sass::kPT);
  void jump(sass::CodeOffset target, sass::Predicate guard = sass::kPT);
  void place(Label& label);

 private:
  unsigned take_all_waits();

  sass::Arch arch_;
  sass::Encoder encoder_;
  std::vector<sass::Word>& code_;
  unsigned drained_;
  // After drain_program() these two scoreboards are idle, and settle() leaves them so.
  unsigned results_;
  unsigned operands_;
  sass::RegisterSet being_written_;
  sass::RegisterSet being_read_;
};

}  // namespace warplens::rewrite
