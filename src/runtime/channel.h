// One context's rings, and the work that goes into a stream around each traced launch:
//
//   write the control blocks | the launch | read back ring heads and blocks | set the mark
//
// Nothing here waits for a kernel, so launches stay as asynchronous as the program made them.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "runtime/drain.h"
#include "runtime/driver.h"
#include "runtime/memory_pool.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Control blocks in device memory: one for a launch, one for each kernel node of a graph.
struct Controls {
  MemoryPool::Lease memory;
  uint32_t slots = 0;

  CUdeviceptr address(uint32_t slot) const {
    return memory->device + slot * sizeof(rewrite::ControlBlock);
  }
  size_t bytes() const { return slots * sizeof(rewrite::ControlBlock); }
};

/// How long the program's exit waits for launches that it left running.
struct ExitPatience {
  std::chrono::milliseconds while_silent = std::chrono::seconds(3);
  /// A kernel that spins for ever also makes records for ever.
  std::chrono::milliseconds in_total = std::chrono::seconds(30);
};

class Channel {
 public:
  /// A submission between begin() and end().
  struct Begun {
    std::shared_ptr<Submission> submission;
    Controls controls;
    CUdeviceptr mark = 0;
    CUstream stream = nullptr;
  };

  static Result<std::shared_ptr<Channel>> create(const Driver& driver, CUcontext context,
                                                 const trace::Settings& settings);
  Channel(const Driver& driver, CUcontext context, const RingLayout& layout);

  CUcontext context() const { return context_; }

  /// Has launches mark their start, and calls `on_launch` for each. Call it before the first.
  void watch(std::function<void()> on_launch) { on_launch_ = std::move(on_launch); }
  std::vector<Drain::Running> running() const { return drain_->running(); }
  bool catch_up(std::chrono::milliseconds patience) { return drain_->catch_up(patience); }

  Result<Controls> lease_controls(uint32_t slots);

  /// Call before the launch. Waits only when very many launches are in flight.
  Result<Begun> begin(CUstream stream, const Controls& controls,
                      std::vector<Submission::Member> members);

  /// Call after the launch, whether or not the driver accepted it.
  void end(const Begun& begun, bool launched);

  /// Lets rewritten kernels run on these blocks without being traced.
  Status discard_records(CUstream stream, const Controls& controls);

  bool is_open() const { return drain_->check_open().ok(); }
  bool is_idle() const { return drain_->count_in_flight() == 0; }

  /// Returns once the launches that the GPU has completed are in their files.
  void wait_until_written();

  /// Waits for the launches now in flight. False if they outlast `patience`.
  bool wait_for_launches(std::chrono::milliseconds patience);

  /// Waits for the launches now in flight, but not for one that hangs.
  void wait_while_active(const ExitPatience& patience);

  void close_at_exit(const ExitPatience& patience);
  void close_after_fault(CUresult fault);
  void close_if_faulted();
  void close(const std::string& reason) { drain_->close(reason); }

 private:
  Status allocate(uint32_t threads);
  rewrite::ControlBlock idle_block() const;
  Status enqueue_mark(const Begun& begun);

  const Driver& driver_;
  const CUcontext context_;
  const RingLayout layout_;
  MemoryPool pinned_;
  MemoryPool on_device_;
  CUstream own_stream_ = nullptr;
  GpuMemory rings_;
  MemoryPool::Lease states_;
  MemoryPool::Lease delay_memory_;
  std::function<void()> on_launch_;
  std::unique_ptr<Drain> drain_;
};

}  // namespace warplens::runtime
