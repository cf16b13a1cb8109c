// What differs between GPU architectures.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/result.h"

namespace warplens::sass {

struct Arch {
  uint32_t sm;                     ///< 90 for both sm_90 and sm_90a.
  std::string_view nvdisasm_name;  ///< The superset that decodes every variant.
  bool verified_on_hardware;
  uint32_t stack_top_offset;     ///< Where constant bank 0 holds the initial stack pointer.
  uint32_t local_window_offset;  ///< Where it holds the generic address of local memory.
  bool late_fp64;                ///< FP64 arithmetic has no fixed latency.

  /// The same for shared memory. With clusters, a special register holds the upper half instead.
  static constexpr uint32_t kSharedWindowOffset = 0x18;

  uint8_t uniform_zero() const { return sm >= 100 ? 255 : 63; }
  bool splits_branch_offsets() const { return sm >= 90; }
  bool has_clusters() const { return sm >= 90; }
  bool late_uniform_moves() const { return sm < 90; }
  /// The bit that says that an atomic's address register is a pair.
  unsigned atomic_wide_address_bit() const { return sm >= 100 ? 63 : 70; }
};

std::span<const Arch> supported_archs();
Result<Arch> find_arch(uint32_t sm);

}  // namespace warplens::sass
