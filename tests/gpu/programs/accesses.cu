// One warp and one kind of memory access per kernel. test_accesses.py knows what each must record.
#include <cstring>
#include <string>

#include "case.cuh"

constexpr size_t kBytes = 2048;

static uint8_t input_byte(size_t i) { return (i * 37 + i / 256 + 11) & 0xff; }

static uint32_t input_word(size_t index) {
  uint32_t word = 0;
  for (int i = 0; i < 4; ++i) word |= uint32_t{input_byte(4 * index + i)} << 8 * i;
  return word;
}

/// What each kernel is given. It stores the address of its shared or local array in `window`, and
/// may use the 32 words after that.
struct Buffers {
  const uint32_t* in;
  uint32_t* out;
  uint64_t* window;
  uint32_t zero;  ///< Keeps the compiler from forwarding stores to loads.
};

/// Runs `kernel`, reports its addresses as facts NAME.in, .out and .window, and returns `out`.
static DeviceArray<uint32_t> run(const std::string& name, void (*kernel)(Buffers)) {
  DeviceArray<uint32_t> in(kBytes / 4, input_word);
  DeviceArray<uint32_t> out(kBytes / 4);
  DeviceArray<uint64_t> window(33);
  kernel<<<1, 32>>>({in.data(), out.data(), window.data(), 0});
  report_fact((name + ".in").c_str(), in.address());
  report_fact((name + ".out").c_str(), out.address());
  report_fact((name + ".window").c_str(), window.read()[0]);
  return out;
}
#define RUN(kernel) run(#kernel, kernel)

template <class Word>
static bool starts_with(const DeviceArray<uint32_t>& out, size_t words, Word word) {
  return out.holds([&](size_t i) { return i < words ? word(i) : 0; });
}

template <class T>
__device__ __forceinline__ void copy(Buffers buffers) {
  const uint32_t lane = threadIdx.x;
  if (lane % 4 == 3) return;
  reinterpret_cast<T*>(buffers.out)[lane + 1] =
      reinterpret_cast<const T*>(buffers.in)[2 * lane + 3];
}

KERNEL void copy_1(Buffers buffers) { copy<uint8_t>(buffers); }
KERNEL void copy_2(Buffers buffers) { copy<uint16_t>(buffers); }
KERNEL void copy_4(Buffers buffers) { copy<uint32_t>(buffers); }
KERNEL void copy_8(Buffers buffers) { copy<uint64_t>(buffers); }
KERNEL void copy_16(Buffers buffers) { copy<uint4>(buffers); }

static bool was_copied(const DeviceArray<uint32_t>& out, size_t size) {
  std::vector<uint8_t> expected(kBytes);
  for (size_t lane = 0; lane < 32; ++lane) {
    for (size_t i = 0; i < size && lane % 4 != 3; ++i) {
      expected[(lane + 1) * size + i] = input_byte((2 * lane + 3) * size + i);
    }
  }
  return std::memcmp(out.read().data(), expected.data(), kBytes) == 0;
}

KERNEL void through_shared(Buffers buffers) {
  __shared__ uint32_t tile[32];
  tile[threadIdx.x] = buffers.in[threadIdx.x];
  __syncthreads();
  buffers.out[threadIdx.x] = tile[31 - threadIdx.x];
  *buffers.window = __cvta_generic_to_shared(tile);
}

KERNEL void through_local(Buffers buffers) {
  uint32_t slots[8];
  slots[threadIdx.x % 8] = buffers.in[threadIdx.x];
  buffers.out[threadIdx.x] = slots[(threadIdx.x + buffers.zero) % 8];
  *buffers.window = __cvta_generic_to_local(slots);
}

// Odd lanes go through shared memory and even ones through global, in the same instructions.
KERNEL void through_generic(Buffers buffers) {
  __shared__ uint32_t tile[32];
  uint32_t* const cell = (threadIdx.x % 2 == 1 ? tile : buffers.out) + threadIdx.x;
  *cell = buffers.in[threadIdx.x];
  buffers.out[threadIdx.x] = cell[buffers.zero];
  *buffers.window = reinterpret_cast<uint64_t>(tile);
}

KERNEL void atomics(Buffers buffers) {
  __shared__ uint32_t tile[32];
  const uint32_t lane = threadIdx.x;
  const uint32_t word = buffers.in[lane];
  tile[lane] = word;
  atomicAdd(&buffers.out[lane], word);
  __syncthreads();
  const uint32_t from_shared = atomicAdd(&tile[31 - lane], 5);
  const uint32_t from_global = atomicExch(&buffers.out[lane], lane);
  buffers.out[lane] = from_shared ^ from_global;
  *buffers.window = __cvta_generic_to_shared(tile);
}

