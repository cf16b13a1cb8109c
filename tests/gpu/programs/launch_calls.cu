// Each call that launches a kernel.
#include <cooperative_groups.h>

#include "marks.cuh"

KERNEL void mark(uint32_t* slots, uint32_t value) { slots[value] = value; }

static CUfunction mark_function() {
  cudaFunction_t function = nullptr;
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(mark)));
  return function;
}

static CUlaunchConfig one_warp() { return {1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, 0}; }

CASE(runtime_api) {
  Marks marks;
  marks.launch(1);
  MarkArguments arguments(marks, 2);
  CHECK(cudaLaunchKernel(reinterpret_cast<void*>(mark), 3, 64, arguments.pointers, 0, nullptr));
  marks.expect("mark", 2, 3 * 64);
  const cudaLaunchConfig_t config{2, 32};
  CHECK(cudaLaunchKernelEx(&config, mark, marks.slots(), 3U));
  marks.expect("mark", 3, 2 * 32);
  marks.verify();
}

CASE(driver_api) {
  Marks marks;
  MarkArguments arguments(marks, 1);
  CHECK(launch_warp(mark_function(), arguments.pointers));
  marks.expect("mark", arguments.value++);

  const CUlaunchConfig config = one_warp();
  CHECK(DRIVER(cuLaunchKernelEx)(&config, mark_function(), arguments.pointers, nullptr));
  marks.expect("mark", arguments.value++);

  size_t size = MarkArguments::kPackedBytes;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments.slots, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &size, CU_LAUNCH_PARAM_END};
  CHECK(launch_warp(mark_function(), nullptr, extra));
  marks.expect("mark", arguments.value++);
  CHECK(DRIVER(cuLaunchKernelEx)(&config, mark_function(), nullptr, extra));
  marks.expect("mark", arguments.value);
  marks.verify();
}

CASE(per_thread_stream) {
  Marks marks;
  marks.launch(1, cudaStreamPerThread);
  MarkArguments arguments(marks, 2);
  const auto launch = DRIVER_AS(cuLaunchKernel, cuLaunchKernel_ptsz);
  CHECK(launch(mark_function(), 1, 1, 1, 32, 1, 1, 0, nullptr, arguments.pointers, nullptr));
  marks.expect("mark", arguments.value++);
  const CUlaunchConfig config = one_warp();
  const auto launch_ex = DRIVER_AS(cuLaunchKernelEx, cuLaunchKernelEx_ptsz);
  CHECK(launch_ex(&config, mark_function(), arguments.pointers, nullptr));
  marks.expect("mark", arguments.value);
  marks.verify();
}

// A refused launch must give the program its own error, and leave later launches alone.
CASE(refused_launch) {
  Marks marks;
  MarkArguments arguments(marks, 9);
  EXPECT(DRIVER(cuLaunchKernel)(mark_function(), 1, 1, 1, 2048, 1, 1, 0, nullptr,
                                arguments.pointers, nullptr) == CUDA_ERROR_INVALID_VALUE);
  marks.launch(1);
  marks.verify();
}

KERNEL void mark_through_shared(uint32_t* slots, uint32_t value, uint32_t bytes) {
  extern __shared__ uint32_t dynamic_words[];
  uint32_t* const last_row = dynamic_words + bytes / sizeof(uint32_t) - 32;
  last_row[threadIdx.x] = value;
  __syncthreads();
  slots[value] = last_row[31 - threadIdx.x];
}

CASE(function_attributes) {
  Marks marks;
  for (const uint32_t kibibytes : {50, 90}) {
    const uint32_t bytes = kibibytes * 1024;
    CHECK(cudaFuncSetAttribute(mark_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               bytes));
    mark_through_shared<<<1, 32, bytes>>>(marks.slots(), kibibytes, bytes);
    marks.expect("mark_through_shared", kibibytes);
    marks.verify();
  }
}

KERNEL void __launch_bounds__(1024, 2) mark_together(uint32_t* slots, uint32_t value) {
  cooperative_groups::this_grid().sync();
  slots[value] = value;
}

CASE(cooperative) {
  Marks marks;
  int multiprocessors = 0;
  int blocks_each = 0;
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, mark_together, 1024, 0));
  EXPECT(blocks_each == 2);
  const int blocks = multiprocessors * blocks_each;
  MarkArguments arguments(marks, 1);
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(mark_together), blocks, 1024,
                                    arguments.pointers, 0, nullptr));
  marks.expect("mark_together", 1, blocks * 1024);
  marks.verify();
}

// The mark is the cluster's size, as read from the next block's shared memory.
__device__ __forceinline__ void mark_cluster_size(uint32_t* slots) {
  __shared__ uint32_t size;
  const auto cluster = cooperative_groups::this_cluster();
  size = cluster.num_blocks();
  cluster.sync();
  const uint32_t value =
      *cluster.map_shared_rank(&size, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
  slots[value] = value;
}

KERNEL void any_cluster(uint32_t* slots) { mark_cluster_size(slots); }
KERNEL void __cluster_dims__(2) fixed_cluster(uint32_t* slots) { mark_cluster_size(slots); }

CASE(clusters) {
  Marks marks;
  fixed_cluster<<<4, 32>>>(marks.slots());
  marks.expect("fixed_cluster", 2, 4 * 32);

  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{8, 32, 0, nullptr, &attribute, 1};
  CHECK(cudaLaunchKernelEx(&config, any_cluster, marks.slots()));
  marks.expect("any_cluster", 4, 8 * 32);
  marks.verify();
}

KERNEL void mark_successor(uint32_t* slots, uint32_t previous) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  const uint32_t value = slots[previous] + 1;
  slots[value] = value;
}

CASE(programmatic_dependency) {
  Marks marks;
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 32, 0, new_stream(), &attribute, 1};
  for (uint32_t previous = 0; previous < 4; ++previous) {
    CHECK(cudaLaunchKernelEx(&config, mark_successor, marks.slots(), previous));
    marks.expect("mark_successor", previous + 1);
  }
  marks.verify();
}
