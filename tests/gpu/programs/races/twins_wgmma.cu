// While a wgmma runs, a fifth warp writes everything around its operand A. The racy twins also
// write one element inside it.
#include "twins.cuh"

namespace {

constexpr u32 kBytes = 8192;

constexpr __device__ u64 layout(u64 leading_bytes, u64 stride_bytes, bool swizzled) {
  return leading_bytes / 16 << 16 | stride_bytes / 16 << 32 | u64{swizzled} << 62;
}

// Sixteen core matrices of 128 bytes, each followed by a gap.
template <bool MnMajor>
struct Unswizzled {
  static constexpr int kTransposed = MnMajor;
  static constexpr u64 kLayout = layout(256, 512, false);
  static constexpr u32 kInside = 15 * 256 + 126;
  static DEV bool holds(u32 byte) { return byte < 16 * 256 && byte % 256 < 128; }
};

// Each of 64 rows has 32 bytes, which the swizzle moves about in its 128.
struct SwizzledKMajor {
  static constexpr int kTransposed = 0;
  static constexpr u64 kLayout = layout(16, 1024, true);
  static constexpr u32 kInside = 5 * 128 + 4 * 16;
  static DEV bool holds(u32 byte) { return ((byte / 16 % 8) ^ (byte / 128 % 8)) < 2; }
};

// Two whole atoms of 1024 bytes, each with eight steps of K, and a gap between them.
struct SwizzledMnMajor {
  static constexpr int kTransposed = 1;
  static constexpr u64 kLayout = layout(16, 2048, true);
  static constexpr u32 kInside = 2048 + 126;
  static DEV bool holds(u32 byte) { return byte < 3072 && byte % 2048 < 1024; }
};

template <int Transposed>
DEV void multiply(float (&c)[4], u64 a, u64 b) {
  PTX("wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0,%1,%2,%3}, %4, %5, 1, 1, 1, %6, 0;"
      "wgmma.commit_group.sync.aligned;"
      "wgmma.wait_group.sync.aligned 0;"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "l"(a), "l"(b), "n"(Transposed));
}

template <class A, bool Racy>
DEV void write_around(const Global& g, u32 t) {
  __shared__ __align__(1024) u16 a[kBytes / 2], b[8 * 16];
  constexpr u16 kOne = 0x3f80, kTwo = 0x4000;
  for (u32 i = t; i < kBytes / 2; i += blockDim.x) a[i] = kOne;
  if (t < 8 * 16) b[t] = kOne;
  fence_proxy_async();
  __syncthreads();
  if (__shfl_sync(~0u, t / 128, 0) == 0) {
    float c[4] = {};
    const u64 a_descriptor = A::kLayout | (saddr(a) & 0x3ffff) / 16;
    const u64 b_descriptor = layout(128, 256, false) | (saddr(b) & 0x3ffff) / 16;
    multiply<A::kTransposed>(c, a_descriptor, b_descriptor);  // @a
    keep(g, c[0] + c[1] + c[2] + c[3]);
  } else {
#pragma unroll 1
    for (u32 i = t % 32; i < kBytes / 2; i += 32) {
      if (!A::holds(2 * i)) a[i] = kTwo;
    }
    if (Racy && t == 128) a[A::kInside / 2] = kTwo;  // @b
  }
}

}  // namespace

template <bool Racy>
DEV void unswizzled_k_major(const Global& g, u32 t) {
  write_around<Unswizzled<false>, Racy>(g, t);
}
template <bool Racy>
DEV void unswizzled_mn_major(const Global& g, u32 t) {
  write_around<Unswizzled<true>, Racy>(g, t);
}
template <bool Racy>
DEV void swizzled_k_major(const Global& g, u32 t) {
  write_around<SwizzledKMajor, Racy>(g, t);
}
template <bool Racy>
DEV void swizzled_mn_major(const Global& g, u32 t) {
  write_around<SwizzledMnMajor, Racy>(g, t);
}
TWINS(unswizzled_k_major, 1, 160)
TWINS(unswizzled_mn_major, 1, 160)
TWINS(swizzled_k_major, 1, 160)
TWINS(swizzled_mn_major, 1, 160)
