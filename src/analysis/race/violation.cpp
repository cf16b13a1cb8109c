#include "analysis/race/violation.h"

#include <fmt/format.h>

namespace warplens::analysis::race {
namespace {

using sass::Role;

std::string action_of(const Actor& actor, Role role) {
  std::string verb = actor.writes ? "write" : "read";
  switch (role) {
    case Role::kAtomic: return "atomic";
    case Role::kCopy: return "cp.async " + verb;
    case Role::kAsyncStore: return "asynchronous store";
    case Role::kBulkCopy: return "TMA " + verb;
    case Role::kWarpgroupMma: return "wgmma read";
    case Role::kTensorMma: return "tcgen05.mma " + verb;
    case Role::kTensorFree: return "deallocation";
    case Role::kExit: return "exit";
    case Role::kMbarrierInit: return "mbarrier init";
    case Role::kMbarrierInvalidate: return "mbarrier invalidation";
    case Role::kMbarrierWait: return "wait";
    case Role::kMbarrierArrive:
    case Role::kMbarrierAfterCopies:
    case Role::kTensorCommit: return "arrive";
    default: return verb;
  }
}

std::string_view space_of(Memory memory) {
  return memory == Memory::kGlobal ? "global" : memory == Memory::kTensor ? "tensor" : "shared";
}

std::string_view relation(const Actor& a, const Actor& b) {
  if (a.cluster != b.cluster) return "in another CTA";
  if (a.rank != b.rank) return "in another CTA of the cluster";
  if (a.warp != b.warp) return "in another warp";
  return a.via == Via::kLanes && b.via == Via::kLanes ? "in another lane" : "of the same warp";
}

/// How a thread learns that an asynchronous access is over.
std::string_view completion_of(const Actor& actor, Role role, Memory memory) {
  const bool ends_on_mbarrier = actor.writes == (memory == Memory::kShared);
  switch (actor.via) {
    case Via::kLanes: break;
    case Via::kCopy: return "a cp.async.wait_group that leaves fewer groups pending";
    case Via::kAsyncStore: return "a wait for this phase of the store's mbarrier";
    case Via::kBulk:
      if (ends_on_mbarrier) return "a wait for this phase of the copy's mbarrier";
      return actor.writes ? "a cp.async.bulk.wait_group that covers the copy"
                          : "a cp.async.bulk.wait_group.read that covers the copy";
    case Via::kMma:
      return role == Role::kTensorMma ? "a tcgen05.commit and a wait on its mbarrier"
                                      : "a wgmma.wait_group that leaves fewer groups pending";
  }
  return "";
}

std::string_view barrier_between(const Actor& a, const Actor& b) {
  if (a.cluster != b.cluster)
    return "a fence and a flag that the other side acquires, or a grid barrier,";
  if (a.rank != b.rank) return "a cluster barrier, or an arrive and a wait on an mbarrier,";
  if (a.warp != b.warp) return "a __syncthreads(), or an arrive and a wait on a barrier,";
  return "a __syncwarp()";
}

class Wording {
 public:
  Wording(const Violation& violation, const Program& program)
      : violation_(violation),
        first_(violation.first.value_or(violation.second).actor),
        second_(violation.second.actor),
        first_role_(program.ordering.instructions[first_.opcode_id].role),
        second_role_(program.ordering.instructions[second_.opcode_id].role),
        one_(action_of(first_, first_role_)),
        other_(action_of(second_, second_role_)) {}

