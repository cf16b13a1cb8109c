// c = a + b, one element per thread: many short warps, global memory only.
// Usage: vecadd [elements] [threads_per_block] [launches]
#include "common.cuh"

__global__ void vecadd(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

int main(int argc, char** argv) {
  const int n = positive_arg(argc, argv, 1, 1 << 20);
  const int threads = positive_arg(argc, argv, 2, 256);
  const int launches = positive_arg(argc, argv, 3, 2);

  std::vector<float> a(n), b(n), c(n, -1.0f);
  for (int i = 0; i < n; ++i) {
    a[i] = static_cast<float>(i % 1024);
    b[i] = 0.5f * static_cast<float>(i % 7);
  }
  float* da = to_device(a);
  float* db = to_device(b);
  float* dc = to_device(c);
  print_addresses(da, db, dc);

  const int blocks = (n + threads - 1) / threads;
  const Timing timing =
      time_launches(launches, [&] { vecadd<<<blocks, threads>>>(da, db, dc, n); });

  to_host(c, dc);
  bool correct = true;
  for (int i = 0; i < n; ++i) correct &= c[i] == a[i] + b[i];
  for (float* p : {da, db, dc}) CHECK(cudaFree(p));
  return report("vecadd", n, launches, timing, correct);
}
