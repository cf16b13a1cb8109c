#include "analysis/mma_decode.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace warplens::analysis {
namespace {

using Kind = sass::Descriptor::Kind;
using Names = std::array<std::string_view, 8>;

constexpr Names kHopperSwizzles{"NONE", "128B", "64B", "32B"};
constexpr Names kBlackwellSwizzles{"NONE", "128B_ATOM_32B", "128B", "", "64B", "", "32B", ""};
constexpr Names kAccumulators{"f16", "f32", "s32"};
constexpr Names kWideFloats{"f16", "bf16", "tf32"};
constexpr Names kNarrowFloats{"e4m3", "e5m2", "", "e2m3", "e3m2", "e2m1"};
constexpr Names kFourBitFloats{"", "e2m1"};
constexpr Names kIntegers{"u8", "s8"};

constexpr uint32_t field(uint32_t bits, unsigned first, unsigned width) {
  return bits >> first & ((1U << width) - 1);
}

std::optional<uint32_t> value_of(UniformValues registers, uint32_t number) {
  const auto found = std::ranges::find(registers.numbers, number);
  if (found == registers.numbers.end()) return std::nullopt;
  return registers.values[found - registers.numbers.begin()];
}

/// Sets the layout and the base offset, and returns the start, if the record has both words.
std::optional<uint32_t> read_matrix(UniformValues registers, uint32_t first, bool blackwell,
                                    MmaInput& input, uint32_t& base_offset) {
  const auto low = value_of(registers, first), high = value_of(registers, first + 1);
  if (!low || !high) return std::nullopt;
  base_offset = field(*high, 17, 3);
  // Hopper has only the upper two of the three swizzle bits.
  input.layout = {.leading_offset = 16 * field(*low, 16, 14),
                  .stride = 16 * field(*high, 0, 14),
                  .swizzle = blackwell ? kBlackwellSwizzles[field(*high, 29, 3)]
                                       : kHopperSwizzles[field(*high, 30, 2)]};
  return 16 * field(*low, 0, 14);
}

bool read_shape(std::string_view modifier, MmaForm& form) {
  const auto sizes = split_list(modifier, 'x');
  if (sizes.size() != 3) return false;
  const auto size = [&](size_t i) {
    return static_cast<uint32_t>(parse_unsigned(sizes[i]).value_or(0));
  };
  form.m = size(0);
  form.n = size(1);
  form.k = size(2);
  return true;
}

bool is_type(std::string_view modifier) {
  constexpr std::string_view kTypes[] = {"F16", "F32", "BF16", "TF32", "E4M3", "E5M2", "S8", "U8"};
  return std::ranges::find(kTypes, modifier) != std::end(kTypes);
}

}  // namespace

std::optional<MmaInstruction> MmaInstruction::parse(std::string_view sass) {
  if (sass.find("MMA") == std::string_view::npos) return std::nullopt;
  const sass::Arch arch = *sass::find_arch(sass.find("UTC") == std::string_view::npos ? 90 : 100);
  MmaInstruction mma(sass::parse_instruction(sass, arch));
  const std::string& name = mma.form_.opcode = mma.instruction_.name;
  if (name.ends_with("GMMA") && mma.read_hopper_form()) return mma;
  if (mma.is_blackwell() && name.ends_with("MMA") && mma.read_blackwell_form()) return mma;
  return std::nullopt;
}

