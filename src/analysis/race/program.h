// A kernel as the model sees it, and one record as an event.
#pragma once

#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <span>

#include "analysis/kernel_code.h"
#include "analysis/mma_decode.h"
#include "analysis/race/clock.h"
#include "sass/ordering.h"
#include "trace/record.h"

namespace warplens::analysis::race {

/// What all launches of a kernel share.
struct Program : KernelCode {
  explicit Program(const trace::KernelInfo& kernel);

  std::vector<std::unique_ptr<MmaInstruction>> mmas;  ///< By opcode_id; null for the others.
  bool has_cluster_barrier = false;
  bool reads_shared_signals = false;
};

/// What the records of one site are to the model.
struct Step {
  Step(const Program& program, const trace::Site& record);

  trace::Site site;
  const sass::Ordering* ordering = nullptr;  ///< Null if they are nothing to it.
  uint32_t payload_words = 0;
  bool is_complete = true;   ///< Whether they hold the registers that say where and how many.
  bool has_values = false;   ///< Whether they hold what is written.
  bool has_results = false;  ///< Whether they hold what was read.
  bool has_sequence = false;
  bool is_retry = false;  ///< They say only that a wait goes on.
};

enum class Memory : uint8_t { kShared, kGlobal, kTensor, kPrivate };

/// In shared memory the address is an offset, in the CTA of this rank.
struct Place {
  Memory memory = Memory::kPrivate;
  uint32_t rank = 0;
  uint64_t address = 0;

  static Place in_cluster(uint32_t address) {
    return {Memory::kShared, address >> 24, address & 0xffffff};
  }
  bool operator==(const Place&) const = default;
};

using Places = std::array<Place, trace::kLanes>;

template <typename Visit>
void for_each_lane(Lanes lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<uint32_t>(std::countr_zero(lanes)));
}

/// One warp executing one instruction. It does not own its words.
struct Event {
  const Step* step = nullptr;
  uint32_t rank = 0;  ///< Of its CTA in the cluster.
  uint32_t warp = 0;  ///< In its CTA.
  Lanes lanes = 0;
  const uint32_t* words = nullptr;
  /// For an atomic that is about to execute, the event that follows it with its results.
  const Event* outcome = nullptr;
  uint64_t timestamp = 0;

  const sass::Ordering& ordering() const { return *step->ordering; }
  uint32_t opcode_id() const { return step->site.opcode_id; }
  bool is_after() const { return step->site.ipoint == trace::Ipoint::kAfter; }
  uint32_t first_lane() const { return std::countr_zero(lanes); }

  /// Zeros for RZ, and for what the record lacks.
  const uint32_t* row(sass::Reg reg) const;
  uint32_t uniform(uint32_t number) const;
  UniformValues uniforms() const;
  uint32_t input(const sass::Input& input, uint32_t lane) const;
  /// The value that starts in `first`, cut to the width of the access.
  uint64_t value(sass::Reg first, uint32_t lane) const;
  uint64_t result(uint32_t lane) const;
  trace::TmaTransfer transfer() const;

  /// Whether the instruction's form says that its first address is in its own CTA's shared memory.
  bool is_in_own_shared_memory() const {
    return ordering().access.space == sass::Space::kShared && !ordering().arrival.may_be_remote;
  }
  /// Then this sets each lane's offset there, whether the lane is active or not.
  void find_offsets(const sass::Arch& arch, std::array<uint32_t, trace::kLanes>& offsets) const;
  /// Sets the places of the active lanes for one of the address operands.
  void find_places(size_t index, const sass::Arch& arch, Places& places) const;
};

}  // namespace warplens::analysis::race
