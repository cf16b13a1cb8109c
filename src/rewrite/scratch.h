// Where probes get their registers.
#pragma once

#include "cubin/resources.h"
#include "rewrite/kernel_code.h"
#include "sass/registers.h"

namespace warplens::rewrite {

struct Scratch {
  /// Words that outlast a probe's registers: three carry values from before an instruction to the
  /// probe after it, and one a record's sequence number.
  static constexpr unsigned kStashWords = 4;
  /// Stack that a probe uses below the stack pointer: its eight registers, then the stash.
  static constexpr int32_t kParkingBytes = 48;

  sass::Reg quad{};         ///< Four aligned registers.
  sass::Reg second_quad{};  ///< Four more. When not borrowed, the stash follows them.
  /// Whether the program uses these registers, so that every probe parks them on the stack.
  bool borrowed = false;
  uint32_t register_count = 0;  ///< What the kernel has to ask for.
};

/// Keeps the kernel's occupancy wherever it can, because cooperative launches and kernels whose
/// blocks wait for each other depend on it.
Result<Scratch> choose_scratch(const KernelCode& code, const cubin::Resources& resources,
                               const sass::Arch& arch);

/// The scoreboards that count only groups of copies, and so guard no register. A probe that waited
/// for them would finish the very copies whose timing matters.
unsigned scoreboards_of_groups(const KernelCode& code, const sass::Arch& arch);

}  // namespace warplens::rewrite
