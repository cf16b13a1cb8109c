// What one execution of a Hopper or Blackwell MMA instruction multiplies. The descriptors' layouts
// are those of the PTX manual, under wgmma and tcgen05.
#pragma once

#include <compare>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sass/instruction.h"

namespace warplens::analysis {

/// A matrix descriptor but for its start. Offsets are in bytes.
struct SharedLayout {
  uint32_t leading_offset = 0;
  uint32_t stride = 0;
  std::string_view swizzle;

  auto operator<=>(const SharedLayout&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct MmaInput {
  std::string type;                    ///< As in PTX; empty when unknown.
  std::string_view source = "shared";  ///< Or "registers" or "tensor_memory".
  bool transposed = false;
  bool negated = false;
  std::optional<SharedLayout> layout;

  auto operator<=>(const MmaInput&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// What stays the same while a loop steps through memory. Sizes are 0 when unknown.
struct MmaForm {
  std::string opcode;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  MmaInput a;
  MmaInput b;
  std::string accumulator_type;
  std::string_view scale_type;  ///< Empty unless block-scaled.
  uint32_t scale_block = 0;     ///< Elements that share a scale factor.
  uint32_t cta_group = 1;
  bool sparse = false;

  auto operator<=>(const MmaForm&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct MmaExecution {
  MmaForm form;
  /// A shared address, a tensor memory address or a register's number.
  std::optional<uint32_t> a_start, b_start, accumulator;
  bool lacks_registers = false;
  /// The 128-byte line, modulo 8, at which a shared matrix's swizzle pattern starts.
  uint32_t a_base_offset = 0, b_base_offset = 0;
};

/// The uniform registers of one record.
struct UniformValues {
  std::span<const uint8_t> numbers;
  const uint32_t* values = nullptr;
};

class MmaInstruction {
 public:
  /// Nothing for any other instruction.
  static std::optional<MmaInstruction> parse(std::string_view sass);

  MmaExecution decode(UniformValues registers) const;
  bool is_blackwell() const { return instruction_.name.starts_with("UTC"); }

 private:
  explicit MmaInstruction(sass::Instruction instruction) : instruction_(std::move(instruction)) {}

  bool read_hopper_form();
  bool read_blackwell_form();
  void apply_instruction_descriptor(uint32_t bits, MmaForm& form) const;

  sass::Instruction instruction_;
  MmaForm form_;  ///< As far as the text gives it.
  /// Register numbers: the first of a descriptor, or the one that holds or is the operand.
  uint32_t a_ = 0, b_ = 0, accumulator_ = 0, descriptor_ = 0;
};

}  // namespace warplens::analysis
