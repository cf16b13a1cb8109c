// TMA copies of every kind. Each prints what it asked for, as `TRANSFER {json}`, in order.
#include <string>

#include "case.cuh"

using Coordinates = int32_t[5];

struct Tile {
  CUtensorMapDataType type;
  uint32_t element_bytes;
  std::vector<cuuint64_t> dims;
  std::vector<cuuint32_t> box;
  std::vector<cuuint32_t> steps;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
  std::vector<int32_t> at;
};

struct Place {
  Coordinates at;
};

constexpr uint32_t kTensorBytes = 1 << 20;
constexpr uint32_t kBulkBytes = 1904;

__shared__ alignas(1024) uint8_t staged[16384];
__shared__ alignas(8) uint64_t barrier;

__device__ uint32_t shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

__device__ void expect_bytes(uint32_t bytes) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(&barrier)));
  asm volatile("fence.proxy.async;");
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
      "r"(bytes));
}

/// Whether just the expected bytes arrived, which checks the count against the hardware.
__device__ uint32_t arrived() {
  uint32_t done = 0;
  for (int tries = 0; tries < 200 && done == 0; ++tries) {
    __nanosleep(10000);
    asm volatile(
        "{.reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, "
        "p;}"
        : "=r"(done)
        : "r"(shared_address(&barrier))
        : "memory");
  }
  return done;
}

__device__ void finish_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

#define TMA(text)                                                                            \
  asm volatile(text ::"r"(shared_address(staged)), "l"(&map), "r"(shared_address(&barrier)), \
               "r"(place.at[0]), "r"(place.at[1]), "r"(place.at[2]), "r"(place.at[3]),       \
               "r"(place.at[4])                                                              \
               : "memory")
#define LOAD(rank, at)             \
  TMA("cp.async.bulk.tensor." rank \
      ".shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, " at "], [%2];")
#define STORE(rank, at) \
  TMA("cp.async.bulk.tensor." rank ".global.shared::cta.bulk_group [%1, " at "], [%0];")
#define PREFETCH(rank, at) TMA("cp.async.bulk.prefetch.tensor." rank ".L2.global [%1, " at "];")
#define BY_RANK(copy)                            \
  if (rank == 1) copy("1d", "{%3}");             \
  if (rank == 2) copy("2d", "{%3, %4}");         \
  if (rank == 3) copy("3d", "{%3, %4, %5}");     \
  if (rank == 4) copy("4d", "{%3, %4, %5, %6}"); \
  if (rank == 5) copy("5d", "{%3, %4, %5, %6, %7}")

KERNEL void tiled(const __grid_constant__ CUtensorMap map, Place place, int rank, uint32_t bytes,
                  uint32_t* out) {
  BY_RANK(PREFETCH);
  expect_bytes(bytes);
  BY_RANK(LOAD);
  out[0] = arrived();
  out[1] = shared_address(staged);
  out[2] = shared_address(&barrier);
  // A store cannot start outside its tensor.
  if (place.at[0] < 0) return;
  BY_RANK(STORE);
  finish_stores();
}

template <class Numbers>
static std::string list(const Numbers& numbers) {
  std::string text;
  for (const auto number : numbers) text += (text.empty() ? "" : ",") + std::to_string(number);
  return "[" + text + "]";
}

static void copy_tile(const Tile& tile, const DeviceArray<uint8_t>& tensor) {
  std::vector<cuuint64_t> strides = {tile.dims[0] * tile.element_bytes};
  uint32_t bytes = tile.box[0] * tile.element_bytes;
  Place place{{tile.at[0]}};
  for (size_t i = 1; i < tile.dims.size(); ++i) {
    strides.push_back(strides.back() * tile.dims[i]);
    bytes *= (tile.box[i] + tile.steps[i] - 1) / tile.steps[i];
    place.at[i] = tile.at[i];
  }
  CUtensorMap map;
  CHECK(DRIVER(cuTensorMapEncodeTiled)(&map, tile.type, tile.dims.size(), tensor.data(),
                                       tile.dims.data(), strides.data(), tile.box.data(),
                                       tile.steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                       tile.swizzle, tile.promotion, tile.fill));
  const DeviceArray<uint32_t> out(3);
  tiled<<<1, 1>>>(map, place, tile.dims.size(), bytes, out.data());
  const std::vector<uint32_t> result = out.read();
  EXPECT(result[0] == 1);
  strides.pop_back();
  std::printf(
      R"(TRANSFER {"data_type_id":%d,"swizzle_id":%d,"promotion":%d,"fill":%d,"global_dim":%s,)"
      R"("global_strides":%s,"box_dim":%s,"element_strides":%s,"coords":%s,"bytes":%u,)"
      R"("data":%u,"mbar":%u})"
      "\n",
      tile.type, tile.swizzle, tile.promotion, tile.fill, list(tile.dims).c_str(),
      list(strides).c_str(), list(tile.box).c_str(), list(tile.steps).c_str(),
      list(tile.at).c_str(), bytes, result[1], result[2]);
}

