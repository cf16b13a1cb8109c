#include "rewrite/merging.h"

#include <algorithm>

#include "sass/straight_code.h"
#include "trace/race_values.h"

namespace warplens::rewrite {
namespace {

/// Larger records would fill a small ring with few warps.
constexpr uint32_t kMostMergedBytes = kMaxRecordBytes / 4;

/// None unless the capture is no more than a copy of registers.
std::optional<sass::Values> inputs_of(const Capture& capture, const ProbeSite& site) {
  if (capture.clock || capture.is_occasional || !capture.succeeded.always() ||
      std::ranges::any_of(site.records, [](const RecordRecipe& one) { return bool(one.tma); })) {
    return std::nullopt;
  }
  sass::Values inputs = sass::values_in(capture.guard);
  for (const LaneValue& value : capture.lanes) {
    if (const auto* reg = std::get_if<sass::Reg>(&value)) {
      inputs |= sass::values_in(*reg);
    } else if (std::holds_alternative<Predicates>(value)) {
      for (uint8_t index = 0; index < sass::Predicate::kTrueIndex; ++index)
        inputs |= sass::values_in(sass::Predicate{index});
    } else {
      return std::nullopt;
    }
  }
  for (const sass::UniformReg reg : capture.uniform) {
    if (number(reg) == trace::kSequenceValue || reg == kOutcomeValue) return std::nullopt;
    inputs |= sass::values_in(reg);
  }
  return inputs;
}

/// Adds `more` to `values`, and returns where each of them is.
template <typename Value>
std::vector<Slot> unite(std::vector<Value>& values, const std::vector<Value>& more) {
  std::vector<Slot> slots;
  slots.reserve(more.size());
  for (const Value& value : more) slots.push_back(slot_of(values, value));
  return slots;
}

void move_slots(RecordRecipe& recipe, const std::vector<Slot>& lanes,
                const std::vector<Slot>& uniform) {
  const auto move = [](Slot& slot, const std::vector<Slot>& places) {
    if (slot != kZeroSlot && slot != kOneSlot) slot = places[slot];
  };
  for (Slot& slot : recipe.lanes) move(slot, lanes);
  for (Slot& slot : recipe.uniform) move(slot, uniform);
  for (AddressRecipe* address : {&recipe.address, &recipe.value_source}) {
    move(address->low, lanes);
    move(address->high, lanes);
    move(address->uniform_low, uniform);
    move(address->uniform_high, uniform);
  }
}

class Merger {
 public:
  explicit Merger(std::vector<ProbeSite>& sites) : sites_(sites) {}

  void end_stretch() { first_ = nullptr; }

  void pass(const sass::Instruction& instruction) {
    if (first_ != nullptr) overwritten_ |= sass::may_overwrite(instruction);
  }

  void add(std::optional<Capture>& capture) {
    const std::optional<sass::Values> inputs = inputs_of(*capture, sites_[capture->site]);
    if (!inputs) return end_stretch();
    if (first_ != nullptr && (*inputs & overwritten_).none() && try_merge(*capture))
      return capture.reset();
    first_ = &*capture;
    instructions_ = 1;
    overwritten_.reset();
  }

 private:
  bool try_merge(const Capture& later) {
    if (later.guard != first_->guard || instructions_ == kMostMergedInstructions) return false;
    Capture both = *first_;
    const std::vector<Slot> lanes = unite(both.lanes, later.lanes);
    const std::vector<Slot> uniform = unite(both.uniform, later.uniform);
    if (both.record_bytes() > kMostMergedBytes) return false;
    for (const Slot row : later.address_rows) slot_of(both.address_rows, lanes[row]);

    ProbeSite& site = sites_[both.site];
    for (RecordRecipe& recipe : std::exchange(sites_[later.site], {}).records) {
      move_slots(recipe, lanes, uniform);
      site.records.push_back(std::move(recipe));
    }
    both.describe(site);
    *first_ = std::move(both);
    ++instructions_;
    return true;
  }

  std::vector<ProbeSite>& sites_;
  Capture* first_ = nullptr;
  size_t instructions_ = 0;
  sass::Values overwritten_;  ///< Since the first one's probe.
};

/// After a fault, the rest of a probe's records claim executions that never came. A trace should
/// end at a bad pointer, so there a probe goes on only past shared memory.
bool runs_on(const sass::Instruction& instruction, trace::ModeSet modes) {
  const sass::Passage passage = sass::passage_of(instruction);
  if (passage != sass::Passage::kMayFault) return passage == sass::Passage::kCertain;
  return modes == trace::ModeSet{trace::Mode::kRace} ||
         (instruction.opcode->space == sass::Space::kShared &&
          instruction.opcode->access != sass::Access::kCopy);
}

}  // namespace

void merge_probes(std::span<const sass::Instruction> function, trace::ModeSet modes,
                  std::span<InstructionProbes> probes, std::vector<ProbeSite>& sites) {
  const std::vector<bool> entries = sass::find_entries(function);
  Merger merger(sites);
  bool is_collective = false;
  for (size_t i = 0; i < function.size(); ++i) {
    const sass::Instruction& instruction = function[i];
    InstructionProbes& at = probes[i];
    is_collective = is_collective || sass::opens_collective(instruction);
    if (entries[i] || is_collective || !at.delay.empty()) merger.end_stretch();
    if (at.before) merger.add(at.before);
    const bool sends_more = at.after || at.after_success || at.after_failure || at.before_leaving ||
                            at.before_repeating;
    if (sends_more || !at.delay.empty() || !runs_on(instruction, modes)) merger.end_stretch();
    merger.pass(instruction);
    is_collective = is_collective && !sass::closes_collective(instruction);
  }
}

}  // namespace warplens::rewrite
