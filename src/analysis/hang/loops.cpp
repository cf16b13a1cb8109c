#include "analysis/hang/loops.h"

#include <algorithm>
#include <functional>

namespace warplens::analysis::hang {
namespace {

/// CUTracer's window of 32, and its 3 further records.
constexpr uint64_t kShortestLoopEvidence = 35;
/// Leaves a reader of the folded trace enough to find the longest loop, with several modes on.
constexpr uint64_t kRepeatsBeforeSpin = 256;
constexpr size_t kExitedWarpsKept = 256;

uint64_t state_of(const trace::RecordHead& head, std::span<const uint32_t> payload) {
  const std::string_view bytes(reinterpret_cast<const char*>(payload.data()), payload.size_bytes());
  const uint64_t place = (uint64_t{head.site} + 1) << 32 | head.active_mask;
  return std::hash<std::string_view>()(bytes) ^ place * 0x9e3779b97f4a7c15;
}

bool is_barrier(std::string_view sass) {
  constexpr std::array kNames{"BAR.SYNC", "BAR.RED", "WARPSYNC", "UCGABAR_WAIT"};
  return std::ranges::any_of(kNames,
                             [&](const char* name) { return sass.find(name) != sass.npos; });
}

}  // namespace

std::string_view activity_name(Activity activity) {
  if (activity == Activity::kLooping) return "LOOPING";
  return activity == Activity::kBarrier ? "BARRIER" : "PROGRESSING";
}

LoopTracker::LoopTracker(std::shared_ptr<const trace::KernelInfo> kernel)
    : kernel_(std::move(kernel)), forget_at_(kExitedWarpsKept) {}

void LoopTracker::Warp::step(uint32_t instruction) {
  if (period != 0 && ago(period) == instruction) {
    ++in_period;
  } else {
    period = 0;
    for (uint32_t steps = 1; period == 0 && steps <= std::min<uint64_t>(executed, kWindow);
         ++steps) {
      if (ago(steps) == instruction) period = steps;
    }
    in_period = period != 0 ? 1 : 0;
  }
  instructions[executed++ % kWindow] = instruction;
}

bool LoopTracker::add(const trace::Site& site, const trace::RecordHead& head,
                      std::span<const uint32_t> payload) {
  if (warps_.size() >= forget_at_) forget_exited();
  const auto [entry, is_new] = warps_.try_emplace(head.warp);
  if (is_new) finished_.erase(head.warp);
  Warp& warp = entry->second;
  if (!followed_ &&
      (site.mode == trace::Mode::kRegTrace || site.mode == trace::Mode::kOpcodeOnly)) {
    followed_ = site.mode;
  }
  if (site.mode == followed_) {
    warp.last = head;
    warp.step(site.opcode_id);
  }
  // A set and not a cycle, because the halves of a divergent warp take turns in no fixed order.
  const uint64_t state = state_of(head, payload);
  if (std::ranges::find(warp.states, state) != warp.states.end()) {
    return ++warp.without_news > kRepeatsBeforeSpin;
  }
  warp.states[warp.next_state++ % kWindow] = state;
  warp.without_news = 0;
  warp.news_ns = head.timestamp;
  return false;
}

std::string_view LoopTracker::text_of(const Warp& warp) const {
  if (warp.executed == 0 || warp.ago(1) >= kernel_->instructions.size()) return {};
  return kernel_->instructions[warp.ago(1)].sass;
}

/// A spin loop can hold an exit that is never taken.
bool LoopTracker::has_exited(const Warp& warp) const {
  const std::string_view sass = text_of(warp);
  const bool is_in_a_spin = sass.starts_with('@') && warp.without_news >= kShortestLoopEvidence;
  return sass.find("EXIT") != sass.npos && !is_in_a_spin;
}

/// Not at each exit, which may be that of only some lanes.
void LoopTracker::forget_exited() {
  std::erase_if(warps_, [this](const auto& entry) {
    if (!has_exited(entry.second)) return false;
    // The set takes the id even past its limit, which is far above what a warp's window costs.
    [[maybe_unused]] const Status within_limit = finished_.insert(entry.first);
    return true;
  });
  forget_at_ = 2 * warps_.size() + kExitedWarpsKept;
}

std::vector<LiveWarp> LoopTracker::live() const {
  std::vector<LiveWarp> all;
  for (const auto& [id, warp] : warps_) {
    if (warp.executed == 0 || has_exited(warp)) continue;
    LiveWarp& live = all.emplace_back(LiveWarp{.last = warp.last, .instruction = warp.ago(1)});
    live.news_ns = warp.news_ns;
    live.spins = warp.without_news >= kShortestLoopEvidence;
    if (warp.in_period >= warp.period && warp.in_period + warp.period >= kShortestLoopEvidence) {
      for (uint32_t steps = warp.period; steps > 0; --steps) live.loop.push_back(warp.ago(steps));
      std::rotate(live.loop.begin(), std::ranges::min_element(live.loop), live.loop.end());
      live.repeats = warp.in_period / warp.period;
    }
    if (is_barrier(text_of(warp))) {
      live.activity = Activity::kBarrier;
    } else if (!live.loop.empty() || live.spins) {
      live.activity = Activity::kLooping;
    }
  }
  std::ranges::sort(all, {}, [](const LiveWarp& warp) { return warp.last.warp; });
  return all;
}

std::vector<uint64_t> LoopTracker::finished() const {
  std::vector<uint64_t> ids;
  finished_.for_each([&](uint64_t id) { ids.push_back(id); });
  for (const auto& [id, warp] : warps_) {
    if (has_exited(warp)) ids.push_back(id);
  }
  return ids;
}

}  // namespace warplens::analysis::hang
