#include "twins.cuh"

void run_twin(void (*kernel)(CUtensorMap, Global), const Shape& shape) {
  const DeviceArray<u32> data(kWords), flags(kWords), out(kWords);
  const CUtensorMap map =
      tensor_map(data.data(), kWords / kMapColumns, kMapColumns, 1, kMapColumns);
  const Global global{data.data(), flags.data(), out.data(), nullptr};

  cudaLaunchAttribute attribute{};
  cudaLaunchConfig_t config{shape.blocks, shape.threads, 0, nullptr, &attribute, 0};
  CHECK(cudaStreamCreate(&config.stream));
  if (shape.start == Start::kCooperative) {
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    config.numAttrs = 1;
  } else if (shape.cluster.x * shape.cluster.y > 1) {
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {shape.cluster.x, shape.cluster.y, 1};
    config.numAttrs = 1;
  }

  const auto start = [&] { CHECK(cudaLaunchKernelEx(&config, kernel, map, global)); };
  if (shape.start != Start::kInGraph) return watched(start);

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal));
  start();
  CHECK(cudaStreamEndCapture(config.stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  watched([&] {
    for (int replay = 0; replay < 2; ++replay) CHECK(cudaGraphLaunch(executable, config.stream));
  });
}
