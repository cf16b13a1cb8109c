// What a delay does at one instruction. None of it can change what a correct program computes.
#pragma once

#include <optional>
#include <vector>

#include "sass/asynchrony.h"
#include "trace/delays.h"

namespace warplens::rewrite {

/// The warp waits, unless `guard` is false in all its lanes.
struct Stall {
  sass::Predicate guard;
  bool after = false;
  uint32_t min_ns = 0;
  uint32_t max_ns = 0;
  uint32_t key = 0;      ///< From the seed and the site.
  uint32_t counter = 0;  ///< Which one counts the visits, if the length is random.
  /// Its `cluster_rank` counts modulo the cluster's size.
  trace::DelayTarget target;

  /// What the probe computes. `visit` counts from 0.
  uint32_t length_ns(uint32_t cta, uint32_t warp, uint32_t visit) const;
};

// The constants of Stall::length_ns.
inline constexpr uint32_t kMixFactors[] = {0x7feb352d, 0x846ca68b};
inline constexpr uint32_t kMixShift = 16;

/// Useless work that a copy has to queue behind.
struct Ballast {
  sass::Predicate guard;
  sass::AsyncUnit unit = sass::AsyncUnit::kNone;
  uint32_t ns = 0;
  sass::UniformReg
      quad{};  ///< Four that no asynchronous instruction reads; for cp.async, none uses.
};

/// The last wgmma of a group, issued only when the next one or a wait needs it.
struct PostponedMma {
  uint32_t id = 0;  ///< Never zero.
  sass::Word word;
  sass::UniformReg descriptors{};
};

struct InstructionDelay {
  std::optional<Stall> stall;
  std::optional<Ballast> ballast;

  std::vector<PostponedMma> catches_up;  ///< Issued first, if one of them is outstanding.
  /// A wait lets this many groups stay in flight while one of them has not even been issued.
  std::optional<unsigned> shorter_wait;
  std::optional<PostponedMma> postpones;  ///< Takes the instruction's place.
  bool clears_postponed = false;          ///< Once, where the stack pointer has settled.

  bool empty() const {
    return !stall && !ballast && catches_up.empty() && !shorter_wait && !postpones &&
           !clears_postponed;
  }
};

/// What the runtime records of a kernel's delays.
struct AppliedDelays {
  trace::KernelDelays kernel;  ///< Points that are off included.
  std::vector<std::string> warnings;
  bool needs_cluster = false;
};

}  // namespace warplens::rewrite
