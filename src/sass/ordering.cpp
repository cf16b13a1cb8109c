#include "sass/ordering.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "sass/tma.h"

namespace warplens::sass {
namespace {

constexpr uint32_t kWidestValueBytes = 16;

constexpr std::pair<std::string_view, AtomicOp> kAtomicOps[] = {
    {"ADD", AtomicOp::kAdd},
    {"INC", AtomicOp::kIncrement},
    {"DEC", AtomicOp::kDecrement},
    {"EXCH", AtomicOp::kExchange},
    {"CAS", AtomicOp::kCompareAndSwap},
    {"AND", AtomicOp::kAnd},
    {"OR", AtomicOp::kOr},
    {"XOR", AtomicOp::kXor},
    {"MIN", AtomicOp::kMin},
    {"MAX", AtomicOp::kMax},
};

Ordering plain(Role role) { return {.role = role}; }

bool says(const Instruction& instruction, std::string_view text) {
  return instruction.text.find(text) != std::string::npos;
}

Scope scope_of(const Instruction& instruction) {
  if (instruction.has_modifier("SM") || instruction.has_modifier("CTA")) return Scope::kCta;
  return instruction.has_modifier("GPU") || instruction.has_modifier("SYS") ? Scope::kGpu
                                                                            : Scope::kWeak;
}

AtomicOp atomic_op(const Instruction& instruction) {
  const bool is_float = std::ranges::any_of(instruction.modifiers, [](std::string_view modifier) {
    return modifier.starts_with("F") || modifier.starts_with("BF");
  });
  if (is_float) return AtomicOp::kOther;
  if (instruction.has_modifier("POPC")) return AtomicOp::kAdd;
  for (const auto& [name, op] : kAtomicOps) {
    if (instruction.has_modifier(name)) return op;
  }
  return AtomicOp::kOther;
}

void describe_atomic(const Instruction& instruction, Ordering& ordering) {
  ordering.role = Role::kAtomic;
  ordering.atomic = atomic_op(instruction);
  ordering.is_signed = instruction.has_modifier("S32") || instruction.has_modifier("S64");
  if (ordering.scope == Scope::kWeak) ordering.scope = Scope::kGpu;
  if (ordering.access.operands.front().is_load) ordering.result = ordering.access.data;
  const std::vector<Reg> regs = instruction.all<Reg>();
  if (regs.empty() || ordering.access.adds_one) return;
  ordering.value = regs.back();
  if (ordering.atomic == AtomicOp::kCompareAndSwap && regs.size() >= 2)
    ordering.compare = regs[regs.size() - 2];
}

Ordering lane_access(const Instruction& instruction, const Arch&) {
  const auto access = memory_access(instruction);
  // Before sm_90 an mbarrier is a word that atomics count in.
  if (!access || instruction.has_modifier("ARRIVE")) return plain(Role::kUnknown);
  Ordering ordering{
      .scope = instruction.has_modifier("STRONG") ? scope_of(instruction) : Scope::kWeak,
      .access = *access};
  if (access->kind == Access::kAtomic || instruction.name.starts_with("RED")) {
    describe_atomic(instruction, ordering);
  } else if (access->kind == Access::kCopy) {
    ordering.role = access->operands.size() == 2 ? Role::kCopy : Role::kUnknown;
  } else if (access->kind == Access::kLoad) {
    ordering.role = Role::kLoad;
    ordering.result = access->data;
  } else {
    ordering.role = Role::kStore;
    ordering.value = access->data;
  }
  if (access->space == Space::kCluster) ordering.role = Role::kAsyncStore;
  return ordering;
}

Ordering matrix_access(const Instruction& instruction, const Arch& arch) {
  Ordering ordering = lane_access(instruction, arch);
  ordering.transposed = instruction.has_modifier("MT88");
  if (!ordering.transposed && !instruction.has_modifier("M88")) return plain(Role::kUnknown);
  ordering.matrices = static_cast<uint8_t>(ordering.access.bytes / 4);
  return ordering;
}

Ordering bulk_copy(const Instruction& instruction, const Arch&) {
  if (!tma_operation(instruction)) return plain(Role::kUnknown);
  return {.role = Role::kBulkCopy, .scope = says(instruction, "RED") ? Scope::kGpu : Scope::kWeak};
}

Ordering warpgroup_mma(const Instruction& instruction, const Arch& arch) {
  Ordering ordering{.role = Role::kWarpgroupMma, .commits = says(instruction, "gsb0")};
  // A commit with no product before it is a product into RZ.
  if (!instruction.operands.empty() && instruction.operands.front() != Operand(kRZ))
    ordering.descriptors = named_registers(instruction, arch).uniform;
  return ordering;
}

Ordering tensor_mma(const Instruction& instruction, const Arch& arch) {
  if (instruction.has_modifier("2CTA")) return plain(Role::kUnknown);
  return {.role = Role::kTensorMma, .descriptors = named_registers(instruction, arch).uniform};
}

uint32_t number_at(std::string_view text, int base) {
  uint32_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

/// `LDTM.16dp256bit.x4 R4, tmem[UR6+0x20]`; with no shape, 32 rows of one column.
Ordering tensor_access(const Instruction& instruction, const Arch&) {
  const auto address = instruction.all<Descriptor>();
  if (address.empty()) return plain(Role::kUnknown);
  Ordering ordering{
      .role = instruction.name.starts_with("LD") ? Role::kTensorLoad : Role::kTensorStore,
      .first = address.front().reg,
      .columns = 1,
      .rows = 32};
  if (const size_t plus = instruction.text.find("+0x"); plus != std::string::npos)
    ordering.second = Immediate{number_at(std::string_view(instruction.text).substr(plus + 3), 16)};
  for (const std::string_view modifier : instruction.modifiers) {
    if (modifier.starts_with("x")) {
      ordering.columns *= number_at(modifier.substr(1), 10);
    } else if (modifier.starts_with("16dp")) {
      ordering.rows = 16;
      ordering.columns *= number_at(modifier.substr(4), 10) / 32;
    } else if (modifier.ends_with("PACK16BIT") || modifier == "EXPAND16BIT") {
      ordering.columns *= 2;
    }
  }
  return ordering;
}

Ordering tensor_commit(const Instruction& instruction, const Arch&) {
  const auto address = instruction.all<Address>();
  if (address.empty() || !instruction.modifiers.empty()) return plain(Role::kUnknown);
  return {.role = Role::kTensorCommit,
          .access = {.space = Space::kShared, .operands = {{.address = address.front()}}}};
}

Ordering tensor_allocation(const Instruction& instruction, const Arch&) {
  if (instruction.has_modifier("FIND_AND_SET")) return plain(Role::kTensorAllocate);
  if (!instruction.has_modifier("AND") || instruction.operands.empty()) return {};
  return {.role = Role::kTensorFree, .first = instruction.operands.back()};
}

Ordering barrier(const Instruction& instruction, const Arch&) {
  const bool waits = instruction.has_modifier("SYNC") || instruction.has_modifier("RED");
  const auto& operands = instruction.operands;
  if ((!waits && !instruction.has_modifier("ARV")) || operands.empty())
    return plain(Role::kUnknown);
  Ordering ordering{.role = waits ? Role::kBarrier : Role::kBarrierArrive, .first = operands[0]};
  if (operands.size() > 1 && !std::holds_alternative<Predicate>(operands[1]))
    ordering.second = operands[1];
  return ordering;
}

/// The modifier gives the arrivals and the transaction bytes: 0, 1, or R for the register.
MbarrierArrival arrival_of(const Instruction& instruction) {
  const Input given = instruction.operands.back();
  const Input one = Immediate{1};
  MbarrierArrival arrival{one, given};
  if (instruction.has_modifier("A1T0")) arrival = {one};
  if (instruction.has_modifier("ART0")) arrival = {given};
  if (instruction.has_modifier("A0TR")) arrival = {{}, given};
  if (instruction.has_modifier("A0TX")) arrival = {{}, given, true};
  if (instruction.has_modifier("A0T1")) arrival = {{}, one};
  arrival.drops = instruction.has_modifier("OPTOUT");
  arrival.may_be_remote = instruction.has_modifier("RED");
  return arrival;
}

bool is_known_arrival(const Instruction& instruction) {
  constexpr std::string_view kKnown[] = {"ARRIVE", "TRANS64", "RED",  "OPTOUT", "TMASK",
                                         "A1T0",   "ART0",    "A0TR", "A0TX",   "A0T1"};
  return instruction.has_modifier("ARRIVE") &&
         std::ranges::all_of(instruction.modifiers, [&](std::string_view modifier) {
           return std::ranges::count(kKnown, modifier) > 0;
         });
}

Ordering mbarrier(const Instruction& instruction, const Arch&) {
  const auto access = memory_access(instruction);
  if (!access) return plain(instruction.has_modifier("CCTL") ? Role::kNone : Role::kUnknown);
  Ordering ordering{.role = Role::kUnknown, .access = *access};
  const auto* result = std::get_if<Predicate>(&instruction.operands.front());
  if (instruction.has_modifier("EXCH")) {
    ordering.role = Role::kMbarrierInit;
    ordering.first = instruction.operands.back();
    if (const auto* low = std::get_if<UniformReg>(&ordering.first))
      ordering.second = UniformReg(number(*low) + 1);
  } else if (instruction.has_modifier("PHASECHK") && result != nullptr) {
    ordering.role = Role::kMbarrierWait;
    ordering.first = instruction.operands.back();
    ordering.succeeded = *result;
  } else if (instruction.has_modifier("CCTL")) {
    ordering.role = instruction.has_modifier("IV") ? Role::kMbarrierInvalidate : Role::kNone;
  } else if (is_known_arrival(instruction)) {
    ordering.role = Role::kMbarrierArrive;
    ordering.arrival = arrival_of(instruction);
  } else if (instruction.has_modifier("ARVCNT")) {
    ordering.role = Role::kMbarrierAfterCopies;
    ordering.arrival = {Immediate{1}};
  } else if (instruction.has_modifier("TRANSCNT")) {
    ordering.role = Role::kMbarrierAfterCopies;
    ordering.arrival = {{}, Immediate{1}, true};
  }
  return ordering;
}

template <Role Waits>
Ordering wait_for_groups(const Instruction& instruction, const Arch&) {
  const auto pending = instruction.all<Immediate>();
  if (!instruction.has_modifier("LE") || pending.empty()) return {};
  return {.role = Waits, .first = pending.front()};
}

Ordering warpgroup(const Instruction& instruction, const Arch& arch) {
  if (instruction.has_modifier("ARRIVE")) return plain(Role::kWarpgroupArrive);
  if (instruction.has_modifier("WAIT")) return plain(Role::kWarpgroupWait);
  return wait_for_groups<Role::kWaitMma>(instruction, arch);
}

Ordering leaving(const Instruction& instruction, const Arch&) {
  const auto condition = instruction.all<Predicate>();
  return {.role = Role::kExit, .succeeded = condition.empty() ? kPT : condition.front()};
}

Ordering fence(const Instruction& instruction, const Arch&) {
  return {.role = Role::kFence, .scope = scope_of(instruction)};
}

Ordering proxy_fence(const Instruction& instruction, const Arch&) {
  if (instruction.has_modifier("T")) return {};
  if (!instruction.has_modifier("ASYNC")) return plain(Role::kUnknown);
  return {.role = Role::kProxyFence,
          .fences_shared = !instruction.has_modifier("G"),
          .fences_global = !instruction.has_modifier("S")};
}

Ordering cache_control(const Instruction& instruction, const Arch&) {
  return plain(instruction.has_modifier("IVALL") ? Role::kAcquire : Role::kNone);
}

Ordering warp_meeting(const Instruction& instruction, const Arch&) {
  const bool names_lanes = !instruction.has_modifier("ALL") && !instruction.operands.empty();
  return {.role = Role::kWarpMeeting,
          .first = names_lanes ? instruction.operands.front() : Immediate{0xffffffff}};
}

template <Role Fixed>
Ordering always(const Instruction&, const Arch&) {
  return plain(Fixed);
}

using Describe = Ordering (*)(const Instruction&, const Arch&);
using Table = std::unordered_map<std::string_view, Describe>;

Table make_table() {
  Table table;
  const auto add = [&](Describe describe, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) table.emplace(name, describe);
  };
  add(lane_access, {"LD", "LDG", "LDS", "ST", "STG", "STS", "ATOM", "ATOMG", "ATOMS", "RED", "REDG",
                    "LDGSTS", "STAS", "REDAS"});
  add(matrix_access, {"LDSM", "STSM"});
  add(bulk_copy, {"UBLKCP", "UBLKRED", "UTMALDG", "UTMAREDG", "UTMASTG"});
  add(warpgroup_mma, {"BGMMA", "HGMMA", "IGMMA", "QGMMA"});
  add(tensor_mma, {"UTCHMMA", "UTCIMMA", "UTCOMMA", "UTCQMMA"});
  add(tensor_access, {"LDT", "LDTM", "STT", "STTM"});
  add(tensor_commit, {"UTCBAR"});
  add(tensor_allocation, {"UTCATOMSWS"});
  add(barrier, {"BAR"});
  add(mbarrier, {"SYNCS", "ARRIVES"});
  add(wait_for_groups<Role::kWaitGroups>, {"DEPBAR"});
  add(warpgroup, {"WARPGROUP"});
  add(fence, {"MEMBAR"});
  add(proxy_fence, {"FENCE"});
  add(cache_control, {"CCTL"});
  add(warp_meeting, {"WARPSYNC"});
  add(always<Role::kWarpSync>, {"NOP"});
  add(always<Role::kShuffle>, {"SHFL"});
  add(always<Role::kCommitCopies>, {"LDGDEPBAR"});
  add(always<Role::kCommitBulk>, {"UTMACMDFLUSH"});
  add(always<Role::kClusterArrive>, {"UCGABAR_ARV"});
  add(always<Role::kClusterWait>, {"UCGABAR_WAIT"});
  add(leaving, {"EXIT"});
  add(always<Role::kUnknown>, {"LDGMC", "SUATOM", "SULD", "SURED", "SUST", "UGETNEXTWORKID",
                               "UMEMSETS", "UREDGR", "USTGR", "UTCCP", "UTCSHIFT", "UCGABAR_SET"});
  return table;
}

}  // namespace

Ordering ordering_of(const Instruction& instruction, const Arch& arch) {
  // Never destroyed: a program may launch kernels from its own static destructors.
  static const Table& table = *new Table(make_table());
  const auto found = table.find(instruction.name);
  if (found == table.end() || instruction.guard.never()) return {};
  return found->second(instruction, arch);
}

NamedRegisters ordering_inputs(const Ordering& ordering, const Arch& arch) {
  NamedRegisters inputs;
  const auto add_lanes = [&](Reg reg) {
    if (reg != kRZ && std::ranges::count(inputs.lanes, reg) == 0) inputs.lanes.push_back(reg);
  };
  const auto add_uniform = [&](UniformReg first, unsigned word = 0) {
    const unsigned index = number(first) + word;
    if (index < arch.uniform_zero()) inputs.uniform.push_back(UniformReg(index));
  };
  for (const MemoryOperand& operand : ordering.access.operands) {
    const Address& address = operand.address;
    if (address.base) add_lanes(*address.base);
    if (address.base && (operand.has_wide_base() || address.pair_base))
      add_lanes(*address.base + 1);
    if (address.uniform) add_uniform(*address.uniform);
    if (address.uniform && operand.wide) add_uniform(*address.uniform, 1);
  }
  for (const Input& input :
       {ordering.first, ordering.second, ordering.arrival.arrivals, ordering.arrival.bytes}) {
    if (const auto* reg = std::get_if<Reg>(&input)) add_lanes(*reg);
    if (const auto* reg = std::get_if<UniformReg>(&input)) add_uniform(*reg);
  }
  for (const UniformReg reg : ordering.descriptors) add_uniform(reg);
  return inputs;
}

std::vector<Reg> ordering_values(const Ordering& ordering) {
  std::vector<Reg> values;
  const bool matters = ordering.role == Role::kStore || ordering.may_signal;
  if (!matters || ordering.access.bytes > kWidestValueBytes) return values;
  for (const Reg first : {ordering.value, ordering.compare}) {
    for (unsigned word = 0; first != kRZ && word < ordering.value_words(); ++word)
      values.push_back(first + word);
  }
  return values;
}

}  // namespace warplens::sass
