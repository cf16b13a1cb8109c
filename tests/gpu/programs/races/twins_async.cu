// Races with asynchronous copies, and misused mbarriers.
#include "twins.cuh"

// A copy of no source bytes still writes its zeros.
template <bool Racy>
DEV void zero_fill(const Global& g, u32 t) {
  __shared__ uint4 cells[32];
  const auto copy = [&](u32 source_bytes) {
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(saddr(&cells[t])),
        "l"(g.data + 4 * t), "r"(source_bytes));
  };
  copy(t % 2 * 16);  // @a
  cp_async_commit();
  if (!Racy) cp_async_wait<0>();
  if (t % 2 == 0) keep(g, cells[t].w);  // @b
  cp_async_wait<0>();
}
TWINS(zero_fill, 1, 32)

DEV void arrive_after_copies(u64* barrier) {
  PTX("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(saddr(barrier)));
}

template <bool Racy>
DEV void copy_arrives(const Global& g, u32 t) {
  __shared__ uint4 cells[32];
  __shared__ u64 full;
  if (t == 0) mbar_init(&full, 32);
  __syncthreads();
  if (t < 32) {
    cp_async16(&cells[t], g.data + 4 * t);  // @a
    Racy ? mbar_arrive(&full) : arrive_after_copies(&full);
    cp_async_commit();
    cp_async_wait<0>();
  } else {
    wait_phase(Patience(), &full, 0);
    keep(g, cells[63 - t].x);  // @b
  }
}
TWINS(copy_arrives, 1, 64)

// Without .noinc the copies add an arrival of their own, beside the thread's.
template <bool Racy>
DEV void copy_adds_an_arrival(const Global& g, u32 t) {
  __shared__ uint4 cells[32];
  __shared__ u64 full;
  if (t == 0) mbar_init(&full, 32);
  __syncthreads();
  if (t < 32) {
    const auto track = [] { PTX("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(saddr(&full))); };
    if (Racy) track();
    cp_async16(&cells[t], g.data + 4 * t);  // @a
    if (!Racy) track();
    mbar_arrive(&full);
    cp_async_commit();
    cp_async_wait<0>();
  } else {
    wait_phase(Patience(), &full, 0);
    keep(g, cells[63 - t].x);  // @b
  }
}
TWINS(copy_adds_an_arrival, 1, 64)

template <class Fence>
DEV void load_what_was_written(const Global& g, u32 t, Fence fence) {
  __shared__ __align__(128) u32 row[kMapColumns];
  __shared__ u64 full;
  if (t == 0) {
    mbar_init(&full, 1);
    mbar_init_fence();
  }
  __syncthreads();
  g.data[t] = own_value();  // @a
  fence();
  __syncthreads();
  if (t == 0) {
    mbar_arrive_expect(&full, sizeof row);
    tma_load(row, *g.map, 1, 0, &full);  // @b
  }
  wait_phase(Patience(), &full, 0);
  keep(g, row[t % kMapColumns]);
}
template <bool Racy>
DEV void write_then_tma_load(const Global& g, u32 t) {
  load_what_was_written(g, t, [] {
    if (!Racy) PTX("fence.proxy.async;" ::);
  });
}
template <bool Racy>
DEV void proxy_fence_space(const Global& g, u32 t) {
  load_what_was_written(g, t, [] {
    if (Racy) fence_proxy_async();
    if (!Racy) PTX("fence.proxy.async.global;" ::);
  });
}
TWINS(write_then_tma_load, 1, 64)
TWINS(proxy_fence_space, 1, 64)

template <bool Racy>
DEV void bulk_store_read_back(const Global& g, u32 t) {
  __shared__ __align__(128) u32 cells[64];
  cells[t] = own_value();
  fence_proxy_async();
  __syncthreads();
  if (t == 0) {
    bulk_store(g.data, cells, sizeof cells);  // @a
    bulk_commit();
    Racy ? bulk_wait_read<0>() : bulk_wait<0>();
  }
  __syncthreads();
  keep(g, g.data[t]);  // @b
}
TWINS(bulk_store_read_back, 1, 64)

DEV void tma_add(const CUtensorMap& map, const void* source) {
  PTX("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%1, %1}], [%2];" ::
          "l"(&map),
      "r"(0), "r"(saddr(source)));
}

// Reductions are atomic among themselves, but not with a store.
template <bool Racy>
DEV void tma_reduce(const Global& g, u32 t) {
  __shared__ __align__(128) u32 row[kMapColumns];
  row[t] = own_value();
  fence_proxy_async();
  __syncthreads();
  if (t != 0) return;
  if (Racy && blockIdx.x == 0) {
    tma_store(*g.map, 0, 0, row);  // @a
  } else {
    tma_add(*g.map, row);  // @b
  }
  bulk_commit();
  bulk_wait<0>();
}
TWINS(tma_reduce, 3, kMapColumns)

template <bool Racy>
DEV void tma_reduce_source(const Global& g, u32 t) {
  __shared__ __align__(128) u32 row[kMapColumns];
  row[t] = own_value();
  fence_proxy_async();
  __syncthreads();
  if (t == 0) {
    tma_add(*g.map, row);  // @a
    bulk_commit();
    if (!Racy) bulk_wait_read<0>();
  }
  __syncthreads();
  row[t] = 0;  // @b
  if (t == 0) bulk_wait<0>();
}
TWINS(tma_reduce_source, 1, kMapColumns)

// The delay lets the initialisation win, so that the hardware sees no misuse.
template <bool Racy>
DEV void arrival_before_init(const Global&, u32 t) {
  __shared__ u64 barrier;
  if (t == 0) mbar_init(&barrier, 1);
  if (!Racy) __syncthreads();
  if (t == 32) {
    __nanosleep(200'000);
    mbar_arrive(&barrier);  // @a
  }
  __syncthreads();
  wait_phase(Patience(), &barrier, 0);
}
TWINS(arrival_before_init, 1, 64)

// With room for two arrivals in three, the phase ends without one of the writers.
template <bool Racy>
DEV void count_too_low(const Global& g, u32 t) {
  __shared__ u32 cells[3];
  __shared__ u64 full;
  if (t == 0) mbar_init(&full, Racy ? 2 : 3);
  __syncthreads();
  if (t == 96) {
    wait_phase(Patience(), &full, 0);
    keep(g, cells[0] + cells[1] + cells[2]);  // @b
  } else if (t % 32 == 0) {
    cells[t / 32] = own_value();  // @a
    mbar_arrive(&full);
  }
}
TWINS(count_too_low, 1, 128)

DEV void arrive_times(u64* barrier, u32 count) {
  PTX("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(saddr(barrier)), "r"(count));
}

template <bool Racy>
DEV void too_many_arrivals(const Global&, u32 t) {
  __shared__ u64 barrier;
  if (t != 0) return;
  mbar_init(&barrier, 2);
  arrive_times(&barrier, Racy ? 3 : 2);  // @a
}
TWINS(too_many_arrivals, 1, 32)