bool MmaInstruction::read_hopper_form() {
  const auto& operands = instruction_.operands;
  const auto descriptors = instruction_.all<sass::Descriptor>();
  if (descriptors.empty() || operands.size() < 2 || !std::holds_alternative<sass::Reg>(operands[0]))
    return false;
  accumulator_ = sass::number(std::get<sass::Reg>(operands[0]));
  a_ = sass::number(descriptors[0].reg);
  b_ = a_ + 2;
  if (const auto* reg = std::get_if<sass::Reg>(&operands[1])) {
    form_.a.source = "registers";
    a_ = sass::number(*reg);
  }

  // The accumulator's type comes first, then A's and B's; those that go without saying are left
  // out.
  const char family = form_.opcode[0];
  std::vector<std::string> types;
  if (family == 'I' || family == 'B') types.emplace_back("s32");
  for (const std::string& modifier : instruction_.modifiers) {
    if (!read_shape(modifier, form_) && is_type(modifier))
      types.push_back(to_lower_ascii(modifier));
  }
  if (types.empty()) return false;
  if (types.size() == 1) types.emplace_back(family == 'B' ? "b1" : "f16");
  form_.accumulator_type = types[0];
  form_.a.type = types[1];
  form_.b.type = types.back();

  const auto says = [&](std::string_view mark) {
    return instruction_.text.find(mark) != std::string::npos;
  };
  form_.sparse = instruction_.has_modifier("SP");
  form_.a.transposed = says(".tnspA");
  form_.b.transposed = says(".tnspB");
  form_.a.negated = says(".negA") || says(", -R");
  form_.b.negated = says(".negB");
  return true;
}

bool MmaInstruction::read_blackwell_form() {
  // A, B, the accumulator, sparsity metadata, the instruction descriptor, and perhaps the scales.
  const auto operands = instruction_.all<sass::Descriptor>();
  if (operands.size() < 5 || operands[4].kind != Kind::kInstruction) return false;
  a_ = sass::number(operands[0].reg);
  b_ = sass::number(operands[1].reg);
  accumulator_ = sass::number(operands[2].reg);
  descriptor_ = sass::number(operands[4].reg);
  if (operands[0].kind == Kind::kTensorMemory) form_.a.source = "tensor_memory";
  if (instruction_.has_modifier("2CTA")) form_.cta_group = 2;
  if (operands.size() > 5 && operands[5].kind == Kind::kTensorMemory) {
    form_.scale_block =
        instruction_.has_modifier("4X") || instruction_.has_modifier("BLOCK16") ? 16 : 32;
  }
  return true;
}

void MmaInstruction::apply_instruction_descriptor(uint32_t bits, MmaForm& form) const {
  const char family = form.opcode[3];
  const Names& types = family == 'H'   ? kWideFloats
                       : family == 'I' ? kIntegers
                       : family == 'O' ? kFourBitFloats
                                       : kNarrowFloats;
  form.sparse = field(bits, 2, 1) != 0;
  form.a.type = types[field(bits, 7, 3)];
  form.b.type = types[field(bits, 10, 3)];
  form.a.negated = field(bits, 13, 1) != 0;
  form.b.negated = field(bits, 14, 1) != 0;
  form.a.transposed = field(bits, 15, 1) != 0;
  form.b.transposed = field(bits, 16, 1) != 0;
  form.n = 8 * field(bits, 17, 6);
  form.m = 16 * field(bits, 24, 5);

  form.k = 32;
  if (family == 'H') form.k = form.a.type == "tf32" ? 8 : 16;
  if (family == 'O') form.k = field(bits, 31, 1) != 0 ? 96 : 64;
  if (form.sparse) form.k *= 2;

  // Where the plain form has the accumulator's type, the block-scaled one has a scale's index.
  form.accumulator_type = form.scale_block == 0 ? kAccumulators[field(bits, 4, 2)] : "f32";
  if (form.scale_block == 0) return;
  form.scale_type = field(bits, 23, 1) != 0 ? "ue8m0" : "ue4m3";
  if (form.sparse) form.scale_block *= 2;
}

MmaExecution MmaInstruction::decode(UniformValues registers) const {
  MmaExecution run{.form = form_, .a_start = a_, .accumulator = accumulator_};
  if (form_.a.source == "shared")
    run.a_start = read_matrix(registers, a_, is_blackwell(), run.form.a, run.a_base_offset);
  if (form_.a.source == "tensor_memory") run.a_start = value_of(registers, a_);
  run.b_start = read_matrix(registers, b_, is_blackwell(), run.form.b, run.b_base_offset);
  run.lacks_registers = !run.a_start || !run.b_start;
  if (!is_blackwell()) return run;

  run.accumulator = value_of(registers, accumulator_);
  const auto descriptor = value_of(registers, descriptor_);
  if (descriptor) apply_instruction_descriptor(*descriptor, run.form);
  run.lacks_registers |= !descriptor;
  return run;
}

}  // namespace warplens::analysis
