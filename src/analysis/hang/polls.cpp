#include "analysis/hang/polls.h"

#include <algorithm>
#include <bit>

#include "trace/per_kernel.h"

namespace warplens::analysis::hang {
namespace {

using sass::Role;

constexpr uint64_t kFewestTries = 3;
/// Shorter than what makes a spin.
constexpr uint64_t kLongestRound = 32;

/// A record's registers, in its first active lane.
class Registers {
 public:
  Registers(const trace::Site& site, uint32_t lanes, std::span<const uint32_t> payload,
            const sass::Arch& arch)
      : site_(site),
        lane_(lanes == 0 ? 0 : std::countr_zero(lanes)),
        payload_(payload),
        uniform_zero_(arch.uniform_zero()) {}

  std::optional<uint64_t> of(const sass::Operand& operand) const {
    if (const auto* reg = std::get_if<sass::Reg>(&operand)) return lane(sass::number(*reg));
    if (const auto* reg = std::get_if<sass::UniformReg>(&operand)) {
      return uniform(sass::number(*reg));
    }
    if (const auto* immediate = std::get_if<sass::Immediate>(&operand)) {
      return static_cast<uint32_t>(immediate->value);
    }
    return std::nullopt;
  }

  /// Global addresses are left out: a record holds only the low register of a pair.
  std::optional<uint64_t> shared_offset(const sass::Address& address) const {
    constexpr uint64_t kOffsetMask = 0xffffff;  // Above it stands the CTA's rank.
    const std::optional<uint64_t> base = address.base ? of(*address.base) : 0;
    const std::optional<uint64_t> shift = address.uniform ? of(*address.uniform) : 0;
    if (!base || !shift) return std::nullopt;
    return (*base * address.scale + *shift + address.offset) & kOffsetMask;
  }

 private:
  std::optional<uint64_t> lane(unsigned number) const {
    if (number == sass::number(sass::kRZ)) return 0;
    const size_t row = std::ranges::find(site_.regs, number) - site_.regs.begin();
    if (row == site_.regs.size()) return std::nullopt;
    return payload_[row * trace::kLanes + lane_];
  }

  std::optional<uint64_t> uniform(unsigned number) const {
    if (number == uniform_zero_) return 0;
    const size_t word = std::ranges::find(site_.uregs, number) - site_.uregs.begin();
    if (word == site_.uregs.size()) return std::nullopt;
    return payload_[site_.regs.size() * trace::kLanes + word];
  }

  const trace::Site& site_;
  const uint32_t lane_;
  const std::span<const uint32_t> payload_;
  const unsigned uniform_zero_;
};

}  // namespace

Polls::Polls(const std::shared_ptr<const trace::KernelInfo>& kernel)
    : code_(trace::per_kernel<KernelCode>(kernel)) {}

std::optional<Wait::Kind> Polls::kind_of(uint32_t instruction) const {
  if (instruction >= code_->instructions.size()) return std::nullopt;
  const sass::Ordering& ordering = code_->ordering.instructions[instruction];
  if (ordering.role == Role::kMbarrierWait) return Wait::Kind::kMbarrier;
  const bool reads = ordering.role == Role::kLoad || ordering.role == Role::kAtomic;
  if (reads && (ordering.reads_signal() || ordering.purpose == sass::Purpose::kPoll)) {
    return Wait::Kind::kFlag;
  }
  return std::nullopt;
}

void Polls::add(const trace::Site& site, const trace::RecordHead& head,
                std::span<const uint32_t> payload) {
  if (site.opcode_id >= code_->instructions.size()) return;
  const sass::Ordering& ordering = code_->ordering.instructions[site.opcode_id];
  if (ordering.role == Role::kExit && code_->instructions[site.opcode_id].guard.always()) {
    latest_.erase(head.warp);
  }
  const std::optional<Wait::Kind> kind = kind_of(site.opcode_id);
  if (site.mode != trace::Mode::kRegTrace) return;
  if (!kind) {
    if (const auto found = latest_.find(head.warp); found != latest_.end())
      ++found->second.steps_since;
    return;
  }
  const Registers registers(site, head.active_mask, payload, code_->arch);
  const bool is_mbarrier = kind == Wait::Kind::kMbarrier;
  Wait wait{.kind = *kind,
            .flag_is_shared = !is_mbarrier && ordering.access.space == sass::Space::kShared};
  if ((is_mbarrier || wait.flag_is_shared) && !ordering.access.operands.empty()) {
    wait.object = registers.shared_offset(ordering.access.operands.front().address);
  }
  if (const auto parity = registers.of(ordering.first); is_mbarrier && parity) {
    wait.value = *parity >> 31;
  }
  Latest& latest = latest_[head.warp];
  const Wait before = latest.state.wait.value_or(wait);
  // Without an address, only the instruction tells two waits apart.
  const bool is_same = before.object == wait.object && before.value == wait.value &&
                       (wait.object || latest.state.instruction == site.opcode_id);
  latest = {.state = {.lanes = head.active_mask, .instruction = site.opcode_id, .wait = wait},
            .ns = head.timestamp,
            .tries = is_same ? latest.tries + 1 : 1};
}

std::optional<WarpState> Polls::blocked_state(const LiveWarp& warp, uint32_t index_in_cta) const {
  if (warp.instruction < code_->instructions.size() &&
      code_->ordering.instructions[warp.instruction].role == Role::kClusterWait) {
    return WarpState{index_in_cta, warp.last.active_mask, WarpState::Status::kBlocked,
                     warp.instruction, Wait{Wait::Kind::kClusterBarrier}};
  }
  const auto poll =
      std::ranges::find_if(warp.loop, [this](uint32_t id) { return kind_of(id).has_value(); });
  if (poll == warp.loop.end() || !warp.spins) return std::nullopt;
  WarpState state{.lanes = warp.last.active_mask,
                  .instruction = *poll,
                  .wait = Wait{kind_of(*poll).value_or(Wait::Kind::kFlag)}};
  if (const auto found = latest_.find(warp.last.warp); found != latest_.end())
    state = found->second.state;
  state.warp = index_in_cta;
  state.status = WarpState::Status::kBlocked;
  return state;
}

std::optional<WarpState> Polls::retried_state(const LiveWarp& warp, uint32_t index_in_cta) const {
  const auto found = latest_.find(warp.last.warp);
  if (found == latest_.end()) return std::nullopt;
  const Latest& latest = found->second;
  // Records that were drained together have the same time.
  const bool is_after_news =
      latest.ns > warp.news_ns || (warp.spins && latest.steps_since < kLongestRound);
  if (!is_after_news || latest.tries < kFewestTries) return std::nullopt;
  WarpState state = latest.state;
  state.warp = index_in_cta;
  state.status = WarpState::Status::kBlocked;
  return state;
}

}  // namespace warplens::analysis::hang
