#include "rewrite/site_planner.h"

#include <algorithm>

#include "sass/mbarrier_value.h"
#include "sass/timeline.h"
#include "sass/tma.h"
#include "trace/gpu_time.h"
#include "trace/race_values.h"

namespace warplens::rewrite {
namespace {

using trace::MemorySpace;
using trace::Mode;

MemorySpace trace_space(sass::Space space) {
  switch (space) {
    case sass::Space::kConstant: return MemorySpace::kConstant;
    case sass::Space::kLocal: return MemorySpace::kLocal;
    case sass::Space::kGeneric: return MemorySpace::kGeneric;
    case sass::Space::kGlobal: return MemorySpace::kGlobal;
    case sass::Space::kShared: return MemorySpace::kShared;
    case sass::Space::kCluster: return MemorySpace::kDistributedShared;
    case sass::Space::kNone: break;
  }
  return MemorySpace::kNone;
}

MemorySpace trace_space(const sass::MemoryAccess& access) {
  return access.kind == sass::Access::kCopy ? MemorySpace::kGlobalToShared
                                            : trace_space(access.space);
}

bool is_in(const std::set<trace::Category>& categories, const sass::Instruction& instruction) {
  if (categories.empty()) return true;
  switch (instruction.opcode != nullptr ? instruction.opcode->group : sass::Group::kOther) {
    case sass::Group::kMma: return categories.contains(trace::Category::kMma);
    case sass::Group::kTma: return categories.contains(trace::Category::kTma);
    case sass::Group::kSync: return categories.contains(trace::Category::kSync);
    case sass::Group::kOther: break;
  }
  return false;
}

}  // namespace

bool can_probe_after(const sass::Instruction& instruction) {
  if (instruction.opcode != nullptr && instruction.opcode->jumps) return false;
  return !instruction.guard.uniform || !sass::overwrites_guard(instruction);
}

/// Gathers the records of one moment, so that they share a reservation and repeat no value.
class SitePlanner::Probe {
 public:
  Probe(SitePlanner& planner, const sass::Instruction& instruction, uint32_t opcode_id,
        trace::Ipoint ipoint)
      : planner_(planner),
        instruction_(instruction),
        common_{.opcode_id = opcode_id, .pc = sass::bytes_of(instruction.pc), .ipoint = ipoint},
        capture_{.guard = instruction.guard,
                 .guard_is_stashed =
                     ipoint == trace::Ipoint::kAfter && sass::overwrites_guard(instruction)} {}

  void add_opcode() { add(site(Mode::kOpcodeOnly), {}); }

  void add_time() {
    trace::Site record = site(Mode::kOpcodeOnly);
    trace::mark_gpu_time(record);
    capture_.clock = record.ipoint;
    probe_.has_clock = true;
    add(std::move(record), {});
  }

  void add_registers() {
    const sass::NamedRegisters named = sass::named_registers(instruction_, planner_.arch_);
    trace::Site record = site(Mode::kRegTrace);
    record.regs = numbers(named.lanes);
    record.uregs = numbers(named.uniform);
    RecordRecipe recipe;
    for (const sass::Reg reg : named.lanes) recipe.lanes.push_back(lane_slot(reg));
    for (const sass::UniformReg reg : named.uniform) recipe.uniform.push_back(uniform_slot(reg, 0));
    add(std::move(record), std::move(recipe));
  }

  void add_addresses(const sass::MemoryAccess& access) {
    for (const sass::MemoryOperand& operand : access.operands) {
      trace::Site record = site(Mode::kMemAddrTrace);
      record.space = trace_space(access);
      add(std::move(record), {.address = address_recipe(operand)});
    }
  }

