#include "debugger/operands.h"

#include <fmt/format.h>

#include <algorithm>

#include "sass/flow.h"
#include "sass/tma.h"

namespace warplens::debugger {
namespace {

using Kind = Wait::Kind;
using Value = std::optional<uint64_t>;
using sass::Reg;
using sass::UniformReg;

/// The bits above it hold the CTA's rank in its cluster.
constexpr uint64_t kSharedOffsetMask = 0xffffff;

std::string name_of(Reg reg) { return fmt::format("R{}", number(reg)); }
std::string name_of(UniformReg reg) { return fmt::format("UR{}", number(reg)); }
UniformReg after(UniformReg reg, unsigned words) { return UniformReg(number(reg) + words); }

class OperandReader {
 public:
  OperandReader(Inspector& inspector, const analysis::KernelCode& code,
                const std::optional<Blocker>& blocker, LanesSample& lanes)
      : inspector_(inspector), code_(code), lanes_(lanes) {
    if (!blocker) return;
    // A loop's only write to a register gives it the same value in each round.
    sass::Values written;
    for (uint32_t at = blocker->first; at < blocker->end; ++at) {
      const sass::Values now = sass::flow_of(code.instructions[at]).written;
      lost_ |= blocker->is_loop() && at != blocker->instruction ? now & written : now;
      written |= now;
    }
  }

  void read_named(const sass::Instruction& instruction) {
    const sass::NamedRegisters named = sass::named_registers(instruction, code_.arch);
    for (const Reg reg : named.lanes) current(reg);
    for (const UniformReg reg : named.uniform) current(reg);
  }

  void read_wait(const sass::Ordering& ordering, Wait& wait) {
    switch (wait.kind) {
      case Kind::kBarrier: return read_barrier(ordering, wait);
      case Kind::kMbarrier: return read_mbarrier(ordering, wait);
      case Kind::kFlag: return read_flag(ordering.access, wait);
      case Kind::kWarpSync:
        if (ordering.role == sass::Role::kWarpMeeting) wait.object = input(ordering.first);
        return;
      case Kind::kClusterBarrier: return;
    }
  }

  void read_matrices(const sass::Instruction& instruction) {
    for (const sass::Descriptor& descriptor : instruction.all<sass::Descriptor>()) {
      if (descriptor.kind != sass::Descriptor::Kind::kMatrix) continue;
      Evidence evidence{.type = "hgmma_gdesc"};
      // With A in registers, the first descriptor is unrelated data.
      const bool has_both = std::holds_alternative<sass::Descriptor>(instruction.operands[1]);
      for (unsigned word = has_both ? 0 : 2; word < 4; word += 2) {
        const Value low = current(after(descriptor.reg, word));
        if (!low) return;
        evidence.lists["shared_offsets"].push_back((*low & 0x3fff) << 4);
      }
      lanes_.evidence.push_back(std::move(evidence));
    }
  }

  void read_copy(const sass::TmaOperation& copy) {
    Evidence evidence{.type = copy.is_tensor ? "tma_tensor" : "tma_bulk"};
    const auto add_shared = [&](const char* key, sass::UniformRange range) {
      if (const Value value = range.words > 0 ? current(range.first) : Value())
        evidence.addresses[key] = *value & kSharedOffsetMask;
    };
    add_shared("shared_offset", copy.shared_source);
    add_shared("shared_offset", copy.shared_destination);
    add_shared("barrier", copy.mbarrier);
    for (unsigned axis = 0; axis < copy.coordinates.words; ++axis) {
      const Value value = current(after(copy.coordinates.first, axis));
      if (!value) return;
      evidence.coordinates.push_back(static_cast<int32_t>(*value));
    }
    if (const Value global = copy.global.words == 2 ? pair(copy.global.first) : Value()) {
      evidence.addresses[copy.is_tensor ? "desc_addr" : "global_addr"] = *global;
      if (copy.is_tensor) read_tensor_map(*global, evidence);
    }
    lanes_.evidence.push_back(std::move(evidence));
  }

