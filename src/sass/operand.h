// One operand, as nvdisasm prints it.
#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "sass/arch.h"
#include "sass/registers.h"

namespace warplens::sass {

/// `desc[UR4][R2.64+UR6+0x10]`, `[R3.X4+0x80]`, `[UR8]` and the like.
struct Address {
  std::optional<Reg> base;
  std::optional<UniformReg> uniform;
  std::optional<UniformReg> descriptor;
  int32_t offset = 0;
  uint8_t scale = 1;
  bool pair_base = false;    ///< `.64`. In STAS, the second register addresses an mbarrier.
  bool narrow_base = false;  ///< `.U32`: a 32-bit base inside a 64-bit address.
  bool operator==(const Address&) const = default;
};

/// `c[0x3][0x10]`. The offset leaves out any index register.
struct Constant {
  uint32_t bank = 0;
  int32_t offset = 0;
  bool operator==(const Constant&) const = default;
};

/// A lone `desc[UR4]`, `gdesc[UR4]`, `idesc[UR4]` or `tmem[UR4]`.
struct Descriptor {
  enum class Kind : uint8_t { kCacheHint, kMatrix, kInstruction, kTensorMemory };

  UniformReg reg{};
  Kind kind = Kind::kCacheHint;
  bool operator==(const Descriptor&) const = default;
};

struct Immediate {
  int64_t value = 0;
  bool operator==(const Immediate&) const = default;
};

/// Special registers, barriers, floating-point literals and whatever else holds no register.
struct OtherOperand {
  bool operator==(const OtherOperand&) const = default;
};

using Operand = std::variant<OtherOperand, Reg, UniformReg, Predicate, Immediate, Constant, Address,
                             Descriptor>;

Operand parse_operand(std::string_view text, const Arch& arch);

}  // namespace warplens::sass
