// All that is known about each opcode.
#pragma once

#include <cstdint>
#include <string_view>

namespace warplens::sass {

/// When an instruction reads its registers and writes its results.
enum class Timing : uint8_t {
  kFixed,     ///< Within a known number of cycles, or behind scoreboards that are always set.
  kLate,      ///< Whenever its unit gets to it.
  kLateFp64,  ///< Late where Arch::late_fp64.
  kLateUniformMove,  ///< Late where Arch::late_uniform_moves().
  kWarpgroup,        ///< Holds its registers until the warpgroup waits; no scoreboard covers it.
};

/// How an instruction depends on its own address.
enum class Placement : uint8_t {
  kAnywhere,
  kBranchOffset,   ///< Has a target relative to the next instruction, unless `.ABS`.
  kBarrierOffset,  ///< BSSY's shorter form of the same.
  kReadsPc,
};

enum class Space : uint8_t { kNone, kConstant, kLocal, kGeneric, kGlobal, kShared, kCluster };

enum class Access : uint8_t {
  kNone,
  kLoad,
  kStore,
  kAtomic,    ///< Returns the old value, unless its destination is RZ.
  kCopy,      ///< From its second address, in global memory, to its first.
  kMbarrier,  ///< Has an address, but what it holds is hidden from loads.
};

/// What users select instructions by.
enum class Group : uint8_t { kOther, kMma, kTma, kSync };

struct Opcode {
  Timing timing = Timing::kFixed;
  Placement placement = Placement::kAnywhere;
  Access access = Access::kNone;
  Space space = Space::kNone;
  Group group = Group::kOther;
  bool jumps = false;  ///< Execution may go on somewhere else, or not at all.
};

/// Null for an opcode that the table lacks.
const Opcode* find_opcode(std::string_view name);

}  // namespace warplens::sass
