// What delays need to know: where timing matters, and how asynchronous work is issued and awaited.
#pragma once

#include <optional>

#include "sass/instruction.h"

namespace warplens::sass {

/// Accesses to memory that threads can share, synchronisation, TMA, MMA and tensor memory.
bool is_timing_sensitive(const Instruction& instruction, const Arch& arch);

enum class AsyncUnit : uint8_t { kNone, kCopy, kTma, kWarpgroupMma };

/// What carries the instruction out while its warp runs on.
AsyncUnit async_unit(const Instruction& instruction);

/// Whether it closes a group of cp.async or bulk copies, which a scoreboard then counts.
bool commits_copies(const Instruction& instruction, const Arch& arch);

/// Such code has its own stack frame and uniform registers, and may be the driver's.
bool calls_separate_code(const Instruction& instruction);

/// The scoreboards that it raises, one bit each.
unsigned raised_scoreboards(Word word);

bool closes_mma_group(const Instruction& instruction);

/// The first of a wgmma's four descriptor registers, if it closes its group and depends on nothing
/// else that the program may change before it waits.
std::optional<UniformReg> postponable_descriptors(const Instruction& instruction);

struct WarpgroupStep {
  enum class Kind : uint8_t { kNone, kIssue, kWait, kUnknown };

  Kind kind = Kind::kNone;
  unsigned pending_groups = 0;  ///< How many a wait leaves in flight.
};

/// An instruction's part in the order of a warpgroup's matrix products.
WarpgroupStep warpgroup_step(const Instruction& instruction);

}  // namespace warplens::sass