  void add_values(const sass::MemoryAccess& access) {
    if (access.kind == sass::Access::kMbarrier) return add_mbarrier_value(access);
    for (const sass::MemoryOperand& operand : access.operands) {
      trace::Site record = site(Mode::kMemValueTrace);
      record.space = trace_space(access);
      record.access_size = access.bytes;
      record.is_load = operand.is_load;
      RecordRecipe recipe{.address = address_recipe(operand)};
      if (access.kind == sass::Access::kCopy) {
        capture_.copy_source = access.operands.back();
        capture_.copy_enabled = access.source_enabled;
        recipe.value_source = address_recipe(capture_.copy_source);
      }
      for (unsigned word = 0; word < record.value_words(); ++word) {
        recipe.lanes.push_back(value_slot(access, word));
      }
      add(std::move(record), std::move(recipe));
    }
  }

  void add_transfer(const sass::TmaOperation& operation) {
    const auto slot = [&](sass::UniformRange range, unsigned word = 0) {
      return word < range.words ? uniform_slot(range.first, word) : kZeroSlot;
    };
    const auto kind = !operation.is_tensor  ? trace::TmaKind::kBulk
                      : operation.is_im2col ? trace::TmaKind::kIm2col
                                            : trace::TmaKind::kTiled;
    const size_t operand_words = sass::named_registers(instruction_, planner_.arch_).uniform.size();
    TmaRecipe recipe{
        .fixed = {.kind = kind,
                  .is_prefetch = operation.destination == sass::Space::kNone,
                  .is_multicast = operation.multicast.words,
                  .operand_bytes = static_cast<uint32_t>(4 * operand_words),
                  .source = {.space = static_cast<uint32_t>(trace_space(operation.source))},
                  .destination = {.space =
                                      static_cast<uint32_t>(trace_space(operation.destination)),
                                  .has_mbarrier = operation.mbarrier.words},
                  .dimensions = operation.coordinates.words},
        .shared_source = slot(operation.shared_source),
        .shared_destination = slot(operation.shared_destination),
        .mbarrier = slot(operation.mbarrier),
        .global_low = slot(operation.global),
        .global_high = slot(operation.global, 1),
        .size = slot(operation.size),
        .multicast = slot(operation.multicast),
    };
    for (unsigned i = 0; i < operation.coordinates.words; ++i)
      recipe.coordinates.push_back(slot(operation.coordinates, i));
    if (operation.is_tensor) capture_.tensor_map = operation.global.first;
    add(site(Mode::kTmaTrace), {.tma = std::make_shared<TmaRecipe>(std::move(recipe))});
  }

  /// For the instruction `opcode_id`, which in a spin loop is not this probe's own.
  void add_ordering(uint32_t opcode_id, trace::Ipoint ipoint) {
    const sass::Ordering& ordering = planner_.orderings_[opcode_id];
    trace::Site record = site(Mode::kRace);
    record.pc -= (record.opcode_id - opcode_id) * sass::kInstructionBytes;
    record.opcode_id = opcode_id;
    record.ipoint = ipoint;
    RecordRecipe recipe;
    const auto add_row = [&](uint8_t number, Slot slot) {
      record.regs.push_back(number);
      recipe.lanes.push_back(slot);
    };
    const auto add_word = [&](uint8_t number) {
      record.uregs.push_back(number);
      recipe.uniform.push_back(slot_of(capture_.uniform, sass::UniformReg{number}));
    };

    const sass::NamedRegisters inputs = sass::ordering_inputs(ordering, planner_.arch_);
    for (const sass::Reg reg : inputs.lanes) add_row(number(reg), source_slot(reg));
    for (const sass::UniformReg reg : inputs.uniform) add_word(number(reg));
    if (!ordering.access.source_enabled.is_constant())
      add_row(trace::kPredicatesValue, slot_of(capture_.lanes, LaneValue{Predicates{}}));
    if (ipoint == trace::Ipoint::kBefore && !capture_.is_occasional) {
      for (const sass::Reg reg : sass::ordering_values(ordering))
        add_row(number(reg), lane_slot(reg));
    } else if (ordering.reads_signal()) {
      for (unsigned word = 0; word < ordering.value_words(); ++word)
        add_row(number(ordering.result + word), lane_slot(ordering.result + word));
    }
    if (ordering.access.space == sass::Space::kGeneric) {
      for (const uint8_t window : {trace::kSharedWindowValue, trace::kLocalWindowValue}) {
        add_word(window);
        add_word(window + 1);
      }
    }
    if (ordering.may_signal && !capture_.is_occasional &&
        ordering.access.space != sass::Space::kShared &&
        !planner_.plan_.selection.shared_memory_only) {
      add_word(trace::kSequenceValue);
    }
    add(std::move(record), std::move(recipe));
  }

