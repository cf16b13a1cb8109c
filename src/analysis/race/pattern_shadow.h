// A CTA's shared memory, remembered as whole accesses rather than line by line. That is enough for
// as long as every write is ordered after all that it overwrites, as in a correct kernel. At the
// first access of which that is not certain, the accesses are spilled into the lines of
// Cta::shared, which then holds just what it would have held all along.
#pragma once

#include "analysis/race/patterns.h"
#include "analysis/race/program.h"
#include "analysis/race/shadow.h"

namespace warplens::analysis::race {

class PatternShadow {
 public:
  /// The latest access of a pattern by one agent and instruction.
  struct Use {
    Actor actor;
    Lanes lanes = 0;
    uint64_t order = 0;
  };

  /// A write replaces the one before, so a pattern that writes has at most one use.
  struct Slot {
    const Pattern* pattern = nullptr;
    uint64_t latest = 0;  ///< The order of its latest use; zero for none.
    uint64_t agents = 0;  ///< A bit for each that may have a use, to spare a search.
    std::vector<Use> uses;
    /// The write's record, for its values.
    const Step* step = nullptr;
    std::vector<uint32_t> words;

    void clear() {
      uses.clear();
      latest = agents = 0;
    }
  };

  bool has_spilled = false;

  /// Null if the CTA has never used it.
  Slot* find(uint32_t pattern) {
    return pattern < places_.size() && places_[pattern] != 0 ? &slots_[places_[pattern] - 1]
                                                             : nullptr;
  }
  std::span<const Slot> slots() const { return slots_; }

  /// A write must have been found to be ordered after everything that it conflicts with.
  void add(const Pattern& pattern, const Actor& actor, const Event& event);

 private:
  Slot& slot_of(const Pattern& pattern);

  std::vector<uint16_t> places_;  ///< By pattern, one more than its index in slots_.
  std::vector<Slot> slots_;
  uint64_t uses_ = 0;
};

}  // namespace warplens::analysis::race