CASE(tiles) {
  const DeviceArray<uint8_t> tensor(kTensorBytes);
  report_fact("tensor", tensor.address());
  constexpr auto kZeros = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  constexpr auto kNans = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA;
  // clang-format off
  for (const Tile& tile : std::vector<Tile>{
      {CU_TENSOR_MAP_DATA_TYPE_UINT8, 1, {1008}, {256}, {1},
       CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, kZeros, {896}},
      {CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, {320, 100}, {64, 32}, {1, 1},
       CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, kZeros, {64, 90}},
      {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4, {64, 30, 7}, {16, 9, 2}, {1, 2, 1},
       CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_L2_PROMOTION_L2_64B, kNans, {-8, 25, 1}},
      {CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 8, {16, 9, 8, 7}, {4, 3, 2, 5}, {1, 1, 1, 1},
       CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, kZeros, {4, 3, 2, 1}},
      {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 4, {32, 6, 5, 4, 3}, {8, 2, 3, 2, 2}, {1, 1, 1, 1, 1},
       CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, kZeros, {8, 1, 2, 0, 1}},
  }) copy_tile(tile, tensor);
  // clang-format on
}

KERNEL void __cluster_dims__(2, 1, 1) bulk(uint8_t* data, uint32_t* out) {
  expect_bytes(kBulkBytes);
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
  if (blockIdx.x == 1) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], 64;" ::"l"(data + 16));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1], %2, [%3], 3;" ::"r"(shared_address(staged)),
        "l"(data + 32), "n"(kBulkBytes), "r"(shared_address(&barrier))
        : "memory");
  }
  out[blockIdx.x] = arrived();
  if (blockIdx.x == 1) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(data + 4096),
                 "r"(shared_address(staged)));
    asm volatile(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 256;" ::"l"(data +
                                                                                            8192),
        "r"(shared_address(staged)));
    finish_stores();
  }
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
}

CASE(bulk) {
  const DeviceArray<uint8_t> data(kTensorBytes);
  const DeviceArray<uint32_t> out(2);
  report_fact("data", data.address());
  bulk<<<2, 1>>>(data.data(), out.data());
  EXPECT(out.read() == std::vector<uint32_t>({1, 1}));
}

KERNEL void im2col(const __grid_constant__ CUtensorMap map, uint32_t bytes, uint32_t* out) {
  const Place place{{0, 2, 1}};
  expect_bytes(bytes);
  TMA("cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], "
      "[%1, {%3, %4, %5}], [%2], {0};");
  *out = arrived();
}

CASE(im2col) {
  constexpr uint32_t kChannels = 8;
  constexpr uint32_t kPixels = 300;
  const DeviceArray<uint8_t> tensor(kTensorBytes);
  const cuuint64_t dims[] = {16, 100, 8};
  const cuuint64_t strides[] = {32, 3200};
  const cuuint32_t steps[] = {1, 1, 1};
  const int corner = 0;
  CUtensorMap map;
  CHECK(DRIVER(cuTensorMapEncodeIm2col)(
      &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 3, tensor.data(), dims, strides, &corner, &corner,
      kChannels, kPixels, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  const DeviceArray<uint32_t> out(1);
  im2col<<<1, 1>>>(map, 2 * kChannels * kPixels, out.data());
  EXPECT(out.read()[0] == 1);
}
