// A process in which only some stretches of time are traced. Each region has a Runtime of its own,
// and one more serves the launches between them: it selects nothing, but learns which cubin belongs
// to which kernel, since that shows only while the cubin is being loaded.
#pragma once

#include "runtime/runtime.h"

namespace warplens::runtime {

/// Any thread may call on_callback, and one at a time the rest.
class Regions {
 public:
  /// Takes the driver and the rewriter from `environment`.
  Regions(Environment environment, Runtime::EnableCallback enable);

  /// Asks for the callbacks, which may come from then on.
  void start() { between_.start(); }

  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept {
    if (is_open_.load(std::memory_order_acquire)) return on_callback_in_region(domain, id, data);
    between_.on_callback(domain, id, data);
  }

  /// The last region must have been ended.
  Status begin(Environment environment);

  /// Takes no more launches into the region. False if those that it has outlast `patience`.
  bool wait(std::chrono::milliseconds patience);

  /// Returns the region's traces. A launch that still runs stays unchecked.
  std::vector<std::filesystem::path> end();

  /// For the program's exit.
  void shut_down() noexcept;

 private:
  void on_callback_in_region(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void* data) noexcept;
  void close();

  const Runtime::EnableCallback enable_;
  const std::shared_ptr<Holdings> holdings_;
  Runtime between_;
  std::atomic<bool> is_open_ = false;

  /// Regions with the same settings share a rewriter, and thereby their clones.
  std::map<std::map<std::string, std::string>, std::shared_ptr<const Rewriter>> rewriters_;
  std::shared_ptr<Runtime> region_;
  std::weak_ptr<Runtime> calls_;  ///< Expires once no driver call is inside the region.

  std::mutex mutex_;
  std::shared_ptr<Runtime> open_;  ///< Counts its own copies, apart from region_'s.
};

}  // namespace warplens::runtime
