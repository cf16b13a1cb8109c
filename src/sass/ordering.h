// What each instruction means to the memory model. The rewriter probes by it and the race checker
// reads records by it, so both agree on which registers a record holds.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sass/semantics.h"

namespace warplens::sass {

/// A cluster's scope compiles to the GPU's, and the system's adds nothing inside one launch.
enum class Scope : uint8_t { kWeak, kCta, kGpu };

enum class Role : uint8_t {
  kNone,
  kUnknown,  ///< Touches memory or synchronises in a way that the model lacks.

  kLoad,
  kStore,
  kAtomic,
  kCopy,        ///< cp.async
  kAsyncStore,  ///< st.async and red.async
  kBulkCopy,
  kWarpgroupMma,

  kCommitCopies,
  kCommitBulk,
  kWaitGroups,  ///< One counter serves cp.async and bulk groups.
  kWaitMma,

  kWarpSync,     ///< All that is left of __syncwarp where the lanes are known to be together.
  kWarpMeeting,  ///< Waits for the lanes that it names.
  kShuffle,
  kBarrier,
  kBarrierArrive,
  kWarpgroupArrive,  ///< With the next, a barrier of four warps that only SASS has.
  kWarpgroupWait,
  kClusterArrive,
  kClusterWait,
  kGridArrive,  ///< With the next, the way into the driver's barrier for a grid, and the way out.
  kGridWait,
  kStart,       ///< Tells a warp that computes in silence from one that has not started.
  kReconverge,  ///< Where lanes stand while others of their warp are in a wait. Orders nothing.
  kExit,

  kMbarrierInit,
  kMbarrierInvalidate,
  kMbarrierArrive,
  kMbarrierAfterCopies,
  kMbarrierWait,

  kFence,
  kAcquire,  ///< Invalidates the SM's cache.
  kProxyFence,

  kTensorMma,
  kTensorCommit,
  kTensorLoad,
  kTensorStore,
  kTensorAllocate,
  kTensorFree,
};

enum class AtomicOp : uint8_t {
  kOther,
  kAdd,
  kIncrement,
  kDecrement,
  kExchange,
  kCompareAndSwap,
  kAnd,
  kOr,
  kXor,
  kMin,
  kMax,
};

/// Relaxed and ordinary loads of shared memory are one instruction, so the code around a load has
/// to tell what it is for.
enum class Purpose : uint8_t {
  kData,
  kPoll,        ///< A loop repeats it until the value changes.
  kMayAcquire,  ///< Something that an acquire compiles to comes next.
  kGuess,       ///< The first value that a compare-and-swap loop tries.
};

inline constexpr uint32_t kLongestSpinLoop = 48;

/// A register or an immediate, and zero when absent.
using Input = Operand;

struct MbarrierArrival {
  Input arrivals;
  Input bytes;
  bool completes_bytes = false;  ///< Otherwise it expects them.
  bool drops = false;
  bool may_be_remote = false;
};

struct Ordering {
  Role role = Role::kNone;
  Scope scope = Scope::kWeak;
  MemoryAccess access;  ///< Of whatever has an address that lanes compute.
  Purpose purpose = Purpose::kData;
  /// Its value can carry a release to an acquire, so what it reads is recorded after it.
  bool may_signal = false;

  /// Barrier id, mbarrier count or parity, groups left pending, lanes, or a tensor memory address.
  Input first;
  Input second;  ///< A barrier's thread count, a column offset, or the rest of a new mbarrier.
  MbarrierArrival arrival;
  Predicate succeeded;  ///< A wait's result, or an exit's second condition.

  AtomicOp atomic = AtomicOp::kOther;
  bool is_signed = false;
  Reg value = kRZ;    ///< What a store or an atomic writes with.
  Reg compare = kRZ;  ///< Of a compare-and-swap.
  Reg result = kRZ;

  uint8_t matrices = 0;  ///< Of ldmatrix and stmatrix: eight lanes give the rows of each.
  bool transposed = false;
  bool drains_groups = false;  ///< Its control bits wait for all cp.async and bulk groups.
  bool commits = false;        ///< An MMA that ends a group.
  bool serves_other = false;   ///< A fence that is part of a proxy fence or of a barrier.
  bool fences_shared = false;  ///< A proxy fence, as is the next.
  bool fences_global = false;
  uint16_t columns = 0;  ///< Of tensor memory, as is the next.
  uint8_t rows = 0;
  std::vector<UniformReg> descriptors;  ///< An MMA's, with the registers that they imply.

  /// In a spin loop, the index of its closing branch. Only lanes that leave there have a record.
  std::optional<uint32_t> recorded_at;

  uint32_t value_words() const { return (access.bytes + 3) / 4; }
  bool reads_signal() const { return may_signal && result != kRZ; }
};

/// What an instruction's own text says.
Ordering ordering_of(const Instruction& instruction, const Arch& arch);

struct KernelOrdering {
  std::vector<Ordering> instructions;  ///< Of all functions, in their order.
  /// Whether a release in one cluster can reach an acquire in another.
  bool orders_clusters = false;
};

/// The device runtime's function that calls the driver's barrier for a grid.
inline constexpr std::string_view kGridSynchronize = "cudaCGSynchronize";

/// Adds what the surrounding code says. `names` are those of the functions, as far as known.
KernelOrdering ordering_of(std::span<const std::span<const Instruction>> functions,
                           const Arch& arch, std::span<const std::string_view> names = {});

/// The registers that give an instruction's addresses, counts and descriptors.
NamedRegisters ordering_inputs(const Ordering& ordering, const Arch& arch);

/// The registers that hold what it writes.
std::vector<Reg> ordering_values(const Ordering& ordering);

}  // namespace warplens::sass
