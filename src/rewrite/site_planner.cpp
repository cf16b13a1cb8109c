#include "rewrite/site_planner.h"

#include <algorithm>

namespace warplens::rewrite {
namespace {

using trace::MemorySpace;
using trace::Mode;

MemorySpace trace_space(const sass::MemoryAccess& access) {
  if (access.kind == sass::Access::kCopy) return MemorySpace::kGlobalToShared;
  switch (access.space) {
    case sass::Space::kConstant: return MemorySpace::kConstant;
    case sass::Space::kLocal: return MemorySpace::kLocal;
    case sass::Space::kGeneric: return MemorySpace::kGeneric;
    case sass::Space::kGlobal: return MemorySpace::kGlobal;
    case sass::Space::kShared: return MemorySpace::kShared;
    case sass::Space::kCluster: return MemorySpace::kDistributedShared;
    case sass::Space::kNone: break;
  }
  ensure(false, "a memory opcode has a space");
  return MemorySpace::kNone;
}

/// Where `value` is in `values`, after adding it if it is new.
template <typename Value>
Slot slot_of(std::vector<Value>& values, const Value& value) {
  const auto slot = static_cast<Slot>(std::ranges::find(values, value) - values.begin());
  if (slot == values.size()) values.push_back(value);
  return slot;
}

}  // namespace

/// Gathers the records of one moment, so that they share a reservation and repeat no value.
class SitePlanner::Probe {
 public:
  Probe(SitePlanner& planner, const sass::Instruction& instruction, uint32_t opcode_id,
        trace::Ipoint ipoint)
      : planner_(planner),
        instruction_(instruction),
        common_{.opcode_id = opcode_id, .pc = sass::bytes_of(instruction.pc), .ipoint = ipoint},
        capture_{.guard = instruction.guard} {}

  void add_opcode() { add(site(Mode::kOpcodeOnly), {}); }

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
    capture_.guard_is_stashed = sass::overwrites_guard(instruction_);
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

  std::optional<Capture> finish() {
    if (probe_.records.empty()) return std::nullopt;
    probe_.record_bytes = capture_.record_bytes();
    probe_.lane_values = static_cast<uint32_t>(capture_.lanes.size());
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

InstructionProbes SitePlanner::plan(const sass::Instruction& instruction, uint32_t opcode_id) {
  if (instruction.guard.never()) return {};
  const auto access = sass::memory_access(instruction);
  Probe before(*this, instruction, opcode_id, trace::Ipoint::kBefore);
  if (plan_.modes.has(Mode::kOpcodeOnly)) before.add_opcode();
  if (plan_.modes.has(Mode::kRegTrace)) before.add_registers();
  if (plan_.modes.has(Mode::kMemAddrTrace) && access) before.add_addresses(*access);

  Probe after(*this, instruction, opcode_id, trace::Ipoint::kAfter);
  if (plan_.modes.has(Mode::kMemValueTrace) && access && access->kind != sass::Access::kMbarrier) {
    after.add_values(*access);
  }
  return {before.finish(), after.finish()};
}

}  // namespace warplens::rewrite