  void make_occasional() { capture_.is_occasional = true; }
  void require(sass::Predicate succeeded) { capture_.succeeded = succeeded; }
  void replace_guard(sass::Predicate guard) { capture_.guard = guard; }

  std::optional<Capture> finish() {
    if (probe_.records.empty()) return std::nullopt;
    capture_.describe(probe_);
    ensure(probe_.record_bytes <= kMaxRecordBytes, "a record fits the channel");
    capture_.site = static_cast<uint32_t>(planner_.probes_.size());
    planner_.probes_.push_back(std::move(probe_));
    return std::move(capture_);
  }

 private:
  trace::Site site(Mode mode) const {
    trace::Site record = common_;
    record.mode = mode;
    return record;
  }

  void add(trace::Site record, RecordRecipe recipe) {
    recipe.site = static_cast<uint32_t>(planner_.sites_.size());
    planner_.sites_.push_back(std::move(record));
    probe_.records.push_back(std::move(recipe));
  }

  void add_mbarrier_value(const sass::MemoryAccess& access) {
    const sass::MbarrierValue value = sass::mbarrier_value(instruction_, planner_.arch_);
    trace::Site record = site(Mode::kMemValueTrace);
    record.space = trace_space(access);
    record.access_size = sass::MbarrierValue::kBytes;
    record.is_load = value.is_result;
    RecordRecipe recipe{.address = address_recipe(access.operands.front())};
    for (const sass::Operand& word : value.words) recipe.lanes.push_back(mbarrier_slot(word));
    if (const auto* outcome = std::get_if<sass::Predicate>(&value.words.front())) {
      capture_.outcome = *outcome;
      recipe.outcome = slot_of(capture_.uniform, kOutcomeValue);
    }
    if (value.is_wait)
      planner_.wait_sites_.push_back(static_cast<uint32_t>(planner_.sites_.size()));
    add(std::move(record), std::move(recipe));
  }

  Slot mbarrier_slot(const sass::Operand& word) {
    if (const auto* reg = std::get_if<sass::Reg>(&word)) return lane_slot(*reg);
    const auto* uniform = std::get_if<sass::UniformReg>(&word);
    if (uniform != nullptr && sass::number(*uniform) < planner_.arch_.uniform_zero())
      return slot_of(capture_.lanes, LaneValue{*uniform});
    return word == sass::Operand(sass::Immediate{1}) ? kOneSlot : kZeroSlot;
  }

  Slot lane_slot(sass::Reg reg) {
    return reg == sass::kRZ ? kZeroSlot : slot_of(capture_.lanes, LaneValue{reg});
  }

  Slot uniform_slot(sass::UniformReg first, unsigned word) {
    const unsigned index = sass::number(first) + word;
    if (index >= planner_.arch_.uniform_zero()) return kZeroSlot;
    return slot_of(capture_.uniform, sass::UniformReg(index));
  }

  /// The value that the instruction read, even if it then wrote its result over it.
  Slot source_slot(sass::Reg reg) {
    const bool lost = common_.ipoint == trace::Ipoint::kAfter &&
                      sass::loaded_registers(instruction_).test(sass::number(reg));
    if (!lost) return lane_slot(reg);
    return slot_of(capture_.lanes, LaneValue{Stashed{slot_of(capture_.stashed, reg)}});
  }

