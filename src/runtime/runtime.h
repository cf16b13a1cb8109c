// The runtime as CUPTI sees it: one callback, from any thread.
#pragma once

#include <cupti_callbacks.h>

#include <functional>
#include <memory>
#include <vector>

#include "runtime/routes.h"
#include "runtime/short_path.h"

namespace warplens::runtime {

class Runtime {
 public:
  using EnableCallback = std::function<void(CUpti_CallbackDomain, CUpti_CallbackId, bool on)>;

  /// What a call's correlationData points to between its two callbacks, unless that is 0.
  using OnReturn = std::function<void(CUresult)>;

  /// Opens the output folder and the main log.
  static Result<std::unique_ptr<Runtime>> create(Environment environment, EnableCallback enable);

  Runtime(Environment environment, std::unique_ptr<OutputFolder> folder, std::unique_ptr<Log> log,
          EnableCallback enable);

  /// Asks for the callbacks, which may come from then on.
  void start();

  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
        !try_short_path(tracer_, id, *static_cast<const CUpti_CallbackData*>(data))) {
      dispatch(domain, id, data);
    }
  }

  /// For the program's exit.
  void shut_down() noexcept;

  Log& log() { return tracer_.log(); }
  Tracer& tracer() { return tracer_; }
  Graphs& graphs() { return graphs_; }

  /// For a region's end. False if the launches in flight outlast `patience`.
  bool wait_for_launches(std::chrono::milliseconds patience);

 private:
  void enable_synchronizing_calls();
  void pace_function_lookups(CUpti_CallbackId id);

  template <typename Body>
  void contain(Body body) noexcept;
  void dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;
  void on_other_domain(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  void on_entry(const Route& route, const CUpti_CallbackData& data);
  void on_return(const Route& route, const CUpti_CallbackData& data);

  const EnableCallback enable_;
  Tracer tracer_;
  Graphs graphs_;
  const std::vector<Route> routes_;
  std::atomic<uint32_t> lookups_since_load_ = 0;
};

}  // namespace warplens::runtime
