// Decides what each mode records at an instruction, and builds the tables that describe it.
#pragma once

#include <optional>

#include "rewrite/capture.h"
#include "rewrite/rewrite.h"

namespace warplens::rewrite {

struct InstructionProbes {
  std::optional<Capture> before;
  std::optional<Capture> after;

  bool empty() const { return !before && !after; }
};

/// Appends to `sites` and `probes`, which become the KernelInfo's and the SiteTable's.
class SitePlanner {
 public:
  SitePlanner(const ProbePlan& plan, const sass::Arch& arch, std::vector<trace::Site>& sites,
              std::vector<ProbeSite>& probes)
      : plan_(plan), arch_(arch), sites_(sites), probes_(probes) {}

  InstructionProbes plan(const sass::Instruction& instruction, uint32_t opcode_id);

 private:
  class Probe;

  const ProbePlan& plan_;
  const sass::Arch& arch_;
  std::vector<trace::Site>& sites_;
  std::vector<ProbeSite>& probes_;
};

/// Register numbers as traces hold them.
template <typename Register>
std::vector<uint8_t> numbers(const std::vector<Register>& registers) {
  std::vector<uint8_t> all;
  all.reserve(registers.size());
  for (const Register reg : registers) all.push_back(sass::number(reg));
  return all;
}

}  // namespace warplens::rewrite
