#include "runtime/launch_watch.h"

#include <algorithm>

#include "runtime/log.h"
#include "trace/per_kernel.h"

namespace warplens::runtime {
namespace {

using analysis::hang::LiveWarp;
using trace::Mode;

/// The mode race brings tma_trace records with it.
template <bool kKeepsRace, bool kKeepsTma>
struct ViewOf : LaunchWatch::FileView {
  explicit ViewOf(const trace::KernelInfo& probed) {
    const auto is_kept = [](Mode mode) {
      return kKeepsRace || (mode != Mode::kRace && (kKeepsTma || mode != Mode::kTmaTrace));
    };
    auto written = std::make_shared<trace::KernelInfo>(probed);
    written->modes = {};
    written->sites.clear();
    for (const Mode mode : trace::kAllModes) {
      if (probed.modes.has(mode) && is_kept(mode)) written->modes.add(mode);
    }
    for (const trace::Site& site : probed.sites) {
      sites.emplace_back();
      if (!is_kept(site.mode)) continue;
      sites.back() = static_cast<uint32_t>(written->sites.size());
      written->sites.push_back(site);
    }
    kernel = std::move(written);
  }
};

std::shared_ptr<const LaunchWatch::FileView> view_of(
    const std::shared_ptr<const trace::KernelInfo>& kernel, trace::ModeSet written) {
  if (written.has(Mode::kRace)) return trace::per_kernel<ViewOf<true, true>>(kernel);
  if (written.has(Mode::kTmaTrace)) return trace::per_kernel<ViewOf<false, true>>(kernel);
  return trace::per_kernel<ViewOf<false, false>>(kernel);
}

}  // namespace

size_t WarpCensus::count(analysis::hang::Activity activity) const {
  return std::ranges::count(live, activity, &LiveWarp::activity);
}

LaunchWatch::LaunchWatch(const WatchOptions& options,
                         std::shared_ptr<const trace::KernelInfo> kernel,
                         const trace::LaunchInfo& launch)
    : options_(options),
      kernel_(std::move(kernel)),
      launch_(launch),
      view_(view_of(kernel_, options.written_modes)) {}

void LaunchWatch::follow_waits(const trace::RecordBatch& batch) {
  const std::shared_lock lock(finish_mutex_);
  std::call_once(created_, [this] {
    is_following_ = contain_exceptions(
        [this] { detector_ = options_.make_detector(kernel_, launch_, {.only_waits = true}); });
  });
  if (is_following_ && !contain_exceptions([&] { detector_->add(kernel_->sites, batch); })) {
    is_following_ = false;
  }
}

void LaunchWatch::add(trace::RecordBatch& batch) {
  if (options_.follows_waits) follow_waits(batch);
  trace::RecordBatch kept;
  std::unique_lock<std::mutex> held;
  std::span<const uint32_t> words = batch.words();
  uint64_t folded = 0;
  for (trace::RecordHead head : batch.heads()) {
    const trace::Site& site = kernel_->sites[head.site];
    const std::span payload = words.first(site.payload_words());
    words = words.subspan(payload.size());
    const std::optional<uint32_t> written_site = view_->sites[head.site];
    if (!written_site) continue;
    if (site.mode != Mode::kRace && site.mode != Mode::kTmaTrace) {
      const uint32_t cta =
          head.cta[0] + launch_.grid[0] * (head.cta[1] + launch_.grid[1] * head.cta[2]);
      Shard& shard = shards_[cta % shards_.size()];
      if (held.mutex() != &shard.mutex) {
        held = {};
        held = std::unique_lock(shard.mutex);
      }
      if (!shard.loops) shard.loops.emplace(kernel_);
      if (shard.loops->add(site, head, payload)) {
        ++folded;
        continue;
      }
    }
    head.site = *written_site;
    std::ranges::copy(payload, kept.add(head, payload.size()).begin());
  }
  folded_ += folded;
  batch = std::move(kept);
}

void LaunchWatch::finish() {
  const std::lock_guard lock(finish_mutex_);
  is_following_ = false;
  detector_.reset();
}

std::optional<Look> LaunchWatch::look(uint64_t now_ns, uint64_t patience_ns) {
  const std::shared_lock lock(finish_mutex_);
  if (!is_following_) return std::nullopt;
  return detector_->look(now_ns, patience_ns);
}

WarpCensus LaunchWatch::census() {
  WarpCensus census;
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    if (!shard.loops) continue;
    std::ranges::move(shard.loops->live(), std::back_inserter(census.live));
    std::ranges::copy(shard.loops->finished(), std::back_inserter(census.finished));
  }
  std::ranges::sort(census.live, {}, [](const LiveWarp& warp) { return warp.last.warp; });
  std::ranges::sort(census.finished);
  return census;
}

}  // namespace warplens::runtime
