#include "runtime/holdings.h"

#include <fmt/format.h>

#include "support/demangle.h"

namespace warplens::runtime {
namespace {

constexpr auto kQuietWaitBeforeLoad = std::chrono::seconds(10);

}  // namespace

void Holdings::serve(Log& log, Watchdog* watchdog) {
  const std::lock_guard lock(served_mutex_);
  log_ = &log;
  watchdog_ = watchdog;
}

void Holdings::wake_watchdog() {
  const std::lock_guard lock(served_mutex_);
  if (watchdog_) watchdog_->wake();
}

CloneStore& Holdings::clones_made_by(const std::shared_ptr<const Rewriter>& rewriter,
                                     trace::ModeSet modes) {
  const std::lock_guard lock(clones_mutex_);
  return clones_
      .try_emplace(rewriter, driver_, *rewriter, modules_, modes,
                   std::bind_front(&Holdings::wait_before_loading, this))
      .first->second;
}

Result<std::shared_ptr<Channel>> Holdings::channel(CUcontext context,
                                                   const trace::Settings& settings, bool is_watched,
                                                   const std::function<void()>& on_new) {
  const ChannelKey key{context,
                       settings.modes.empty(),
                       settings.channel_bytes,
                       settings.channel_records,
                       settings.threads,
                       settings.delays.enabled,
                       settings.delays.policy.is_random()};
  const auto existing = [&]() -> std::shared_ptr<Channel> {
    const std::lock_guard lock(channels_mutex_);
    const auto found = channels_.find(key);
    return found == channels_.end() ? nullptr : found->second;
  };
  if (auto channel = existing()) return channel;
  const std::lock_guard creating(creation_mutex_);
  if (auto channel = existing()) return channel;
  if (exiting_) return Error{"the program is exiting"};
  WL_ASSIGN(auto channel, Channel::create(driver_, context, settings));
  if (is_watched) channel->watch([this] { wake_watchdog(); });
  if (on_new) on_new();
  const std::lock_guard lock(channels_mutex_);
  return channels_[key] = std::move(channel);
}

Holdings::Channels Holdings::busy_channels() {
  Channels busy;
  const std::lock_guard lock(channels_mutex_);
  for (const auto& [key, channel] : channels_) {
    if (!channel->is_idle()) busy.push_back(channel);
  }
  return busy;
}

Holdings::Channels Holdings::refuse_new_channels() {
  const std::lock_guard creating(creation_mutex_);
  exiting_ = true;
  Channels all;
  const std::lock_guard lock(channels_mutex_);
  for (const auto& [key, channel] : channels_) all.push_back(channel);
  return all;
}

/// The driver would wait too, but holding a lock that other threads need to unblock those kernels.
void Holdings::wait_before_loading(CUcontext context, const std::string& kernel) {
  for (const auto& channel : busy_channels()) {
    if (channel->context() != context || channel->wait_for_launches(kQuietWaitBeforeLoad)) continue;
    const std::lock_guard lock(served_mutex_);
    log_->warn_once("load waits",
                    fmt::format("{} cannot be loaded until the running kernels end; if they are "
                                "waiting for it, launch it once before them",
                                demangle(kernel)));
  }
}

void Holdings::forget_module(CUcontext context, uint32_t id) {
  const std::lock_guard lock(clones_mutex_);
  for (auto& [rewriter, store] : clones_) store.forget_image(context, id);
  modules_.remove(context, id);
}

void Holdings::forget_context(CUcontext context) {
  Channels ending;
  {
    const std::lock_guard lock(channels_mutex_);
    for (const auto& [key, channel] : channels_) {
      if (channel->context() == context) ending.push_back(channel);
    }
    std::erase_if(channels_, [&](const auto& item) { return item.second->context() == context; });
  }
  for (const auto& channel : ending) {
    channel->close("the context was destroyed before the kernel ended");
  }
  const std::lock_guard lock(clones_mutex_);
  for (auto& [rewriter, store] : clones_) store.forget_context(context);
  modules_.remove_context(context);
}

}  // namespace warplens::runtime
