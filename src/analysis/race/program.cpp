#include "analysis/race/program.h"

#include <algorithm>
#include <cstring>

#include "trace/race_values.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;
using trace::kLanes;

constexpr std::array<uint32_t, kLanes> kZeros{};
constexpr uint64_t kWindowBytes = 1 << 24;
constexpr uint64_t kLargestCluster = 16;

template <typename Register>
bool holds_all(const std::vector<uint8_t>& numbers, const std::vector<Register>& wanted) {
  return std::ranges::all_of(
      wanted, [&](Register reg) { return std::ranges::count(numbers, sass::number(reg)) > 0; });
}

uint64_t cut_to(uint32_t bytes, uint32_t low, uint32_t high) {
  const uint64_t value = uint64_t{high} << 32 | low;
  return bytes >= 8 ? value : value & ((uint64_t{1} << 8 * bytes) - 1);
}

}  // namespace

Program::Program(const trace::KernelInfo& kernel) : KernelCode(kernel) {
  mmas.resize(instructions.size());
  for (size_t i = 0; i < instructions.size(); ++i) {
    const sass::Ordering& at = ordering.instructions[i];
    has_cluster_barrier = has_cluster_barrier || at.role == Role::kClusterWait;
    reads_shared_signals =
        reads_shared_signals || (at.reads_signal() && at.access.space != sass::Space::kGlobal);
    if (at.descriptors.empty()) continue;
    if (auto mma = MmaInstruction::parse(instructions[i].text))
      mmas[i] = std::make_unique<MmaInstruction>(*std::move(mma));
  }
  instructions = {};  // Large, and kept for as long as the kernel.
}

Step::Step(const Program& program, const trace::Site& record)
    : site(record), payload_words(record.payload_words()) {
  if (site.opcode_id >= program.ordering.instructions.size()) return;
  const sass::Ordering& meaning = program.ordering.instructions[site.opcode_id];
  const bool is_copy = meaning.role == Role::kBulkCopy;
  const bool serves = is_copy ? site.mode == trace::Mode::kTmaTrace : site.has_registers();
  if (meaning.role == Role::kNone || !serves) return;
  ordering = &meaning;
  if (is_copy) return;

  const auto has_word = [&](uint8_t value) { return std::ranges::count(site.uregs, value) > 0; };
  sass::NamedRegisters inputs = sass::ordering_inputs(meaning, program.arch);
  // A reg_trace may lack an init's second word, which ptxas derives from the first.
  if (meaning.role == Role::kMbarrierInit && !inputs.uniform.empty()) inputs.uniform.pop_back();
  const std::vector<sass::Reg> values = sass::ordering_values(meaning);
  is_complete =
      holds_all(site.regs, inputs.lanes) && holds_all(site.uregs, inputs.uniform) &&
      (meaning.access.space != sass::Space::kGeneric || has_word(trace::kLocalWindowValue));
  has_values = holds_all(site.regs, values) && (meaning.value == sass::kRZ || !values.empty());
  has_results = site.mode == trace::Mode::kRace && site.ipoint == trace::Ipoint::kAfter &&
                meaning.reads_signal() && site.regs.size() >= meaning.value_words();
  is_retry = site.mode == trace::Mode::kRace && site.ipoint == trace::Ipoint::kBefore &&
             (meaning.role == Role::kMbarrierWait || meaning.role == Role::kClusterWait ||
              meaning.recorded_at);
  has_results = has_results ||
                (is_retry && meaning.reads_signal() && site.regs.size() >= meaning.value_words());
  has_sequence = has_word(trace::kSequenceValue);
}

const uint32_t* Event::row(sass::Reg reg) const {
  const std::vector<uint8_t>& regs = step->site.regs;
  const auto found = std::ranges::find(regs, sass::number(reg));
  if (reg == sass::kRZ || found == regs.end()) return kZeros.data();
  return words + (found - regs.begin()) * kLanes;
}

UniformValues Event::uniforms() const {
  return {step->site.uregs, words + step->site.regs.size() * kLanes};
}

uint32_t Event::uniform(uint32_t number) const {
  const UniformValues all = uniforms();
  const auto found = std::ranges::find(all.numbers, number);
  return found == all.numbers.end() ? 0 : all.values[found - all.numbers.begin()];
}

