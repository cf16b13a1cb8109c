// An im2col store that crosses rows and images. The host checks which words it wrote; another warp
// reads all the other words, or the last of these.
#include "harness.cuh"

constexpr u32 kChannels = 8, kWidth = 5, kHeight = 3, kImages = 4;
constexpr u32 kTensorWords = kChannels * kWidth * kHeight * kImages;
constexpr u32 kBoxChannels = 4, kPixels = 16, kFirstPixel = kWidth + 3;

__host__ DEV bool is_stored(u32 word) {
  return word % kChannels >= kBoxChannels && word / kChannels - kFirstPixel < kPixels;
}

template <bool Racy>
DEV void store(const CUtensorMap& map, const u32* tensor, u32* out) {
  __shared__ __align__(128) u32 box[kPixels * kBoxChannels];
  const u32 t = threadIdx.x;
  box[t] = 1;
  fence_proxy_async();
  __syncthreads();
  if (t == 0) {
    PTX("cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group "
        "[%0, {4, 3, 1, 0}], [%1];" ::"l"(&map),
        "r"(saddr(box)));
    bulk_commit();
    bulk_wait<0>();
  }
  if (t < 32) return;
  const u32 last = (kFirstPixel + kPixels) * kChannels - 1;
  for (u32 word = t - 32; word < kTensorWords; word += 32) {
    if (Racy ? word == last : !is_stored(word)) out[t] += tensor[word];
  }
}

static void run(void (*kernel)(CUtensorMap, const u32*, u32*)) {
  const DeviceArray<u32> tensor(kTensorWords), out(64);
  const cuuint64_t dims[] = {kChannels, kWidth, kHeight, kImages};
  const cuuint64_t strides[] = {4 * kChannels, 4 * kChannels * kWidth,
                                4 * kChannels * kWidth * kHeight};
  const cuuint32_t steps[] = {1, 1, 1, 1};
  const int corner[] = {0, 0};
  CUtensorMap map;
  CHECK(DRIVER(cuTensorMapEncodeIm2col)(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, tensor.data(), dims, strides, corner, corner,
      kBoxChannels, kPixels, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  watched([&] { kernel<<<1, 64>>>(map, tensor.data(), out.data()); });
  const std::vector<u32> words = tensor.read();
  for (u32 word = 0; word < kTensorWords; ++word) EXPECT(words[word] == is_stored(word));
}

KERNEL void im2col_store_racy(TENSOR_MAP map, const u32* tensor, u32* out) {
  store<true>(map, tensor, out);
}
KERNEL void im2col_store_fixed(TENSOR_MAP map, const u32* tensor, u32* out) {
  store<false>(map, tensor, out);
}
CASE(im2col_store_racy) { run(im2col_store_racy); }
CASE(im2col_store_fixed) { run(im2col_store_fixed); }
