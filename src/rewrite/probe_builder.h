// The frame that every probe is written in. Between construction and finish(), a probe owns a few
// registers and predicates; the program finds its own again afterwards.
//
// A probe never yields and never splits its lanes, so the warp leaves it as it entered, and no
// other path of the warp runs in between.
#pragma once

#include <functional>

#include "rewrite/assembler.h"
#include "rewrite/scratch.h"
#include "trace/selection.h"

namespace warplens::rewrite {

/// What all probes of one function share.
struct ProbeContext {
  Scratch scratch;
  uint32_t control_offset = 0;  ///< Of the ControlParameter in constant bank 0.
  /// Set in device functions, which a kernel with no control block may come to call.
  std::optional<uint32_t> required_key;
  std::vector<trace::CtaRange> ctas;  ///< Those that write records; empty for all.
  bool ring_by_cluster = false;
  uint32_t visit_counters = 0;      ///< How many the kernel's random delays use.
  unsigned spared_scoreboards = 0;  ///< Those that count nothing but asynchronous groups.
  uint32_t end_clusters = 0;        ///< As in trace::Selection.
};

struct RegisterPair {
  sass::Reg low;
  sass::Reg high;
};

class ProbeBuilder {
 public:
  /// `inputs` are the program's predicates that the probe will read.
  ProbeBuilder(Assembler& out, const ProbeContext& context,
               std::initializer_list<sass::Predicate> inputs = {});

  // x and y make an aligned quad.
  const RegisterPair x;
  const RegisterPair y;
  const RegisterPair z;
  const sass::Reg single;

  Assembler& out() { return out_; }
  const sass::Encoder& encoder() const { return out_.encoder(); }
  void emit(const sass::Op& op) { out_.emit(op); }

  /// A predicate that is the probe's own from now on.
  sass::Predicate take_predicate();

  /// A register that holds the program's value of `reg`: itself, or `spare` when it is borrowed.
  sass::Reg read_program(sass::Reg reg, sass::Reg spare);
  void copy_program(sass::Reg to, sass::Reg reg);
  void write_program(sass::Reg reg, sass::Reg value);

  /// The stash outlives the probe, until the next one that writes it.
  void write_stash(unsigned word, sass::Reg value);
  sass::Reg read_stash(unsigned word, sass::Reg spare);
  /// The program's predicates as the probe found them, one bit each.
  sass::Reg saved_predicates() const { return saved_predicates_; }

  void load_control_address(RegisterPair to);
  /// Loads the ControlBlock field at `offset`, given the block's address.
  void load_control(sass::Reg to, sass::Width width, RegisterPair control, size_t offset);

  /// The CTA's linear id. Uses x and y.
  void find_cta(sass::Reg to);
  /// Leaves the warp's number within its CTA in y.high. Uses x and y.
  void find_warp();

  /// Skips the rest of the probe. The condition must agree across the executing lanes.
  void leave_if(sass::Predicate condition) { out_.jump(end_, condition); }
  void finish();
  /// Unless the probe was left, `bare` follows it, with the registers given back.
  void finish_then(const std::function<void()>& bare);

 private:
  std::optional<int32_t> parking_place(sass::Reg reg) const;
  void give_back();
  void skip_foreign_launch(uint32_t key);

  Assembler& out_;
  const ProbeContext& context_;
  sass::Reg saved_predicates_;
  unsigned taken_predicates_ = 0;
  Assembler::Label end_;
};

}  // namespace warplens::rewrite
