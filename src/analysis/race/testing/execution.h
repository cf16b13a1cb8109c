// A small execution in the terms of PTX, as a list of operations in the order that they took
// effect.
#pragma once

#include "analysis/race/testing/recording.h"

namespace warplens::analysis::race::testing {

enum class Do : uint8_t {
  kLoad,
  kStore,
  kReduce,  ///< An atomic that returns nothing.
  kReadFlag,
  kWriteFlag,
  kCount,  ///< An atomic add that returns the old value.
  kCountBlindly,
  kCopy,
  kBulkLoad,
  kBulkStore,

  kCommitCopies,
  kCommitBulk,
  kWaitGroups,

  kConvergedSync,
  kSyncWarp,
  kBarrier,
  kBarrierArrive,
  kBarrierOpens,  ///< Not an instruction.
  kClusterArrive,
  kClusterWait,
  kExit,

  kInitMbarrier,
  kArrive,
  kArriveAfterCopies,
  kExpectBytes,
  kPhaseCompletes,  ///< Not an instruction.
  kWaitPhase,

  kFence,
  kAcquire,
  kProxyFence,
};

enum class Strength : uint8_t { kWeak, kCta, kGpu };

struct Op {
  Do kind = Do::kExit;
  Who who;
  bool is_global = false;  ///< Of an access, and of what a proxy fence covers.
  bool is_generic = false;
  Strength strength = Strength::kWeak;
  uint32_t owner = 0;  ///< The CTA whose shared memory or mbarrier it uses.
  uint32_t bytes = 4;
  Row address{};       ///< The shared one, for a copy.
  Row global{};        ///< A copy's other end.
  Row value{};         ///< Written, or read from a flag or counter.
  uint32_t id = 0;     ///< Of a barrier, or an mbarrier's address.
  uint32_t count = 0;  ///< Threads, arrivals, pending groups or parity.
  uint32_t early = 0;  ///< Lanes that reach a barrier first, on a path of their own.
};

struct Shape {
  uint32_t ctas = 1;
  uint32_t ctas_in_cluster = 1;
  uint32_t threads = 32;

  uint32_t warps() const { return (threads + 31) / 32; }
};

struct Execution {
  Shape shape;
  bool has_fences = true;  ///< Without them the checker remembers less of global memory.
  std::vector<Op> ops;
};

template <typename Visit>
void each_lane(uint32_t lanes, Visit visit) {
  for (uint32_t lane = 0; lane < trace::kLanes; ++lane) {
    if ((lanes >> lane & 1) != 0) visit(lane);
  }
}

/// One that a GPU could run. About half of them have no race.
Execution random_execution(uint32_t seed);

struct Compiled {
  Recording recording;
  std::vector<uint32_t> opcode_ids;  ///< Of each operation.
};

/// The seed decides which operations share an instruction, and how probes overtake each other.
Compiled compile(const Execution& execution, uint32_t seed);

std::string describe(const Execution& execution, const Compiled& compiled);

}  // namespace warplens::analysis::race::testing
