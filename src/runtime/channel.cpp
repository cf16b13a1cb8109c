#include "runtime/channel.h"

#include <algorithm>
#include <cstring>

#include "runtime/threads.h"

namespace warplens::runtime {
namespace {

using rewrite::ControlBlock;
using rewrite::RingState;

constexpr size_t kMostInFlight = 1024;
constexpr uint32_t kMostAutomaticThreads = 32;

/// After a fault no mark comes, so a thread that waits for one asks the driver this often.
constexpr auto kFaultCheckInterval = std::chrono::milliseconds(100);

RingLayout layout_for(const trace::Settings& settings) {
  if (settings.modes.empty()) return RingLayout::within(1);  // Delays send nothing.
  return settings.channel_bytes != 0 ? RingLayout::within(settings.channel_bytes)
                                     : RingLayout::holding(settings.channel_records);
}

}  // namespace

Channel::Channel(const Driver& driver, CUcontext context, const RingLayout& layout)
    : driver_(driver),
      context_(context),
      layout_(layout),
      pinned_(driver, context, allocate_pinned),
      on_device_(driver, context, allocate_on_device) {}

Result<std::shared_ptr<Channel>> Channel::create(const Driver& driver, CUcontext context,
                                                 const trace::Settings& settings) {
  auto channel = std::make_shared<Channel>(driver, context, layout_for(settings));
  const uint32_t automatic = std::min(usable_processors(), kMostAutomaticThreads);
  const uint32_t threads = settings.threads != 0 ? settings.threads : automatic;
  WL_TRY(channel->allocate(settings.modes.empty() ? 1 : threads));
  if (settings.delays.enabled) {
    const size_t bytes =
        settings.delays.policy.is_random() ? rewrite::kVisitBytes : rewrite::kBallastBytes;
    WL_ASSIGN(channel->delay_memory_, channel->on_device_.lease(bytes));
  }
  return channel;
}

Status Channel::allocate(uint32_t threads) {
  const CurrentContext current(driver_, context_);
  const std::vector<RingState> states(layout_.rings, RingState{layout_.ring_bytes, 0});
  const size_t state_bytes = states.size() * sizeof(RingState);
  WL_ASSIGN(states_, on_device_.lease(state_bytes));
  WL_ASSIGN(rings_, allocate_pinned(driver_, layout_.total_bytes()));
  std::memset(rings_.host, 0, layout_.total_bytes());
  WL_TRY(WL_CUDA(driver_, cuStreamCreate, &own_stream_, CU_STREAM_NON_BLOCKING));
  WL_TRY(WL_CUDA(driver_, cuMemcpyHtoDAsync, states_->device, states.data(), state_bytes,
                 own_stream_));
  WL_TRY(WL_CUDA(driver_, cuStreamSynchronize, own_stream_));
  drain_ = std::make_unique<Drain>(rings_.host, layout_, threads);
  return {};
}

Result<Controls> Channel::lease_controls(uint32_t slots) {
  Controls controls{.slots = slots};
  WL_ASSIGN(controls.memory, on_device_.lease(controls.bytes()));
  return controls;
}

ControlBlock Channel::idle_block() const {
  return {.states = rewrite::DeviceAddress{states_->device},
          .rings = rewrite::DeviceAddress{rings_.device},
          .ring_mask = layout_.rings - 1,
          .ring_stride = layout_.stride(),
          .ring_bytes = layout_.ring_bytes,
          .delay_memory = rewrite::DeviceAddress{delay_memory_ ? delay_memory_->device : 0}};
}

Result<Channel::Begun> Channel::begin(CUstream stream, const Controls& controls,
                                      std::vector<Submission::Member> members) {
  while (!drain_->wait_until_fewer_than(kMostInFlight, kFaultCheckInterval)) close_if_faulted();
  WL_TRY(drain_->check_open());

  // The blocks come back into the memory that they were sent from.
  const size_t mark_offset = controls.bytes() + layout_.rings * sizeof(RingState);
  WL_ASSIGN(const MemoryPool::Lease memory, pinned_.lease(mark_offset + 2 * sizeof(uint32_t)));
  auto submission = std::make_shared<Submission>();
  submission->members = std::move(members);
  submission->controls_after = reinterpret_cast<ControlBlock*>(memory->host);
  submission->rings_after = reinterpret_cast<RingState*>(memory->host + controls.bytes());
  submission->mark = reinterpret_cast<uint32_t*>(memory->host + mark_offset);
  submission->resources = {memory, controls.memory};
  *submission->mark = 0;
  submission->stream = stream;
  if (on_launch_) {
    submission->start_mark = submission->mark + 1;
    *submission->start_mark = 0;
  }
  WL_TRY(drain_->admit(submission));

  ControlBlock* blocks = submission->controls_after;
  std::fill_n(blocks, controls.slots, idle_block());
  for (const Submission::Member& member : submission->members) {
    if (!member.trace) continue;
    const rewrite::LaunchShape& shape = member.trace->shape();
    ControlBlock& block = blocks[member.slot];
    block.tag = member.tag;
    block.grid_x = shape.grid[0];
    block.grid_y = shape.grid[1];
    block.block_x = shape.block[0];
    block.block_y = shape.block[1];
    for (size_t axis = 0; axis < shape.grid.size(); ++axis)
      block.axes[axis] =
          rewrite::ClusterAxis::of(shape.grid[axis], std::max(shape.cluster[axis], 1U));
    block.clusters_left_out =
        static_cast<uint32_t>(member.trace->sites().kernel->selection.clusters_left_out(
            uint64_t{block.axes[0].clusters} * block.axes[1].clusters * block.axes[2].clusters));
    if (const uint32_t size = shape.cluster[0] * shape.cluster[1] * shape.cluster[2]; size > 1) {
      block.cluster_size = size;
      block.cluster_reciprocal = UINT32_MAX / size + 1;
    }
  }
  Status sent =
      WL_CUDA(driver_, cuMemcpyHtoDAsync, controls.address(0), blocks, controls.bytes(), stream);
  if (sent.ok() && on_launch_) {
    sent =
        WL_CUDA(driver_, cuStreamWriteValue32, stream,
                memory->device + mark_offset + sizeof(uint32_t), 1, CU_STREAM_WRITE_VALUE_DEFAULT);
    on_launch_();
  }
  if (!sent.ok()) {
    drain_->withdraw(submission);
    return sent.error();
  }
  return Begun{submission, controls, memory->device + mark_offset, stream};
}

Status Channel::enqueue_mark(const Begun& begun) {
  const Submission& submission = *begun.submission;
  WL_TRY(WL_CUDA(driver_, cuMemcpyDtoHAsync, submission.controls_after, begun.controls.address(0),
                 begun.controls.bytes(), begun.stream));
  WL_TRY(WL_CUDA(driver_, cuMemcpyDtoHAsync, submission.rings_after, states_->device,
                 layout_.rings * sizeof(RingState), begun.stream));
  return WL_CUDA(driver_, cuStreamWriteValue32, begun.stream, begun.mark, 1,
                 CU_STREAM_WRITE_VALUE_DEFAULT);
}

void Channel::end(const Begun& begun, bool launched) {
  begun.submission->refused = !launched;
  const Status marked = enqueue_mark(begun);
  if (marked.ok()) return;
  close_if_faulted();
  // With no fault, the launch stays in flight and is still drained until the channel closes.
  for (const Submission::Member& member : begun.submission->members) {
    if (!member.trace) continue;
    member.trace->note_loss("its end could not be observed: " + marked.error().what);
  }
}

Status Channel::discard_records(CUstream stream, const Controls& controls) {
  drain_->never_sleep();
  const std::vector<ControlBlock> blocks(controls.slots, idle_block());
  return WL_CUDA(driver_, cuMemcpyHtoDAsync, controls.address(0), blocks.data(), controls.bytes(),
                 stream);
}

void Channel::close_if_faulted() {
  const RelaxedCapture relaxed(driver_);
  const CurrentContext current(driver_, context_);
  const CUresult status = driver_.cuStreamQuery(own_stream_);
  if (is_device_fault(status)) close_after_fault(status);
}

void Channel::close_after_fault(CUresult fault) {
  close("the device faulted with " + driver_.error_name(fault));
}

void Channel::wait_until_written() {
  const Drain::Submissions completed = drain_->awaiting_write();
  while (!drain_->wait_until_finished(completed, kFaultCheckInterval)) close_if_faulted();
}

bool Channel::wait_for_launches(std::chrono::milliseconds patience) {
  const Drain::Submissions launches = drain_->in_flight();
  const auto deadline = Drain::Clock::now() + patience;
  while (!drain_->wait_until_finished(launches, kFaultCheckInterval)) {
    close_if_faulted();
    if (Drain::Clock::now() >= deadline) return false;
  }
  return true;
}

void Channel::wait_while_active(const ExitPatience& patience) {
  const Drain::Submissions launches = drain_->in_flight();
  const auto start = Drain::Clock::now();
  auto last_active = start;
  uint64_t activity = drain_->activity();
  while (!drain_->wait_until_finished(launches, kFaultCheckInterval)) {
    close_if_faulted();
    const auto now = Drain::Clock::now();
    if (const uint64_t latest = drain_->activity(); latest != activity) {
      activity = latest;
      last_active = now;
    }
    if (now - last_active >= patience.while_silent || now - start >= patience.in_total) break;
  }
}

void Channel::close_at_exit(const ExitPatience& patience) {
  wait_while_active(patience);
  close("the program exited before the kernel ended");
  drain_->stop_listening();  // A destructor may yet launch a patched graph.
}

}  // namespace warplens::runtime
