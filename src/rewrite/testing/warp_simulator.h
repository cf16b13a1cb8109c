// Runs probes on one simulated warp, from nvdisasm's text of them. It knows only the forms that
// probes use, and throws when one of them splits the warp or ignores a scoreboard.
#pragma once

#include <fmt/core.h>

#include <array>
#include <bit>
#include <functional>
#include <map>

#include "sass/semantics.h"
#include "trace/record.h"

namespace warplens::testing {

using Lanes = std::array<uint32_t, trace::kLanes>;

/// What a probe must leave as it found it.
struct WarpRegisters {
  std::array<Lanes, 256> lanes{};
  std::array<uint32_t, 256> uniform{};
  std::array<uint32_t, 8> predicates{};  ///< A lane mask each.
  std::array<bool, 8> uniform_predicates{};
  bool operator==(const WarpRegisters&) const = default;
};

class WarpSimulator {
 public:
  WarpRegisters registers;
  uint32_t active = 0xffffffff;
  std::map<std::string, Lanes> special;
  std::map<uint64_t, uint32_t> constants;
  std::map<uint64_t, uint32_t> global;  ///< Reading a word that nobody wrote is an error.
  std::function<void(uint64_t address)> before_system_load = [](uint64_t) {};
  /// Addresses stored to at system scope, and a 0 for each fence.
  std::vector<uint64_t> system_order;
  uint32_t nanoseconds = 0;
  uint32_t tick_ns = 32;  ///< Passes before each read of the timer.
  /// Asynchronous work, with the uniform registers that it read, and warpgroup instructions.
  std::vector<std::string> issued;

  /// Executes one instruction and returns the next one's offset.
  uint32_t step(const sass::Instruction& instruction) {
    instruction_ = &instruction;
    for (unsigned board = 0; board < 6; ++board) {
      if ((instruction.word.get(sass::kWaitMask) >> board & 1) == 0) continue;
      being_written_[board].reset();
      being_read_[board].reset();
    }
    const uint32_t lanes = active & mask(instruction.guard);
    if (instruction.name == "BRA") {
      require(lanes == 0 || lanes == active, "splits the warp");
      if (lanes != 0) return instruction.all<sass::Immediate>().at(0).value;
    }
    if (instruction.name == "MEMBAR") system_order.push_back(0);
    if (instruction.name == "CS2R") nanoseconds += tick_ns;
    if (lanes != 0 && issue()) return sass::bytes_of(instruction.pc) + sass::kInstructionBytes;
    before_ = registers;
    reads_.reset();
    writes_.reset();
    for (lane_ = 0; lane_ < trace::kLanes; ++lane_) {
      if ((lanes >> lane_ & 1) != 0) execute(instruction.name);
    }
    track_scoreboards();
    return sass::bytes_of(instruction.pc) + sass::kInstructionBytes;
  }

  bool is_settled() const {
    const auto idle = [](const sass::RegisterSet& set) { return set.none(); };
    return std::ranges::all_of(being_written_, idle) && std::ranges::all_of(being_read_, idle);
  }

  uint32_t mask(sass::Predicate predicate) const {
    const uint32_t lanes = predicate.is_constant() ? ~0U
                           : predicate.uniform
                               ? 0U - (registers.uniform_predicates[predicate.index] ? 1 : 0)
                               : registers.predicates[predicate.index];
    return predicate.negated ? ~lanes : lanes;
  }

 private:
  void require(bool holds, const char* what) const {
    if (!holds) throw std::runtime_error(instruction_->text + " " + what);
  }

  bool issue() {
    const sass::Instruction& op = *instruction_;
    if (op.name == "WARPGROUP") {
      issued.push_back(op.text);
    } else if (op.name == "UBLKPF" || op.name == "HGMMA") {
      std::string& text = issued.emplace_back(op.name);
      for (const auto reg : sass::named_registers(op, *sass::find_arch(90)).uniform) {
        text += fmt::format(" {:x}", registers.uniform[number(reg)]);
      }
    } else {
      return false;
    }
    return true;
  }

