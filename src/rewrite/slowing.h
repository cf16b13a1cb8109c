// Decides how an asynchronous operation is made late, where that is known to be safe.
#pragma once

#include <map>

#include "rewrite/delay.h"
#include "rewrite/scratch.h"

namespace warplens::rewrite {

class Slowing {
 public:
  /// Probes that record need the stash, and wait for every copy.
  Slowing(const KernelCode& code, const Scratch& scratch, const sass::Arch& arch, bool records)
      : code_(code), scratch_(scratch), arch_(arch), records_(records) {}

  /// The error says why this one cannot be slowed.
  Status slow(const sass::Instruction& instruction, uint32_t ns, InstructionDelay& delay);

  /// Adds what the rest of the kernel has to do about postponed instructions.
  void complete(std::map<uint32_t, InstructionDelay>& by_opcode_id) const;

 private:
  Status plan(const sass::Instruction& instruction, uint32_t ns, InstructionDelay& delay);
  Result<sass::UniformReg> uniform_quad(sass::AsyncUnit unit) const;
  Result<uint32_t> stack_settles_at() const;

  const KernelCode& code_;
  const Scratch& scratch_;
  const sass::Arch& arch_;
  bool records_;
  std::vector<PostponedMma> postponed_;
};

}  // namespace warplens::rewrite