uint32_t Event::input(const sass::Input& input, uint32_t lane) const {
  if (const auto* reg = std::get_if<sass::Reg>(&input)) return row(*reg)[lane];
  if (const auto* reg = std::get_if<sass::UniformReg>(&input)) return uniform(sass::number(*reg));
  const auto* immediate = std::get_if<sass::Immediate>(&input);
  return immediate != nullptr ? static_cast<uint32_t>(immediate->value) : 0;
}

uint64_t Event::value(sass::Reg first, uint32_t lane) const {
  return cut_to(ordering().access.bytes, row(first)[lane], row(first + 1)[lane]);
}

uint64_t Event::result(uint32_t lane) const {
  const size_t count = ordering().value_words();
  const uint32_t* low = words + (step->site.regs.size() - count) * kLanes;
  return cut_to(ordering().access.bytes, low[lane], count > 1 ? low[kLanes + lane] : 0);
}

trace::TmaTransfer Event::transfer() const {
  std::array<uint32_t, trace::kTmaTransferWords> copy{};
  std::copy_n(words, copy.size(), copy.begin());
  return std::bit_cast<trace::TmaTransfer>(copy);
}

void Event::find_offsets(const sass::Arch& arch, std::array<uint32_t, kLanes>& offsets) const {
  const sass::Address& address = ordering().access.operands[0].address;
  auto common = static_cast<uint32_t>(address.offset);
  if (address.uniform && sass::number(*address.uniform) != arch.uniform_zero())
    common += uniform(sass::number(*address.uniform));
  std::copy_n(row(address.base.value_or(sass::kRZ)), kLanes, offsets.begin());
  if (const uint32_t scale = address.scale; scale != 1) {
    for (uint32_t& offset : offsets) offset *= scale;
  }
  for (uint32_t& offset : offsets) offset = (offset + common) % kWindowBytes;
}

void Event::find_places(size_t index, const sass::Arch& arch, Places& places) const {
  const sass::MemoryOperand& operand = ordering().access.operands[index];
  const sass::Address& address = operand.address;
  const auto pair = [&](uint32_t first) {
    return uint64_t{uniform(first + 1)} << 32 | uniform(first);
  };
  const sass::Reg base = address.base.value_or(sass::kRZ);
  const uint32_t* low = row(base);
  const uint32_t* high = row(operand.has_wide_base() ? base + 1 : sass::kRZ);
  uint64_t common = address.offset;
  if (address.uniform && sass::number(*address.uniform) != arch.uniform_zero()) {
    const uint32_t first = sass::number(*address.uniform);
    common += operand.wide ? pair(first) : uniform(first);
  }
  const auto for_each_address = [&](auto place_at) {
    for_each_lane(lanes, [&](uint32_t lane) {
      places[lane] = place_at((uint64_t{high[lane]} << 32 | low[lane]) * address.scale + common);
    });
  };

  const sass::Space space = index > 0 ? sass::Space::kGlobal : ordering().access.space;
  if (space == sass::Space::kGlobal) {
    for_each_address([](uint64_t at) { return Place{Memory::kGlobal, 0, at}; });
  } else if (space == sass::Space::kGeneric) {
    const uint64_t shared = pair(trace::kSharedWindowValue), local = pair(trace::kLocalWindowValue);
    const uint64_t shared_bytes = kWindowBytes * (arch.has_clusters() ? kLargestCluster : 1);
    for_each_address([&](uint64_t at) {
      if (at - local < kWindowBytes) return Place{};
      return at - shared < shared_bytes ? Place::in_cluster(static_cast<uint32_t>(at - shared))
                                        : Place{Memory::kGlobal, 0, at};
    });
  } else if (space == sass::Space::kCluster || ordering().arrival.may_be_remote) {
    for_each_address([](uint64_t at) { return Place::in_cluster(static_cast<uint32_t>(at)); });
  } else {
    for_each_address([&](uint64_t at) { return Place{Memory::kShared, rank, at % kWindowBytes}; });
  }
}

}  // namespace warplens::analysis::race
