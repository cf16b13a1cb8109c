// Flags, locks and counters: which releases a value that was read from memory carries.
//
// Writes are logged before they execute and reads after, so the log holds every write that a read
// can have seen, and some more. Values tell them apart.
#pragma once

#include <memory>
#include <optional>

#include "analysis/race/knowledge.h"
#include "sass/ordering.h"

namespace warplens::analysis::race {

struct Signal {
  Knowledge for_all;
  /// A fence of a CTA's scope serves only that CTA. The latest few CTAs are kept, newest first.
  std::vector<std::pair<uint64_t, std::shared_ptr<const Knowledge>>> for_ctas;
};

using SharedSignal = std::shared_ptr<const Signal>;

/// Either may be null.
SharedSignal join(const SharedSignal& earlier, const SharedSignal& later);

/// What an atomic leaves in memory, in a word of `bytes`.
uint64_t apply_atomic(const sass::Ordering& atomic, uint64_t old, uint64_t operand,
                      uint64_t compare);

/// The recent history of one word.
class SignalWord {
 public:
  /// Tells the lanes of a launch apart.
  using Thread = uint64_t;

  void store(uint64_t value, SharedSignal signal);
  /// An atomic that returns nothing, so its place among the others is unknown.
  void reduce(const SharedSignal& signal);
  /// An atomic that is about to replace `old`. It passes on what the write of `old` carried.
  void begin_exchange(Thread thread, uint64_t old, uint64_t value, SharedSignal signal);

  /// By a load, or by an atomic once it has executed.
  SharedSignal read(Thread thread, uint64_t value);

  size_t size() const { return writes_.size(); }

 private:
  struct Write {
    uint64_t value = 0;
    SharedSignal signal;
    std::optional<uint64_t> replaces;  ///< Until `signal` includes that write's.
    std::optional<Thread> open_in;
  };

  void add(Write write);
  Write* latest(uint64_t value, const Write* other_than);
  void link(Write& write);
  SharedSignal everything() const;

  std::vector<Write> writes_;
  size_t open_ = 0;
  SharedSignal unplaced_;  ///< Of reductions, and of writes that are no longer listed.
  bool has_reductions_ = false;
};

}  // namespace warplens::analysis::race