  Finding finding() const {
    switch (violation_.cause) {
      case Cause::kUnordered: return made(hazard(), pair() + " are not ordered", missing_order());
      case Cause::kSameValue:
        return made(kind::kSameValue, pair() + " are not ordered, but write the same value",
                    "Nothing is missing, unless other inputs give other values.");
      case Cause::kOtherWarpsWait:
        return made(hazard(), pair() + " are ordered only by a wait in a different warp",
                    fmt::format("wgmma.wait_group promises only the waiting warp's share. Let "
                                "every warp of the group wait, and put a barrier before the {}.",
                                other_));
      case Cause::kNarrowAtomic:
        return made(kind::kNarrowScope, pair() + " are atomic only within one CTA",
                    "Give both the scope of the GPU: drop _block, or use .gpu for .cta.");
      case Cause::kNarrowFence:
        return made(
            kind::kNarrowScope, pair() + " are ordered by a release that reaches only its own CTA",
            fmt::format("After the {}, release at cluster or GPU scope: __threadfence() in "
                        "place of __threadfence_block(), or .cluster or .gpu in place of .cta.",
                        one_));
      case Cause::kNoRelease:
        return made(kind::kMissingFence, pair() + " are ordered by a signal with no release",
                    missing_release());
      case Cause::kNoAcquire:
        return made(kind::kMissingFence, pair() + " are ordered by a signal with no acquire",
                    missing_acquire());
      case Cause::kNoProxyFence:
        return made(
            kind::kMissingProxyFence, pair() + " have no proxy fence between them",
            fmt::format(
                "Put a fence.proxy.async after the {} and before the barrier that leads to the {}.",
                one_, other_));
      case Cause::kBeforeStart:
        return made(
            kind::kBeforeStart,
            fmt::format("This {} reaches the shared memory of a CTA that may not have started",
                        other_),
            "Put a cluster barrier before the first access to a peer's shared memory.");
      case Cause::kAfterExit:
        return made(kind::kAfterExit,
                    "A peer's access reaches the shared memory of a CTA that may have exited",
                    "Put a cluster barrier between the last access to a peer's shared memory and "
                    "the exit.");
      case Cause::kInFlightAtExit:
        return made(
            kind::kAfterExit,
            fmt::format("The CTA may exit while this {} still uses its shared memory", one_),
            fmt::format("Before the exit, add {}.",
                        completion_of(first_, first_role_, Memory::kShared)));
      case Cause::kUninitialised:
        return made(kind::kMbarrierMisuse,
                    fmt::format("This {} uses an mbarrier that is not initialised", other_),
                    "Initialise it, and put a barrier between that and its first use.");
      case Cause::kUnorderedInit:
        return made(kind::kMbarrierMisuse,
                    fmt::format("This {} is not ordered after its mbarrier's init", other_),
                    fmt::format("Put {} between them.", barrier_between(first_, second_)));
      case Cause::kRetiredInUse:
        return made(
            kind::kMbarrierMisuse,
            fmt::format(
                "This {} is not ordered before its mbarrier is invalidated or initialised again",
                one_),
            fmt::format("Put {} between them.", barrier_between(first_, second_)));
      case Cause::kTooManyArrivals:
        return made(kind::kMbarrierMisuse, "More arrive at this mbarrier than its phase expects",
                    "Let fewer lanes arrive, or initialise it with a larger count.");
      case Cause::kEarlyArrival:
        return made(kind::kMbarrierMisuse,
                    "This arrival may count towards the mbarrier's previous phase",
                    "Check the mbarrier's count, or let someone wait for the previous phase before "
                    "this arrives.");
      case Cause::kWrongByteCount:
        return made(kind::kMbarrierMisuse,
                    "This wait passed although the copies' bytes are not those expected",
                    "Make expect_tx equal the bytes that the phase's copies write.");
      case Cause::kTensorMemoryFreed:
        return made(
            kind::kTensorMemoryLifetime,
            fmt::format("Tensor memory is freed while this warp's {} may still use it", one_),
            "Let the warp arrive, after its last access, on the barrier that the freeing warp "
            "waits for.");
    }
    return {};
  }

  std::string link() const {
    switch (violation_.cause) {
      case Cause::kUnordered:
      case Cause::kSameValue:
        if (violation_.signalled_by_other_lane) return "a __syncwarp() before the signal";
        if (first_.via == Via::kLanes && second_.via == Via::kLanes) return barrier();
        if (first_.via == Via::kLanes) {
          return fmt::format("{}. If the {} should come first instead: {}, before the {}",
                             barrier(), other_,
                             completion_of(second_, second_role_, violation_.place.memory), one_);
        }
        return fmt::format("{}, before the {}",
                           completion_of(first_, first_role_, violation_.place.memory), other_);
      case Cause::kUnorderedInit:
      case Cause::kRetiredInUse: return barrier();
      case Cause::kOtherWarpsWait: return "a wgmma.wait_group in this warp, and then a barrier";
      case Cause::kNarrowAtomic: return "the GPU's scope on both";
      case Cause::kNarrowFence: return "a wider release before the signal that leads here";
      case Cause::kNoRelease: return "a release before the signal that leads here";
      case Cause::kNoAcquire: return "an acquire after the signal that leads here";
      case Cause::kNoProxyFence: return fmt::format("a fence.proxy.async right after the {}", one_);
      case Cause::kAfterExit: return "a cluster barrier before the exit";
      case Cause::kInFlightAtExit:
        return std::string(completion_of(first_, first_role_, Memory::kShared));
      case Cause::kEarlyArrival: return "a wait for the previous phase";
      case Cause::kTensorMemoryFreed: return "an arrival that the freeing warp waits for";
      case Cause::kBeforeStart:
      case Cause::kUninitialised:
      case Cause::kTooManyArrivals:
      case Cause::kWrongByteCount: break;
    }
    return {};
  }

