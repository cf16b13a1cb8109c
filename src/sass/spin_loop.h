// Recognises loops that do nothing but wait for memory to change.
#pragma once

#include <optional>
#include <span>

#include "sass/ordering.h"

namespace warplens::sass {

/// Indices in a function; both ends belong to the loop.
struct SpinLoop {
  size_t head = 0;
  size_t branch = 0;
  /// Whether lanes that leave at the branch still hold the address and the value that they loaded,
  /// with only fences executed since.
  bool can_record_at_exit = false;
};

/// The short loop that reads one address again and again at `load`, which may be an atomic
/// with fixed operands, ends on what it reads, and writes nothing else. A
/// compiler would have moved an ordinary load out of such a loop.
std::optional<SpinLoop> find_spin_loop(std::span<const Instruction> code,
                                       std::span<const Ordering> orderings, size_t load);

}  // namespace warplens::sass
