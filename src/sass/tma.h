// The operands of TMA instructions. Each names its first uniform register and implies the rest.
#pragma once

#include <optional>

#include "sass/instruction.h"

namespace warplens::sass {

struct UniformRange {
  UniformReg first{};
  uint8_t words = 0;
};

struct TmaOperation {
  bool is_tensor = false;
  bool is_im2col = false;
  Space source = Space::kGlobal;
  Space destination = Space::kNone;  ///< kNone for a prefetch.

  /// The operands in brackets, with what they imply.
  std::vector<UniformRange> addresses;

  // Parts of the above; absent ones have no words.
  UniformRange shared_source;
  UniformRange shared_destination;
  UniformRange mbarrier;
  UniformRange global;  ///< The address of the tensor map, or of a bulk copy's data.
  UniformRange coordinates;

  UniformRange size;       ///< In units of 16 bytes; the low half only, beside a multicast mask.
  UniformRange multicast;  ///< The mask of CTAs is its high half.
};

/// Nothing for other instructions, and for forms whose layout is not known.
std::optional<TmaOperation> tma_operation(const Instruction& instruction);

}  // namespace warplens::sass
