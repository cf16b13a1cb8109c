#include "runtime/testing/fake_gpu.h"

#include <vector>

#include "runtime/testing/fake_cubin.h"

namespace warplens::runtime::fake {
namespace {

uint32_t warps_per_cta(const rewrite::ControlBlock& control) {
  return (control.block_x * control.block_y + 31) / 32;
}

}  // namespace

void Warp::write(bool publish) {
  const uint32_t index = index_++;
  const uint32_t bytes = has_payload(index) ? kRegisterRecordBytes : sizeof(rewrite::RecordHeader);
  const uint32_t ring_index = cta_ & control_.ring_mask;
  auto& state = reinterpret_cast<rewrite::RingState*>(control_.states)[ring_index];
  uint8_t* ring = reinterpret_cast<uint8_t*>(control_.rings) + ring_index * control_.ring_stride;

  const uint32_t position = std::atomic_ref(state.head).fetch_add(bytes);
  uint32_t limit = std::atomic_ref(state.limit).load();
  const auto fits = [&] { return static_cast<int32_t>(position + bytes - limit) <= 0; };
  if (!fits()) {
    spin_until([&] {
      limit = std::atomic_ref(*reinterpret_cast<uint32_t*>(ring)).load() + control_.ring_bytes;
      return fits() || stop_;
    });
    if (!fits()) return;
    std::atomic_ref(state.limit).store(limit);
  }

  auto* words =
      reinterpret_cast<uint32_t*>(ring + rewrite::kRingDataOffset + position % control_.ring_bytes);
  const uint64_t warp = uint64_t{cta_} * warps_per_cta(control_) + warp_in_cta_;
  for (uint32_t lane = 0; has_payload(index) && lane < trace::kLanes; ++lane) {
    words[4 + lane] = expected_value(warp, index, lane);
  }
  if (!publish) return;
  words[1] = 0xffffffff;
  words[2] = cta_;
  words[3] = control_.tag | warp_in_cta_;
  const uint32_t site = has_payload(index) ? kRegisterSite : kBareSite;
  std::atomic_ref(words[0]).store(rewrite::pack_site_and_size(site, bytes));
}

void run_grid(const rewrite::ControlBlock& control, uint32_t ctas, uint32_t records_per_warp,
              const std::atomic<bool>& stop) {
  constexpr uint32_t kMostThreads = 3;
  const uint32_t warps = ctas * warps_per_cta(control);
  const auto run_from = [&](uint32_t first) {
    for (uint32_t id = first; id < warps; id += kMostThreads) {
      Warp warp(control, id / warps_per_cta(control), id % warps_per_cta(control), stop);
      for (uint32_t i = 0; i < records_per_warp && !stop; ++i) warp.record();
    }
  };
  std::vector<std::jthread> threads;
  for (uint32_t i = 1; i < std::min(warps, kMostThreads); ++i) threads.emplace_back(run_from, i);
  run_from(0);
}

Queue::Queue(const std::atomic<bool>& stop)
    : stop_(stop), thread_([this](const std::stop_token& ending) { run(ending); }) {}

void Queue::push(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  work_.push_back(std::move(work));
  changed_.notify_all();
}

void Queue::wait_until_empty() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return work_.empty(); });
}

void Queue::run(const std::stop_token& ending) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, ending, [this] { return !work_.empty(); })) {
    const std::function<void()>& work = work_.front();
    lock.unlock();
    if (!stop_) work();
    lock.lock();
    work_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace warplens::runtime::fake