 private:
  void read_tensor_map(uint64_t address, Evidence& evidence) {
    constexpr uint64_t kTensorMapBytes = 128;
    std::vector<uint64_t> words;
    for (uint64_t at = 0; at < kTensorMapBytes; at += 8) {
      const Value word = memory("generic", address + at, 8);
      if (!word) return;
      words.push_back(*word);
    }
    evidence.addresses["global_addr"] = words.front();
    evidence.lists["desc_raw"] = std::move(words);
  }

  Value fail(const std::string& subject, const std::string& reason) {
    std::string error = subject + ": " + reason;
    if (std::ranges::count(lanes_.read_errors, error) == 0)
      lanes_.read_errors.push_back(std::move(error));
    return std::nullopt;
  }

  bool is_zero(Reg reg) const { return reg == sass::kRZ; }
  bool is_zero(UniformReg reg) const { return number(reg) >= code_.arch.uniform_zero(); }

  template <typename Register>
  Value current(Register reg) {
    if (is_zero(reg)) return 0;
    const std::string name = name_of(reg);
    if (const auto known = lanes_.registers.find(name); known != lanes_.registers.end())
      return known->second;
    const Result<uint32_t> value = inspector_.read_register(name);
    if (!value.ok()) return fail(name, value.error().what);
    return lanes_.registers[name] = *value;
  }

  /// As the wait saw it.
  template <typename Register>
  Value word(Register reg) {
    if (!is_zero(reg) && (lost_ & sass::values_in(reg)).any())
      return fail(name_of(reg), "overwritten since the wait");
    return current(reg);
  }

  template <typename Register>
  Value pair(Register reg) {
    if (is_zero(reg)) return 0;
    const Value low = word(reg), high = word(Register(number(reg) + 1));
    return low && high ? Value(*low | *high << 32) : std::nullopt;
  }

  Value input(const sass::Input& operand) {
    if (const auto* reg = std::get_if<Reg>(&operand)) return word(*reg);
    if (const auto* reg = std::get_if<UniformReg>(&operand)) return word(*reg);
    const auto* immediate = std::get_if<sass::Immediate>(&operand);
    return immediate != nullptr ? static_cast<uint32_t>(immediate->value) : 0;
  }

  Value address(const sass::MemoryAccess& access) {
    if (access.operands.empty()) return std::nullopt;
    const sass::MemoryOperand& operand = access.operands.front();
    const sass::Address& parts = operand.address;
    Value base = 0, uniform = 0;
    if (parts.base) base = operand.has_wide_base() ? pair(*parts.base) : word(*parts.base);
    if (parts.uniform) uniform = operand.wide ? pair(*parts.uniform) : word(*parts.uniform);
    if (!base || !uniform) return std::nullopt;
    const uint64_t sum = *base * parts.scale + *uniform + parts.offset;
    return operand.wide ? sum : sum & kSharedOffsetMask;
  }

  Value memory(std::string_view space, uint64_t at, uint32_t bytes) {
    const Result<uint64_t> value = inspector_.read_memory(space, at, bytes);
    return value.ok() ? *value : fail(fmt::format("{} {:#x}", space, at), value.error().what);
  }

  void read_barrier(const sass::Ordering& ordering, Wait& wait) {
    wait.object = input(ordering.first);
    wait.value = input(ordering.second);
    if (wait.object) *wait.object &= 0xf;
    // One register can hold both.
    if (wait.value && std::holds_alternative<Reg>(ordering.first) &&
        ordering.first == ordering.second)
      *wait.value >>= 16;
  }

  void read_mbarrier(const sass::Ordering& ordering, Wait& wait) {
    wait.object = address(ordering.access);
    if (const Value parity = input(ordering.first)) wait.value = *parity >> 31;
    const Value state = wait.object ? memory("shared", *wait.object, 8) : Value();
    if (!state) return;
    lanes_.mbarrier = decode_mbarrier(*state);
    if (!lanes_.mbarrier) fail("mbarrier", fmt::format("{:#x} is no valid state", *state));
  }