  Side side(const Participant& who, const trace::KernelInfo& kernel,
            const Geometry& geometry) const {
    return {.action = &who == &violation_.second ? other_ : one_,
            .place = place_of(kernel, who.actor.opcode_id),
            .cta = geometry.cta_of(who.actor.cluster, who.actor.rank),
            .warp = who.actor.warp,
            .lanes = who.lanes};
  }

 private:
  static Finding made(std::string_view kind, std::string message, std::string advice) {
    return {.kind = std::string(kind), .message = std::move(message), .advice = std::move(advice)};
  }

  std::string barrier() const {
    std::string_view text = barrier_between(first_, second_);
    if (text.ends_with(',')) text.remove_suffix(1);
    return std::string(text);
  }

  std::string_view hazard() const {
    if (!first_.writes) return kind::kWriteAfterRead;
    return second_.writes ? kind::kWriteAfterWrite : kind::kReadAfterWrite;
  }

  std::string pair() const {
    const auto article = [](std::string_view noun) { return noun.starts_with('a') ? "n" : ""; };
    return fmt::format("A{} {} of {} memory and a{} {} {}", article(one_), one_,
                       space_of(violation_.place.memory), article(other_), other_,
                       relation(first_, second_));
  }

  std::string missing_order() const {
    const Memory memory = violation_.place.memory;
    if (violation_.signalled_by_other_lane)
      return fmt::format("Another lane signals for the {}: put a __syncwarp() before that signal.",
                         one_);
    if (first_.via != Via::kLanes) {
      return fmt::format(
          "The {} may still be running. Before the {} there must be {}, and then a "
          "barrier if another thread waits.",
          one_, other_, completion_of(first_, first_role_, memory));
    }
    std::string advice = fmt::format("Put {} between them.", barrier_between(first_, second_));
    if (second_.via != Via::kLanes) {
      advice += fmt::format(" If the {} is meant to come first, the {} needs {} instead.", other_,
                            one_, completion_of(second_, second_role_, memory));
    }
    return advice;
  }

  std::string missing_release() const {
    if (first_.is_in_cta_of(second_) && first_.warp == second_.warp)
      return "Shuffles and waits for wgmma order no memory: put a __syncwarp() between them.";
    return fmt::format("Put {} between the {} and the signal, or signal with a release.",
                       first_.is_in_cta_of(second_) ? "__threadfence_block()" : "__threadfence()",
                       one_);
  }

  std::string missing_acquire() const {
    if (first_.via == Via::kBulk)
      return "cp.async.bulk.wait_group.read covers only the copy's source: wait without .read.";
    return fmt::format("Put {} between the wait and the {}, or wait with an acquire of that scope.",
                       first_.is_in_cta_of(second_) ? "__threadfence_block()" : "__threadfence()",
                       other_);
  }

  const Violation& violation_;
  const Actor first_;
  const Actor second_;
  const Role first_role_;
  const Role second_role_;
  const std::string one_;
  const std::string other_;
};

}  // namespace

Finding describe(const Violation& violation, const trace::KernelInfo& kernel,
                 const Program& program, const Geometry& geometry) {
  const Wording wording(violation, program);
  Finding finding = wording.finding();
  finding.severity = violation.severity;
  if (violation.first) finding.sides.push_back(wording.side(*violation.first, kernel, geometry));
  finding.sides.push_back(wording.side(violation.second, kernel, geometry));
  if (violation.bytes != 0) {
    finding.overlap = {std::string(space_of(violation.place.memory)), violation.place.address,
                       violation.bytes};
  }
  if (violation.last_ordered_by)
    finding.last_ordered_by = place_of(kernel, *violation.last_ordered_by);
  finding.tensor_memory = violation.tensor_memory;
  return finding;
}

std::string missing_link(const Violation& violation, const Program& program) {
  return Wording(violation, program).link();
}

}  // namespace warplens::analysis::race
