// C = A x B for square fp32 matrices, staged through 16x16 shared-memory tiles with two
// barriers per tile. The inputs are small integers, so the check is exact.
// Usage: tiled_sgemm [n] [launches]
#include "common.cuh"

constexpr int kTile = 16;

__global__ void tiled_sgemm(const float* a, const float* b, float* c, int n) {
  __shared__ float tile_a[kTile][kTile];
  __shared__ float tile_b[kTile][kTile];
  const int tx = threadIdx.x;
  const int ty = threadIdx.y;
  const int row = blockIdx.y * kTile + ty;
  const int col = blockIdx.x * kTile + tx;

  float sum = 0.0f;
  for (int base = 0; base < n; base += kTile) {
    tile_a[ty][tx] = (row < n && base + tx < n) ? a[row * n + base + tx] : 0.0f;
    tile_b[ty][tx] = (base + ty < n && col < n) ? b[(base + ty) * n + col] : 0.0f;
    __syncthreads();
    for (int k = 0; k < kTile; ++k) sum += tile_a[ty][k] * tile_b[k][tx];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}

int main(int argc, char** argv) {
  const int n = positive_arg(argc, argv, 1, 192);
  const int launches = positive_arg(argc, argv, 2, 2);
  if (n > 8192) {
    std::fprintf(stderr, "n must be at most 8192\n");
    return 2;
  }

  std::vector<float> a(n * n), b(n * n), c(n * n, -1.0f);
  for (int i = 0; i < n * n; ++i) {
    a[i] = static_cast<float>(i % 7 - 3);
    b[i] = static_cast<float>(i % 5 - 2);
  }
  float* da = to_device(a);
  float* db = to_device(b);
  float* dc = to_device(c);
  print_addresses(da, db, dc);

  const int tiles = (n + kTile - 1) / kTile;
  const Timing timing = time_launches(
      launches, [&] { tiled_sgemm<<<dim3(tiles, tiles), dim3(kTile, kTile)>>>(da, db, dc, n); });

  to_host(c, dc);
  std::vector<float> expected(n * n, 0.0f);
  for (int row = 0; row < n; ++row)
    for (int k = 0; k < n; ++k)
      for (int col = 0; col < n; ++col) expected[row * n + col] += a[row * n + k] * b[k * n + col];
  for (float* p : {da, db, dc}) CHECK(cudaFree(p));
  return report("tiled_sgemm", n, launches, timing, c == expected);
}