  void track_scoreboards() {
    for (unsigned board = 0; board < 6; ++board) {
      require((being_written_[board] & (reads_ | writes_)).none(), "does not wait for a result");
      require((being_read_[board] & writes_).none(), "overwrites what is still being read");
    }
    if (instruction_->opcode->timing != sass::Timing::kLate) return;
    if (writes_.any()) being_written_.at(instruction_->word.get(sass::kWriteScoreboard)) |= writes_;
    if (reads_.any()) being_read_.at(instruction_->word.get(sass::kReadScoreboard)) |= reads_;
  }

  template <typename Kind>
  Kind operand(size_t index) const {
    return std::get<Kind>(instruction_->operands.at(index));
  }

  uint32_t read(sass::Reg reg, unsigned lane) {
    if (reg == sass::kRZ) return 0;
    reads_.set(number(reg));
    return before_.lanes[number(reg)][lane];
  }
  uint64_t read_pair(sass::Reg reg) {
    return uint64_t{read(reg + 1, lane_)} << 32 | read(reg, lane_);
  }

  uint32_t value(size_t index) {
    const sass::Operand& source = instruction_->operands.at(index);
    if (const auto* reg = std::get_if<sass::Reg>(&source)) return read(*reg, lane_);
    if (const auto* reg = std::get_if<sass::UniformReg>(&source))
      return before_.uniform[number(*reg)];
    return std::get<sass::Immediate>(source).value;
  }
  bool truth(size_t index) const {
    return (mask(operand<sass::Predicate>(index)) >> lane_ & 1) != 0;
  }

  void write(sass::Reg reg, uint32_t word) {
    if (reg == sass::kRZ) return;
    writes_.set(number(reg));
    registers.lanes[number(reg)][lane_] = word;
  }
  void write_pair(sass::Reg reg, uint64_t pair) {
    write(reg, pair);
    write(reg + 1, pair >> 32);
  }
  void result(uint32_t word) { write(operand<sass::Reg>(0), word); }
  void set_predicate(unsigned index, bool holds) {
    registers.predicates[index] =
        (registers.predicates[index] & ~(1U << lane_)) | (holds ? 1U << lane_ : 0);
  }

  uint64_t address(size_t index) {
    const auto at = operand<sass::Address>(index);
    if (!instruction_->has_modifier("E"))
      return uint64_t{lane_} << 32 | (read(at.base.value(), lane_) + at.offset);
    const uint8_t uniform = number(at.uniform.value());
    const uint64_t base =
        uniform == 63 || uniform == 255
            ? 0
            : uint64_t{before_.uniform[uniform + 1]} << 32 | before_.uniform[uniform];
    return read_pair(at.base.value_or(sass::kRZ)) + base + at.offset;
  }
  unsigned words() const {
    return instruction_->has_modifier("128") ? 4 : instruction_->has_modifier("64") ? 2 : 1;
  }

  void load(const std::map<uint64_t, uint32_t>& memory, uint64_t from) {
    if (instruction_->has_modifier("SYS")) before_system_load(from);
    for (unsigned i = 0; i < words(); ++i) {
      require(memory.contains(from + 4 * i), "reads what nobody wrote");
      write(operand<sass::Reg>(0) + i, memory.at(from + 4 * i));
    }
  }
  void store(std::map<uint64_t, uint32_t>& memory) {
    const uint64_t to = address(0);
    require(to % (4 * words()) == 0, "is misaligned");
    if (instruction_->has_modifier("SYS")) system_order.push_back(to);
    for (unsigned i = 0; i < words(); ++i)
      memory[to + 4 * i] = read(operand<sass::Reg>(1) + i, lane_);
  }