  Slot value_slot(const sass::MemoryAccess& access, unsigned word) {
    if (access.kind == sass::Access::kCopy)
      return slot_of(capture_.lanes, LaneValue{CopiedWord{word}});
    if (access.operands.front().is_load) return lane_slot(access.data + word);
    return access.adds_one ? kOneSlot : source_slot(access.data + word);
  }

  AddressRecipe address_recipe(const sass::MemoryOperand& operand) {
    const sass::Address& address = operand.address;
    AddressRecipe recipe{.scale = address.scale,
                         .offset = address.offset,
                         .wide = operand.wide,
                         .fill_mask = operand.fill_mask};
    if (address.base) {
      recipe.low = source_slot(*address.base);
      if (operand.has_wide_base()) recipe.high = source_slot(*address.base + 1);
      for (const Slot half : {recipe.low, recipe.high}) {
        if (operand.wide && half != kZeroSlot) slot_of(capture_.address_rows, half);
      }
    }
    if (address.uniform) {
      recipe.uniform_low = uniform_slot(*address.uniform, 0);
      if (operand.wide) recipe.uniform_high = uniform_slot(*address.uniform, 1);
    }
    return recipe;
  }

  SitePlanner& planner_;
  const sass::Instruction& instruction_;
  trace::Site common_;
  Capture capture_;
  ProbeSite probe_;
};

void SitePlanner::study(const KernelCode& code) {
  if (!plan_.modes.has(Mode::kRace) && !plan_.timeline) return;
  std::vector<std::span<const sass::Instruction>> functions;
  std::vector<std::string_view> names;
  for (const FunctionCode& function : code.functions) {
    functions.emplace_back(function.instructions);
    names.push_back(function.function.name);
  }
  sass::KernelOrdering ordering = sass::ordering_of(functions, arch_, names);
  orderings_ = std::move(ordering.instructions);
  orders_clusters_ = ordering.orders_clusters && !plan_.selection.shared_memory_only;
  for (uint32_t id = 0; id < orderings_.size(); ++id) {
    if (const auto branch = orderings_[id].recorded_at) spun_on_.emplace(*branch, id);
  }
}

bool SitePlanner::follows(const sass::Ordering& ordering) const {
  if (ordering.role == sass::Role::kNone) return false;
  return !plan_.selection.shared_memory_only || ordering.access.space != sass::Space::kGlobal ||
         ordering.may_signal || ordering.drains_groups;
}

/// Releases are recorded before they execute and acquires after, so that no ring contradicts
/// causality.
void SitePlanner::plan_race(const sass::Instruction& instruction, uint32_t opcode_id, Probe& before,
                            Probe& after, InstructionProbes& probes) {
  using sass::Role;
  using trace::Ipoint;
  Probe leaving(*this, instruction, opcode_id, Ipoint::kBefore);
  leaving.replace_guard(!instruction.guard);
  Probe repeating(*this, instruction, opcode_id, Ipoint::kBefore);
  repeating.make_occasional();
  for (auto [read, end] = spun_on_.equal_range(opcode_id); read != end; ++read) {
    const uint32_t id = read->second;
    leaving.add_ordering(id, Ipoint::kAfter);
    if (orderings_[id].role == Role::kLoad) repeating.add_ordering(id, Ipoint::kBefore);
  }
  probes.before_repeating = repeating.finish();
  const sass::Ordering& ordering = orderings_[opcode_id];
  const bool exits_on_condition = ordering.role == Role::kExit && !ordering.succeeded.always();
  if (exits_on_condition) {
    leaving.replace_guard(instruction.guard);
    leaving.require(ordering.succeeded);
    leaving.add_ordering(opcode_id, Ipoint::kBefore);
  }
  probes.before_leaving = leaving.finish();
  if (exits_on_condition) return;

  if (!follows(ordering) || ordering.recorded_at || ordering.role == Role::kBulkCopy) return;
  if (ordering.role == Role::kMbarrierWait) {
    Probe success(*this, instruction, opcode_id, Ipoint::kAfter);
    success.require(ordering.succeeded);
    success.add_ordering(opcode_id, Ipoint::kAfter);
    probes.after_success = success.finish();
    Probe failure(*this, instruction, opcode_id, Ipoint::kAfter);
    failure.require(!ordering.succeeded);
    failure.make_occasional();
    failure.add_ordering(opcode_id, Ipoint::kBefore);
    probes.after_failure = failure.finish();
    return;
  }
  const bool is_wait = ordering.role == Role::kClusterWait ||
                       ordering.role == Role::kWarpgroupWait || ordering.role == Role::kWaitMma ||
                       ordering.role == Role::kTensorAllocate ||
                       (ordering.role == Role::kLoad && ordering.reads_signal());
  if (!is_wait || ordering.role == Role::kClusterWait)
    before.add_ordering(opcode_id, Ipoint::kBefore);
  if (is_wait || ordering.reads_signal()) after.add_ordering(opcode_id, Ipoint::kAfter);
}

InstructionProbes SitePlanner::plan_timeline(const sass::Instruction& instruction,
                                             uint32_t opcode_id) {
  const sass::Ordering& ordering = orderings_[opcode_id];
  const sass::TimelinePart part = sass::timeline_part(instruction, ordering.role);
  if (part == sass::TimelinePart::kNone && opcode_id != 0) return {};
  Probe before(*this, instruction, opcode_id, trace::Ipoint::kBefore);
  if (part == sass::TimelinePart::kExit) before.require(ordering.succeeded);
  before.add_time();
  InstructionProbes probes{.before = before.finish()};
  if (part != sass::TimelinePart::kWait || !can_probe_after(instruction)) return probes;
  Probe after(*this, instruction, opcode_id, trace::Ipoint::kAfter);
  if (ordering.role == sass::Role::kMbarrierWait) after.require(ordering.succeeded);
  after.add_time();
  probes.after_success = after.finish();
  return probes;
}

InstructionProbes SitePlanner::plan(const sass::Instruction& instruction, uint32_t opcode_id) {
  if (instruction.guard.never() || !plan_.selection.has_instruction(opcode_id)) return {};
  if (plan_.timeline) return plan_timeline(instruction, opcode_id);
  Probe before(*this, instruction, opcode_id, trace::Ipoint::kBefore);
  Probe after(*this, instruction, opcode_id, trace::Ipoint::kAfter);
  const auto probe_for = [&](Mode mode) -> Probe& {
    return plan_.selection.ipoint(mode) == trace::Ipoint::kAfter && can_probe_after(instruction)
               ? after
               : before;
  };

  const bool in_category = is_in(plan_.selection.categories, instruction);
  const auto access = sass::memory_access(instruction);
  const auto transfer = sass::tma_operation(instruction);
  const auto wants = [&](Mode mode) { return plan_.modes.has(mode); };
  if (wants(Mode::kOpcodeOnly) && in_category) probe_for(Mode::kOpcodeOnly).add_opcode();
  if (wants(Mode::kRegTrace) && in_category) probe_for(Mode::kRegTrace).add_registers();
  if (wants(Mode::kMemAddrTrace) && access) probe_for(Mode::kMemAddrTrace).add_addresses(*access);
  if (wants(Mode::kMemValueTrace) && access) probe_for(Mode::kMemValueTrace).add_values(*access);
  if (wants(Mode::kRace) && transfer && follows(orderings_[opcode_id])) {
    before.add_transfer(*transfer);
  } else if (wants(Mode::kTmaTrace) && in_category && transfer) {
    probe_for(Mode::kTmaTrace).add_transfer(*transfer);
  }
  InstructionProbes probes;
  if (wants(Mode::kRace)) plan_race(instruction, opcode_id, before, after, probes);
  probes.before = before.finish();
  probes.after = after.finish();
  return probes;
}

}  // namespace warplens::rewrite
