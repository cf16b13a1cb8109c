#include "sass/semantics.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "sass/tma.h"

namespace warplens::sass {
namespace {

/// The widest register operand is a quad; a 256-bit access names two.
constexpr uint32_t kMaxOperandWords = 4;

uint32_t leading_number(std::string_view text) {
  uint32_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The size that a modifier such as `U8`, `128`, `F64` or `BF16x4` states, else 0.
uint32_t stated_bytes(std::string_view modifier) {
  for (const std::string_view type : {"BF", "F", "S", "U", ""}) {
    if (!modifier.starts_with(type)) continue;
    const std::string_view size = modifier.substr(type.size());
    if (size.find_first_not_of("0123456789x") != std::string_view::npos) continue;
    const size_t times = size.find('x');
    const uint32_t count =
        times == std::string_view::npos ? 1 : leading_number(size.substr(times + 1));
    return std::min(leading_number(size) / 8 * count, 32U);
  }
  return 0;
}

uint32_t access_bytes(const Instruction& instruction) {
  if (instruction.name == "LDSM" || instruction.name == "STSM") {
    // Each 8x8 matrix is one register per lane; the `16` is the size of an element.
    return instruction.has_modifier("4") ? 16 : instruction.has_modifier("2") ? 8 : 4;
  }
  for (const std::string& modifier : instruction.modifiers) {
    if (const uint32_t bytes = stated_bytes(modifier)) return bytes;
  }
  return 4;
}

Access access_of(const Instruction& instruction) {
  return instruction.opcode != nullptr ? instruction.opcode->access : Access::kNone;
}

uint32_t data_words(const Instruction& instruction) {
  if (access_of(instruction) == Access::kNone) return 1;
  return std::clamp(access_bytes(instruction) / 4, 1U, kMaxOperandWords);
}

/// Whether the instruction's address number `index` has 64 bits.
bool is_wide(const Instruction& instruction, size_t index) {
  if (access_of(instruction) == Access::kCopy && index == 0) return false;
  return instruction.has_modifier("E");
}

uint32_t descriptor_words(const Instruction& instruction, const Descriptor& descriptor,
                          bool follows_idesc) {
  switch (descriptor.kind) {
    case Descriptor::Kind::kCacheHint: return 2;
    // Hopper names only A's descriptor, even when A is in registers; B's follows it.
    case Descriptor::Kind::kMatrix: return instruction.name.ends_with("GMMA") ? 4 : 2;
    case Descriptor::Kind::kInstruction: return 1;
    // A block-scaled product ends with the addresses of A's and B's scale factors.
    case Descriptor::Kind::kTensorMemory: return follows_idesc ? 2 : 1;
  }
  return 1;
}

/// The operands before the first address, which are a memory instruction's results.
std::span<const Operand> results(const Instruction& instruction) {
  const auto address = std::ranges::find_if(instruction.operands, [](const Operand& operand) {
    return std::holds_alternative<Address>(operand);
  });
  return {instruction.operands.begin(), address};
}

/// A spinning compare-and-store returns only whether it succeeded.
bool returns_data(const Instruction& instruction) {
  if (access_of(instruction) != Access::kAtomic) return access_of(instruction) == Access::kLoad;
  return loaded_registers(instruction).any() && !instruction.has_modifier("CAST");
}

Reg data_register(const Instruction& instruction) {
  const std::vector<Reg> regs = instruction.all<Reg>();
  if (regs.empty()) return kRZ;
  return access_of(instruction) == Access::kAtomic && !returns_data(instruction) ? regs.back()
                                                                                 : regs.front();
}

}  // namespace

NamedRegisters named_registers(const Instruction& instruction, const Arch& arch) {
  NamedRegisters named;
  const auto add_lanes = [&](Reg first, uint32_t words) {
    for (uint32_t i = 0; i < words; ++i) named.lanes.push_back(first + i);
  };
  const auto add_uniform = [&](UniformReg first, uint32_t words) {
    for (uint32_t i = 0; i < words; ++i) {
      named.uniform.push_back(
          UniformReg(std::min<uint32_t>(number(first) + i, arch.uniform_zero())));
    }
  };

  const uint32_t words = data_words(instruction);
  const auto tma = tma_operation(instruction);
  size_t addresses = 0;
  bool follows_idesc = false;
  for (const Operand& operand : instruction.operands) {
    if (const auto* reg = std::get_if<Reg>(&operand)) {
      add_lanes(*reg, words);
    } else if (const auto* uniform = std::get_if<UniformReg>(&operand)) {
      add_uniform(*uniform, words);
    } else if (const auto* descriptor = std::get_if<Descriptor>(&operand)) {
      add_uniform(descriptor->reg, descriptor_words(instruction, *descriptor, follows_idesc));
      follows_idesc = follows_idesc || descriptor->kind == Descriptor::Kind::kInstruction;
    } else if (tma && std::holds_alternative<Address>(operand)) {
      const UniformRange implied = tma->addresses.at(addresses++);
      add_uniform(implied.first, implied.words);
    } else if (const auto* address = std::get_if<Address>(&operand)) {
      const bool wide = is_wide(instruction, addresses++);
      const bool is_pair = address->pair_base || (wide && !address->narrow_base);
      if (address->base) add_lanes(*address->base, is_pair ? 2 : 1);
      if (address->uniform) add_uniform(*address->uniform, wide ? 2 : 1);
      if (address->descriptor) add_uniform(*address->descriptor, 2);
    }
  }
  return named;
}

std::optional<MemoryAccess> memory_access(const Instruction& instruction) {
  const Access kind = access_of(instruction);
  const std::vector<Address> addresses = instruction.all<Address>();
  if (kind == Access::kNone || addresses.empty()) return std::nullopt;

  MemoryAccess access{.kind = kind,
                      .space = instruction.opcode->space,
                      .bytes = access_bytes(instruction),
                      .data = data_register(instruction),
                      .adds_one = instruction.has_modifier("POPC")};
  for (size_t i = 0; i < addresses.size(); ++i) {
    const bool is_source = kind == Access::kCopy && i > 0;
    access.operands.push_back({
        .address = addresses[i],
        .wide = is_wide(instruction, i),
        .is_load = is_source || returns_data(instruction),
        .fill_mask = is_source && instruction.has_modifier("ZFILL") ? access.bytes - 1 : 0,
    });
  }
  if (const auto* enabled = std::get_if<Predicate>(&instruction.operands.back());
      enabled != nullptr && kind == Access::kCopy) {
    access.source_enabled = *enabled;
  }
  return access;
}

RegisterSet loaded_registers(const Instruction& instruction) {
  // An arrival returns the mbarrier's 64-bit state, although no modifier states that size.
  const uint32_t words = access_of(instruction) == Access::kMbarrier ? 2 : data_words(instruction);
  RegisterSet loaded;
  for (const Operand& operand : results(instruction)) {
    const auto* reg = std::get_if<Reg>(&operand);
    if (reg != nullptr) loaded |= register_range(*reg, words);
  }
  return loaded;
}

bool overwrites_guard(const Instruction& instruction) {
  const Predicate guard = instruction.guard;
  if (instruction.name == "R2P" || instruction.name == "UR2UP") return !guard.is_constant();
  return !guard.is_constant() &&
         std::ranges::any_of(results(instruction), [&](const auto& operand) {
           return operand == Operand(Predicate{guard.index, false, guard.uniform});
         });
}

RegisterSet held_registers(const Instruction& instruction) {
  if (instruction.opcode == nullptr || instruction.opcode->timing != Timing::kWarpgroup) return {};
  // In `HGMMA.64xNxK`, a thread accumulates at most N / 2 words and supplies 4 of operand A.
  constexpr uint32_t kLargestN = 256;
  uint32_t n = kLargestN;
  for (const std::string& modifier : instruction.modifiers) {
    if (modifier.starts_with("64x")) n = leading_number(std::string_view(modifier).substr(3));
  }
  const std::vector<Reg> regs = instruction.all<Reg>();
  RegisterSet held;
  for (const Reg reg : regs) {
    held |= register_range(reg, reg == regs.front() ? std::min(n, kLargestN) / 2 : 4);
  }
  return held;
}

bool loads_stack_pointer(const Instruction& instruction, const Arch& arch) {
  const Constant top{0, static_cast<int32_t>(arch.stack_top_offset)};
  return instruction.operands.size() >= 2 &&
         instruction.operands.front() == Operand(kStackPointer) &&
         instruction.operands.back() == Operand(top);
}

bool computes_stack_pointer(const Instruction& instruction) {
  if (instruction.operands.empty() || instruction.operands.front() != Operand(kStackPointer))
    return false;
  return std::ranges::any_of(instruction.operands, [](const Operand& operand) {
    const auto* reg = std::get_if<Reg>(&operand);
    return reg != nullptr ? *reg != kStackPointer && *reg != kRZ
                          : std::holds_alternative<UniformReg>(operand);
  });
}

bool changes_register_count(const Instruction& instruction) {
  return instruction.name == "USETMAXREG";
}

bool calls_through_pointer(const Instruction& instruction) {
  return instruction.name == "CALL" && instruction.has_modifier("ABS") &&
         instruction.all<Immediate>().size() != instruction.operands.size();
}

bool compares_integers(const Instruction& instruction) {
  return instruction.name == "ISETP" || instruction.name == "UISETP";
}

bool copies_an_operand(const Instruction& instruction) {
  constexpr std::array kCopies = {"MOV", "UMOV", "SEL", "USEL", "R2UR"};
  return std::ranges::count(kCopies, instruction.name) > 0 ||
         (instruction.name == "IMAD" &&
          (instruction.has_modifier("MOV") || instruction.has_modifier("U32")));
}

bool opens_collective(const Instruction& instruction) {
  return instruction.name == "WARPSYNC" && instruction.has_modifier("COLLECTIVE");
}

bool closes_collective(const Instruction& instruction) {
  return instruction.name == "ENDCOLLECTIVE";
}

}  // namespace warplens::sass
