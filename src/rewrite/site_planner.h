// Decides what each mode records at an instruction, and builds the tables that describe it.
#pragma once

#include <map>
#include <optional>

#include "rewrite/capture.h"
#include "rewrite/delay.h"
#include "rewrite/kernel_code.h"
#include "rewrite/rewrite.h"
#include "sass/ordering.h"

namespace warplens::rewrite {

struct InstructionProbes {
  std::optional<Capture> before;
  std::optional<Capture> after;
  /// Mode `race` records a wait or an exit only for the lanes that get past it.
  std::optional<Capture> before_leaving;
  std::optional<Capture> after_success;
  /// For the others it says now and then that they still wait.
  std::optional<Capture> before_repeating;
  std::optional<Capture> after_failure;
  InstructionDelay delay = {};

  bool empty() const {
    return !before && !after && !before_leaving && !after_success && delay.empty();
  }

  /// The capture that says what to stash. One that needs only the guard shares any stash.
  const Capture* stash() const {
    for (const auto* probe : {&after_success, &after}) {
      if (*probe && (*probe)->needs_stash()) return &**probe;
    }
    return nullptr;
  }
};

/// Appends to `sites` and `probes`, which become the KernelInfo's and the SiteTable's.
class SitePlanner {
 public:
  SitePlanner(const ProbePlan& plan, const sass::Arch& arch, std::vector<trace::Site>& sites,
              std::vector<ProbeSite>& probes)
      : plan_(plan), arch_(arch), sites_(sites), probes_(probes) {}

  /// Mode `race` and timelines need this first, because they look at the code around an
  /// instruction.
  void study(const KernelCode& code);

  /// After study(). Sampling would lose the order that runs through the clusters left out.
  bool follows_order_across_clusters() const { return orders_clusters_; }

  InstructionProbes plan(const sass::Instruction& instruction, uint32_t opcode_id);

  /// For SiteTable::wait_sites, once every instruction is planned.
  const std::vector<uint32_t>& wait_sites() const { return wait_sites_; }

 private:
  class Probe;

  bool follows(const sass::Ordering& ordering) const;
  InstructionProbes plan_timeline(const sass::Instruction& instruction, uint32_t opcode_id);
  void plan_race(const sass::Instruction& instruction, uint32_t opcode_id, Probe& before,
                 Probe& after, InstructionProbes& probes);

  const ProbePlan& plan_;
  const sass::Arch& arch_;
  std::vector<trace::Site>& sites_;
  std::vector<ProbeSite>& probes_;
  std::vector<uint32_t> wait_sites_;
  std::vector<sass::Ordering> orderings_;
  bool orders_clusters_ = false;
  std::multimap<uint32_t, uint32_t> spun_on_;  ///< By a spin loop's closing branch, its reads.
};

/// A probe after a jump would miss the lanes that left, and the stash keeps no uniform predicate.
bool can_probe_after(const sass::Instruction& instruction);

/// Register numbers as traces hold them.
template <typename Register>
std::vector<uint8_t> numbers(const std::vector<Register>& registers) {
  std::vector<uint8_t> all;
  all.reserve(registers.size());
  for (const Register reg : registers) all.push_back(sass::number(reg));
  return all;
}

}  // namespace warplens::rewrite