  void execute(const std::string& name) {
    const sass::Instruction& op = *instruction_;
    const size_t last = op.operands.size() - 1;
    if (name == "MOV") {
      result(value(1));
    } else if (name == "CS2R") {
      result(nanoseconds);
    } else if (name == "R2UR") {
      registers.uniform[number(operand<sass::UniformReg>(0))] = value(1);
    } else if (name == "S2R") {
      result(special.at(
          op.text.substr(op.text.find("SR_"), op.text.find(" ;") - op.text.find("SR_")))[lane_]);
    } else if (name == "IADD3") {
      const bool subtracts = op.text.find(", -R") != std::string::npos;
      result(value(last - 2) + value(last - 1) + (subtracts ? 0 - value(last) : value(last)));
    } else if (name == "IMAD" && op.has_modifier("WIDE")) {
      const uint64_t product = op.has_modifier("U32") ? uint64_t{value(1)} * value(2)
                                                      : int64_t{static_cast<int32_t>(value(1))} *
                                                            static_cast<int32_t>(value(2));
      write_pair(operand<sass::Reg>(0), product + read_pair(operand<sass::Reg>(3)));
    } else if (name == "IMAD") {
      result(value(1) * value(2) + value(3));
    } else if (name == "LOP3") {
      result(value(4) == 0x3c ? value(1) ^ value(2) : value(1) & value(2));
    } else if (name == "SHF") {
      result(value(3) >> value(2));
    } else if (name == "FLO") {
      result(31 - std::countl_zero(value(1)));
    } else if (name == "SHFL") {
      require((active >> value(3) & 1) != 0, "reads an inactive lane");
      write(operand<sass::Reg>(1), read(operand<sass::Reg>(2), value(3)));
    } else if (name == "LDC") {
      load(constants, operand<sass::Constant>(1).offset);
    } else if (name == "LDL" || name == "LDG") {
      load(name == "LDL" ? local_ : global, address(1));
    } else if (name == "STL" || name == "STG") {
      store(name == "STL" ? local_ : global);
    } else if (name == "ATOMG") {
      const uint64_t at = address(2);
      const uint64_t old = uint64_t{global.at(at + 4)} << 32 | global.at(at);
      const uint64_t sum = old + read_pair(operand<sass::Reg>(3));
      global[at] = sum;
      global[at + 4] = sum >> 32;
      write_pair(operand<sass::Reg>(1), old);
    } else {
      execute_on_predicates(name);
    }
  }

  void execute_on_predicates(const std::string& name) {
    const sass::Instruction& op = *instruction_;
    if (name == "ISETP") {
      const auto order = static_cast<int32_t>(value(2)) <=> static_cast<int32_t>(value(3));
      set_predicate(operand<sass::Predicate>(0).index,
                    op.has_modifier("LT")   ? std::is_lt(order)
                    : op.has_modifier("GT") ? std::is_gt(order)
                                            : op.has_modifier("EQ") == std::is_eq(order));
    } else if (name == "PLOP3") {
      set_predicate(operand<sass::Predicate>(0).index, truth(2) && truth(3) && truth(4));
    } else if (name == "VOTE") {
      const auto voter = operand<sass::Predicate>(op.operands.size() - 1);
      const uint32_t cast = voter.is_constant() ? ~0U : before_.predicates[voter.index];
      const uint32_t votes = active & (voter.negated ? ~cast : cast);
      if (op.operands.size() == 3) return result(votes);
      set_predicate(operand<sass::Predicate>(0).index, votes != 0);
    } else if (name == "P2R") {
      uint32_t bits = 0;
      for (unsigned i = 0; i < 7; ++i) bits |= (registers.predicates[i] >> lane_ & 1) << i;
      result(bits & value(3));
    } else if (name == "R2P") {
      for (unsigned i = 0; i < 7; ++i) {
        if ((value(2) >> i & 1) != 0) set_predicate(i, (value(1) >> i & 1) != 0);
      }
    } else {
      require(name == "NOP" || name == "MEMBAR" || name.ends_with("ERRBAR"), "is not simulated");
    }
  }

  const sass::Instruction* instruction_ = nullptr;
  unsigned lane_ = 0;
  WarpRegisters before_;
  std::map<uint64_t, uint32_t> local_;
  sass::RegisterSet reads_;
  sass::RegisterSet writes_;
  std::array<sass::RegisterSet, 6> being_written_;
  std::array<sass::RegisterSet, 6> being_read_;
};

}  // namespace warplens::testing
