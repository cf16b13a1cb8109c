#include "analysis/timeline.h"

#include "sass/timeline.h"
#include "trace/gpu_time.h"

namespace warplens::analysis {
namespace {

/// The hardware counts no more, and a kernel that never waits must not make the list grow.
constexpr size_t kMostProductsInFlight = 64;

}  // namespace

/// Records that follow each other are less than two seconds apart.
int64_t Timeline::unwrapped(uint64_t timestamp) {
  const auto stamp = static_cast<uint32_t>(timestamp);
  last_ns_ += static_cast<int32_t>(stamp - last_stamp_.value_or(stamp));
  last_stamp_ = stamp;
  latest_ns_ = std::max(latest_ns_, last_ns_);
  return last_ns_;
}

bool Timeline::add(const trace::Site& site, const trace::RecordHead& head) {
  const auto moment = trace::gpu_time_moment(site);
  if (!moment || site.opcode_id >= code_.instructions.size()) return false;
  const int64_t stamp = unwrapped(head.timestamp);
  Warp& warp = warps_.try_emplace(head.warp, Warp{head.cta, stamp, stamp}).first->second;
  const Mark mark{site.opcode_id, warp.last_ns = std::max(warp.last_ns, stamp)};
  const sass::Role role = code_.ordering.instructions[site.opcode_id].role;
  const sass::TimelinePart part = sass::timeline_part(code_.instructions[site.opcode_id], role);
  warp.has_exit = part == sass::TimelinePart::kExit;

  if (part == sass::TimelinePart::kWait && moment == trace::Ipoint::kAfter) {
    end_wait(head.warp, warp, mark);
  } else if (part == sass::TimelinePart::kWait) {
    // The compiler tries an mbarrier once before it loops, so the next try is the same wait.
    const bool is_retry = warp.waiting && role == sass::Role::kMbarrierWait &&
                          code_.ordering.instructions[warp.waiting->opcode_id].role == role;
    warp.waiting = {site.opcode_id, is_retry ? warp.waiting->ns : mark.ns};
  } else if (part == sass::TimelinePart::kCopy || part == sass::TimelinePart::kProduct) {
    warp.waiting.reset();  // A try that failed, after which the warp did something else.
    sink_({Span::Kind::kIssue, warp.cta, head.warp, mark.opcode_id, mark.ns, mark.ns});
    if (role == sass::Role::kWarpgroupMma && warp.products.size() < kMostProductsInFlight)
      warp.products.push_back(mark);
  }
  return true;
}

void Timeline::end_wait(uint64_t id, Warp& warp, Mark end) {
  if (const auto start = std::exchange(warp.waiting, std::nullopt)) {
    sink_({Span::Kind::kWait, warp.cta, id, end.opcode_id, start->ns, end.ns});
  }
  const sass::Ordering& ordering = code_.ordering.instructions[end.opcode_id];
  const auto* pending = std::get_if<sass::Immediate>(&ordering.first);
  const size_t left = pending != nullptr ? static_cast<size_t>(pending->value) : 0;
  if (ordering.role != sass::Role::kWaitMma || warp.products.size() <= left) return;
  const auto done = warp.products.end() - static_cast<ptrdiff_t>(left);
  sink_({Span::Kind::kProduct, warp.cta, id, warp.products[0].opcode_id, warp.products[0].ns,
         end.ns});
  warp.products.erase(warp.products.begin(), done);
  for (Mark& later : warp.products) later.ns = end.ns;  // They execute in order.
}

void Timeline::finish() {
  for (const auto& [id, warp] : warps_) {
    const bool is_stuck = warp.waiting && !warp.has_exit;
    if (is_stuck) {
      sink_({Span::Kind::kWait, warp.cta, id, warp.waiting->opcode_id, warp.waiting->ns, latest_ns_,
             true});
    }
    sink_({Span::Kind::kLife, warp.cta, id, 0, warp.first_ns, is_stuck ? latest_ns_ : warp.last_ns,
           !warp.has_exit});
  }
  warps_.clear();
}

}  // namespace warplens::analysis