  void read_flag(const sass::MemoryAccess& access, Wait& wait) {
    wait.flag_is_shared = access.space == sass::Space::kShared;
    wait.object = address(access);
    const char* space = access.space == sass::Space::kGlobal ? "global" : "generic";
    if (wait.object)
      wait.value = memory(wait.flag_is_shared ? "shared" : space, *wait.object, access.bytes);
    // An unknown address may be the host's.
    wait.flag_is_external =
        !wait.flag_is_shared && (!wait.object || inspector_.console().is_host_memory(*wait.object));
  }

  Inspector& inspector_;
  const analysis::KernelCode& code_;
  LanesSample& lanes_;
  sass::Values lost_;
};

/// A register that cannot be read fails its whole command, so they go in batches.
Status mix_registers(Console& console, std::span<const std::string> names, uint64_t& hash) {
  constexpr size_t kBatch = 24;
  for (; !names.empty(); names = names.subspan(std::min(kBatch, names.size()))) {
    const auto batch = names.first(std::min(kBatch, names.size()));
    std::string format;
    for (size_t i = 0; i < batch.size(); ++i) format += "%x ";
    WL_ASSIGN(const std::string values,
              console.run(fmt::format("printf \"{}\",${}", format, fmt::join(batch, ",$"))));
    for (const char c : values) {
      if (c != '\n') mix(hash, static_cast<uint8_t>(c));
    }
  }
  return {};
}

}  // namespace

std::optional<analysis::hang::MbarrierState> decode_mbarrier(uint64_t word) {
  const auto negated = [&](unsigned first, unsigned bits) {
    return static_cast<uint32_t>(0 - (word >> first)) & ((1U << bits) - 1);
  };
  constexpr int64_t kBytesRange = 1 << 21;
  const int64_t bytes = negated(21, 21);
  analysis::hang::MbarrierState state{
      .expected = negated(1, 20),
      .pending = negated(43, 20),
      .pending_bytes = bytes >= kBytesRange / 2 ? bytes - kBytesRange : bytes,
      .parity = static_cast<uint32_t>(word >> 63)};
  if (state.expected == 0) return std::nullopt;
  return state;
}

void read_operands(Inspector& inspector, const analysis::KernelCode& code,
                   const std::optional<Blocker>& blocker, LanesSample& lanes) {
  OperandReader reader(inspector, code, blocker, lanes);
  const uint32_t at = blocker ? blocker->instruction : lanes.observed;
  const sass::Instruction& instruction = code.instructions[at];
  reader.read_named(instruction);
  if (lanes.wait) reader.read_wait(code.ordering.instructions[at], *lanes.wait);
  if (code.ordering.instructions[at].role == sass::Role::kWarpgroupMma)
    reader.read_matrices(instruction);
  if (const auto copy = sass::tma_operation(instruction)) reader.read_copy(*copy);
}

Result<uint64_t> hash_registers(Console& console, const analysis::KernelCode& code,
                                const std::optional<Blocker>& blocker) {
  sass::Values used;
  for (const sass::Instruction& instruction : code.instructions)
    used |= sass::flow_of(instruction).written;
  if (blocker && blocker->is_loop()) {
    for (uint32_t at = blocker->first; at < blocker->end; ++at)
      used &= ~sass::flow_of(code.instructions[at]).written;
  }
  std::vector<std::string> of_lane, of_warp;
  for (unsigned index = 0; index < number(sass::kRZ); ++index) {
    if ((used & sass::values_in(Reg(index))).any()) of_lane.push_back(name_of(Reg(index)));
    if (index < code.arch.uniform_zero() && (used & sass::values_in(UniformReg(index))).any())
      of_warp.push_back(name_of(UniformReg(index)));
  }
  uint64_t hash = 0;
  WL_TRY(mix_registers(console, of_lane, hash));
  WL_TRY(mix_registers(console, of_warp, hash));
  return hash;
}

}  // namespace warplens::debugger
