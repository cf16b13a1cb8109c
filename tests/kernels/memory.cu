// Every way of addressing memory, and the shapes of parameter lists.
#include <cstdint>
#include <cstdio>

struct Node {
  const Node* next;
};

template <int kWords>
struct Block {
  int words[kWords];
};

extern "C" __global__ void scale(const float* in, float* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = 2 * in[i];  // scale's store
}

extern "C" __global__ void widths(const int8_t* bytes, uint16_t* halves, double* doubles,
                                  uint4* quads, int* volatile generic) {
  __shared__ uint4 staged[64];
  volatile int local[8];
  const unsigned t = threadIdx.x;
  staged[t] = quads[t];
  local[t % 8] = bytes[t];
  __syncthreads();
  quads[t] = staged[63 - t];
  halves[t] = local[(t + 1) % 8];
  doubles[t] = doubles[t + 64] * 3;
  int* either = t % 2 != 0 ? generic : reinterpret_cast<int*>(staged);
  either[t] += atomicCAS(generic, 0, 1) + atomicAdd(reinterpret_cast<int*>(staged), 3);
}

extern "C" __global__ void chase(const Node* node, const Node** last) {
  node += threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < 8; ++i) node = node->next;
  *last = node;
}

extern "C" __global__ void copies(const uint4* in, uint32_t* out, int valid) {
  __shared__ uint4 staged[32];
  const auto to = static_cast<uint32_t>(__cvta_generic_to_shared(staged + threadIdx.x));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(in + threadIdx.x),
               "r"(valid));
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncwarp();
  uint32_t first = 0;
  uint32_t second = 0;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(first), "=r"(second)
               : "r"(to));
  out[threadIdx.x] = first ^ second;
}

extern "C" __global__ void matrix_fp64(double* data) {
  double low = data[threadIdx.x];
  double high = data[threadIdx.x + 32];
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(low), "+d"(high)
               : "d"(data[64]), "d"(data[65]));
  data[threadIdx.x] = __longlong_as_double(__double_as_longlong(low) ^ __double_as_longlong(high));
}

extern "C" __global__ void __maxnreg__(255) crowded(volatile float* data) {
  float values[300];
#pragma unroll
  for (int i = 0; i < 300; ++i) values[i] = data[i];
#pragma unroll
  for (int i = 0; i < 300; ++i) data[i] = values[299 - i];
}

extern "C" __global__ void no_parameters() {}
extern "C" __global__ void full_parameters(Block<1082> block, int* out) {
  *out = block.words[*out];
}
extern "C" __global__ void large_parameters(Block<3000> block, int* out) {
  *out = block.words[*out];
}

__device__ float large_array[1 << 20];
extern "C" __global__ void uses_large_array(float* out) { *out = large_array[threadIdx.x]; }

extern "C" __global__ void prints(int value) { printf("%d\n", value); }
