// Control flow that the rewriter has to move: calls, recursion, function pointers, a jump table,
// printf, divergent shuffles and a stack that grows at run time.
#include <cstdio>

__constant__ int weights[4];
__device__ int offset;
__device__ int counters[4];

__device__ __noinline__ int collatz(int n) {
  if (n <= 1) return 0;
  return n % 2 != 0 ? collatz(3 * n + 1) + collatz(n / 16) : 1 + collatz(n / 2);
}
__device__ __noinline__ int negate(int x) { return -x; }
__device__ __noinline__ int cube(int x) { return x * x * x; }
__device__ __noinline__ int only_for_other(int x) { return x * 7 + offset; }

__device__ __noinline__ int dispatch(int x) {
  int (*volatile chosen)(int) = x % 5 != 0 ? negate : cube;
  switch (x % 9) {
    case 0: return collatz(x % 7);
    case 1: return chosen(x);
    case 2: return 4096 / (x + 3);
    case 3: return chosen(x + 1) - collatz(6);
    case 4: return x * 13;
    case 5: return static_cast<int>(77.0 / (x + 0.25));
    case 6: return x | 9;
    case 7: return collatz(chosen(x) & 3);
    default: return x >> 1;
  }
}

extern "C" __global__ void calls(int* out, char flag) {
  const int lane = threadIdx.x;
  const int value = dispatch(lane) * weights[lane % 4] + offset;
  atomicAdd(&counters[2], __shfl_xor_sync(~0U, value, 2));
  out[lane] = value;
  if (flag != 0) printf("lane %d\n", lane);
}

extern "C" __global__ void other(int* out) { *out = only_for_other(*out); }

extern "C" __global__ void growing_stack(int* out, int count) {
  auto* values = static_cast<volatile int*>(alloca(count * sizeof(int)));
  for (int i = 0; i < count; ++i) values[i] = out[i];
  *out = values[*out % count];
}

__device__ int (*remembered)(int) = cube;
extern "C" __global__ void compares_pointers(int* out) { *out = remembered == cube ? 5 : 6; }
