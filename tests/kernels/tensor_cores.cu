// One kernel for each form of Blackwell's MMA. They are compiled and read, never run.
#include <cstdint>

struct Operands {
  uint64_t a, b;
  uint32_t accumulator, a_in_tmem, instruction, scale_a, scale_b, metadata;
};

// %0 accumulator, %1 and %2 descriptors, %3 instruction, %4 and %5 scales, %6 A, %7 sparsity.
#define MMA_KERNEL(name, text)                                                                \
  extern "C" __global__ void name(Operands in) {                                              \
    asm volatile("{.reg .pred p; setp.ne.b32 p, %3, 0; tcgen05.mma" text                      \
                 ", p;}" ::"r"(in.accumulator),                                               \
                 "l"(in.a), "l"(in.b), "r"(in.instruction), "r"(in.scale_a), "r"(in.scale_b), \
                 "r"(in.a_in_tmem), "r"(in.metadata));                                        \
  }

MMA_KERNEL(f16, ".cta_group::1.kind::f16 [%0], %1, %2, %3")
MMA_KERNEL(tf32, ".cta_group::1.kind::tf32 [%0], %1, %2, %3")
MMA_KERNEL(i8, ".cta_group::1.kind::i8 [%0], %1, %2, %3")
MMA_KERNEL(fp8, ".cta_group::1.kind::f8f6f4 [%0], %1, %2, %3")
MMA_KERNEL(a_in_tmem, ".cta_group::1.kind::f16 [%0], [%6], %2, %3")
MMA_KERNEL(sparse, ".sp.cta_group::1.kind::f16 [%0], %1, %2, [%7], %3")
MMA_KERNEL(two_ctas, ".cta_group::2.kind::f16 [%0], %1, %2, %3")
MMA_KERNEL(mxfp8, ".cta_group::1.kind::mxf8f6f4.block_scale [%0], %1, %2, %3, [%4], [%5]")
MMA_KERNEL(mxfp4, ".cta_group::1.kind::mxf4.block_scale [%0], %1, %2, %3, [%4], [%5]")
MMA_KERNEL(nvfp4,
           ".cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X [%0], %1, %2, %3, [%4], [%5]")
