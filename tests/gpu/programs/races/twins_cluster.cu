// Races in distributed shared memory.
#include "twins.cuh"

DEV void pass_round(const Global& g, u32 t, u32 ranks, bool racy) {
  __shared__ u32 inbox[32];
  cluster_sync();
  peer_store(peer_addr(&inbox[t], (cluster_rank() + 1) % ranks), own_value());  // @a
  racy ? __syncthreads() : cluster_sync();
  keep(g, inbox[t]);  // @b
  cluster_sync();
}
template <bool Racy>
DEV void square_cluster(const Global& g, u32 t) {
  pass_round(g, t, 4, Racy);
}
template <bool Racy>
DEV void cluster_of_three(const Global& g, u32 t) {
  pass_round(g, t, 3, Racy);
}
TWINS(square_cluster, dim3(4, 4), 32, dim3(2, 2))
TWINS(cluster_of_three, 6, 32, 3)

DEV void store_async(u32 address, u32 value, u32 barrier) {
  PTX("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
          address),
      "r"(value), "r"(barrier));
}

template <bool Racy>
DEV void async_store(const Global& g, u32 t) {
  __shared__ u32 inbox[32];
  __shared__ u64 full;
  const u32 peer = cluster_rank() ^ 1;
  if (t == 0) {
    mbar_init(&full, 1);
    mbar_init_fence();
    mbar_arrive_expect(&full, sizeof inbox);
  }
  cluster_sync();
  store_async(peer_addr(&inbox[t], peer), own_value(), peer_addr(&full, peer));  // @a
  if (!Racy) wait_phase<Order::kCluster>(Patience(), &full, 0);
  keep(g, inbox[31 - t]);  // @b
  if (Racy) wait_phase<Order::kCluster>(Patience(), &full, 0);
  cluster_sync();
}
TWINS(async_store, 2, 32, 2)

template <bool Racy>
DEV void peer_not_started(const Global& g, u32 t) {
  __shared__ u32 inbox[32];
  if (!Racy) cluster_sync();
  peer_store(peer_addr(&inbox[t], cluster_rank() ^ 1), own_value());  // @a
  cluster_sync();
  keep(g, inbox[t]);
}
TWINS(peer_not_started, 2, 32, 2)

// The owner lingers, so that the hardware sees no fault.
template <bool Racy>
DEV void peer_exited(const Global& g, u32 t) {
  __shared__ u32 cells[32];
  cells[t] = own_value();
  cluster_sync();
  if (cluster_rank() == 0) {
    keep(g, peer_load(peer_addr(&cells[t], 1)));  // @a
  } else {
    __nanosleep(500'000);
  }
  if (!Racy) cluster_sync();
}
TWINS(peer_exited, 2, 32, 2)