KERNEL void load_matrix(Buffers buffers) {
  __shared__ uint4 rows[32];
  rows[threadIdx.x] = reinterpret_cast<const uint4*>(buffers.in)[threadIdx.x];
  __syncthreads();
  uint4 fragment;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment.x), "=r"(fragment.y), "=r"(fragment.z), "=r"(fragment.w)
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(&rows[threadIdx.x])))
               : "memory");
  reinterpret_cast<uint4*>(buffers.out)[threadIdx.x] = fragment;
  *buffers.window = __cvta_generic_to_shared(rows);
}

// Lane n copies n % 5 words and has the rest of its four filled with zeros.
KERNEL void copy_async(Buffers buffers) {
  __shared__ uint4 rows[32];
  rows[threadIdx.x] = make_uint4(~0U, ~0U, ~0U, ~0U);
  __syncthreads();
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(&rows[threadIdx.x]))),
                 "l"(buffers.in + 4 * threadIdx.x), "r"(threadIdx.x % 5 * 4)
               : "memory");
  reinterpret_cast<uint4*>(buffers.out)[threadIdx.x] = rows[threadIdx.x];
  *buffers.window = __cvta_generic_to_shared(rows);
}

// With no fill, the source's addresses follow one stride.
KERNEL void copy_async_whole(Buffers buffers) {
  __shared__ uint4 rows[32];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.wait_all;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(&rows[threadIdx.x]))),
                 "l"(buffers.in + 4 * threadIdx.x)
               : "memory");
  reinterpret_cast<uint4*>(buffers.out)[threadIdx.x] = rows[threadIdx.x];
  *buffers.window = __cvta_generic_to_shared(rows);
}

// Each link leads to the next lane's, and each load lands in the registers of its own address.
KERNEL void chase_pointers(Buffers buffers) {
  auto* const links = reinterpret_cast<uint64_t*>(buffers.out) + 32;
  links[threadIdx.x] = reinterpret_cast<uint64_t>(&links[(threadIdx.x + 1) % 32]);
  __syncthreads();
  uint64_t link = reinterpret_cast<uint64_t>(&links[threadIdx.x]);
#pragma unroll 1
  for (uint32_t hop = 0; hop < 3 + buffers.zero; ++hop) {
    asm volatile("ld.global.u64 %0, [%0];" : "+l"(link) : : "memory");
  }
  __syncthreads();
  links[threadIdx.x] = 0;
  buffers.out[threadIdx.x] = reinterpret_cast<uint64_t*>(link) - links;
}

// One phase of 35 arrivals and 48 bytes. Every lane tests it before it completes, and after.
KERNEL void through_mbarrier(Buffers buffers) {
  __shared__ uint64_t barrier;
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(&barrier));
  const auto has_completed = [&] {
    uint32_t completed = 0;
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], 0; "
        "selp.u32 %0, 1, 0, p; }"
        : "=r"(completed)
        : "r"(address)
        : "memory");
    return completed;
  };
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 35;" ::"r"(address));
  __syncthreads();
  uint64_t state = 0;
  asm volatile("mbarrier.arrive.shared::cta.b64 %0, [%1];" : "=l"(state) : "r"(address) : "memory");
  const uint32_t early = has_completed();
  __syncthreads();
  if (threadIdx.x == 5) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 48;"
        "mbarrier.arrive.shared::cta.b64 _, [%0], 2;"
        "mbarrier.complete_tx.shared::cta.b64 [%0], 48;" ::"r"(address)
        : "memory");
  }
  __syncthreads();
  buffers.out[threadIdx.x] = early + 2 * has_completed();
  buffers.window[1 + threadIdx.x] = state;
  *buffers.window = address;
}

CASE(accesses) {
  EXPECT(was_copied(RUN(copy_1), 1));
  EXPECT(was_copied(RUN(copy_2), 2));
  EXPECT(was_copied(RUN(copy_4), 4));
  EXPECT(was_copied(RUN(copy_8), 8));
  EXPECT(was_copied(RUN(copy_16), 16));
  EXPECT(starts_with(RUN(through_shared), 32, [](size_t i) { return input_word(31 - i); }));
  EXPECT(starts_with(RUN(through_local), 32, input_word));
  EXPECT(starts_with(RUN(through_generic), 32, input_word));
  EXPECT(
      starts_with(RUN(atomics), 32, [](size_t i) { return input_word(31 - i) ^ input_word(i); }));
  EXPECT(
      starts_with(RUN(load_matrix), 128, [](size_t i) { return input_word(i % 4 * 32 + i / 4); }));
  EXPECT(starts_with(RUN(copy_async), 128,
                     [](size_t i) { return i % 4 < i / 4 % 5 ? input_word(i) : 0; }));
  EXPECT(starts_with(RUN(copy_async_whole), 128, input_word));
  EXPECT(starts_with(RUN(chase_pointers), 32, [](size_t i) { return (i + 3) % 32; }));
  EXPECT(starts_with(RUN(through_mbarrier), 32, [](size_t) { return 2U; }));
}
