// What the kernels of the program `races` share. Each case launches the kernel of its own name.
#pragma once

#include "../case.cuh"

// The corpus's helpers, without its main function.
#define main inline corpus_main
#include "../../../corpus/common.cuh"
#undef main

/// Waits that give up a second after the thread started, because a racy kernel can miss a phase.
class Patience {
 public:
  DEV Patience() : deadline_ns_(clock_ns() + 1'000'000'000) {}

  template <class Condition>
  DEV void until(Condition holds) const {
    while (!holds() && clock_ns() < deadline_ns_) {
    }
  }

 private:
  u64 deadline_ns_;
};

enum class Order { kCta, kCluster, kRelaxed };

template <Order order = Order::kCta>
DEV bool try_wait(u64* barrier, u32 parity) {
  u32 done;
#define TRY_WAIT(qualifiers)                                  \
  PTX("{ .reg .pred p; mbarrier.try_wait.parity" qualifiers   \
      ".shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" \
      : "=r"(done)                                            \
      : "r"(saddr(barrier)), "r"(parity))
  if (order == Order::kCta) TRY_WAIT(".acquire.cta");
  if (order == Order::kCluster) TRY_WAIT(".acquire.cluster");
  if (order == Order::kRelaxed) TRY_WAIT(".relaxed.cluster");
#undef TRY_WAIT
  return done;
}

template <Order order = Order::kCta>
DEV void wait_phase(const Patience& patience, u64* barrier, u32 parity) {
  patience.until([&] { return try_wait<order>(barrier, parity); });
}

/// Arrives on the copy of `barrier` in the CTA of this rank.
template <Order order>
DEV void arrive_at(u64* barrier, u32 rank) {
  const u32 address = peer_addr(barrier, rank);
#define ARRIVE(qualifiers) \
  PTX("mbarrier.arrive" qualifiers ".shared::cluster.b64 _, [%0];" ::"r"(address))
  if (order == Order::kCta) ARRIVE(".release.cta");
  if (order == Order::kCluster) ARRIVE(".release.cluster");
  if (order == Order::kRelaxed) ARRIVE(".relaxed.cluster");
#undef ARRIVE
}

DEV void cluster_sync_relaxed() {
  PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait.acquire;" ::);
}

/// Calls `start` and waits for the GPU, under the watchdog.
template <class Start>
void watched(Start start) {
  g_deadline = now_s() + env_number("CASE_TIMEOUT_S", 3);
  start();
  synchronize();
  g_deadline = 0;
}
