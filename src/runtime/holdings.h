// What the runtime holds of the process's CUDA state: cubins, clones and channels. These cannot be
// had again, or are too dear to make again, so the regions of a process share them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "runtime/channel.h"
#include "runtime/clone_store.h"
#include "runtime/watchdog.h"

namespace warplens::runtime {

class Holdings {
 public:
  using Channels = Watchdog::Channels;

  /// The rewriter only reads cubins here.
  Holdings(const Driver& driver, std::shared_ptr<const Rewriter> rewriter)
      : driver_(driver), rewriter_(std::move(rewriter)), modules_(driver_, *rewriter_) {}

  const Driver& driver() const { return driver_; }
  ModuleRegistry& modules() { return modules_; }

  /// Says who hears of launches and of long waits, until the next call. `watchdog` may be null.
  void serve(Log& log, Watchdog* watchdog);

  CloneStore& clones_made_by(const std::shared_ptr<const Rewriter>& rewriter, trace::ModeSet modes);

  /// One that suits the settings. If it has to be made, `on_new` runs before anyone can use it.
  Result<std::shared_ptr<Channel>> channel(CUcontext context, const trace::Settings& settings,
                                           bool is_watched, const std::function<void()>& on_new);
  Channels busy_channels();

  /// For the program's exit. Returns all that there are.
  Channels refuse_new_channels();

  /// These two are called under the driver's lock, and so never call the driver.
  void forget_module(CUcontext context, uint32_t id);
  void forget_context(CUcontext context);

 private:
  /// The context, and all that Channel::create reads of the settings.
  using ChannelKey = std::tuple<CUcontext, bool, uint64_t, uint32_t, uint32_t, bool, bool>;

  void wait_before_loading(CUcontext context, const std::string& kernel);
  void wake_watchdog();

  const Driver driver_;
  const std::shared_ptr<const Rewriter> rewriter_;
  ModuleRegistry modules_;

  std::mutex clones_mutex_;
  std::map<std::shared_ptr<const Rewriter>, CloneStore> clones_;

  std::mutex served_mutex_;
  Log* log_ = nullptr;
  Watchdog* watchdog_ = nullptr;

  std::mutex creation_mutex_;  ///< Held across driver calls, unlike the others.
  bool exiting_ = false;
  std::mutex channels_mutex_;
  std::map<ChannelKey, std::shared_ptr<Channel>> channels_;
};

}  // namespace warplens::runtime
