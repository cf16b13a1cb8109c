#include "runtime/short_path.h"

#include <fmt/format.h>

#include "runtime/testing/runtime_fixture.h"

namespace warplens::runtime::fake {
namespace {

using ::testing::EndsWith;

class ShortPath : public RuntimeTest {
 protected:
  ShortPath() { settings_.kernel_filters = {"wanted"}; }

  /// Often enough for the next launch of it to take the short path.
  CUfunction familiar_kernel(const std::string& name) {
    const CUfunction function = kernel(name);
    for (int i = 0; i < kFirstLaunches; ++i) launch({function, &out_});
    return function;
  }

  static constexpr int kFirstLaunches = 2;
};

TEST_F(ShortPath, GivesTheSameLineForEveryCall) {
  const CUfunction k = familiar_kernel("k");
  k->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 1000;
  const CUstream stream = cuda_.create_stream();
  int id = kFirstLaunches;
  for (const Path path :
       {Path::kPlain, Path::kPlainPerThread, Path::kEx, Path::kExPerThread, Path::kCooperative}) {
    launch({k, &out_, 5, {{2, 3, 4}, {8, 5, 6}, {}, 700}, stream, path});
    EXPECT_THAT(
        log_lines("LAUNCH").at(id),
        EndsWith(fmt::format("Kernel name k - kernel launch id {} - grid size 2,3,4 - block "
                             "size 8,5,6 - nregs 16 - shmem 700 - cuda stream id {}",
                             id, reinterpret_cast<uintptr_t>(stream))));
    ++id;
  }
}

TEST_F(ShortPath, SharesIdsAndOrderWithSelectedLaunches) {
  const CUfunction other = familiar_kernel("other");
  const CUfunction wanted = kernel("wanted");
  for (int round = 0; round < 3; ++round) {
    launch({other, &out_});
    launch({wanted, &out_});
  }
  synchronize();
  ASSERT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole, kWhole));
  EXPECT_EQ(folder_.traces()[2].launch.grid_launch_id, 7U);
  const std::vector<std::string> lines = log_lines("LAUNCH");
  ASSERT_THAT(lines, SizeIs(8));
  EXPECT_THAT(lines[6], HasSubstr("name other - kernel launch id 6 "));
  EXPECT_THAT(lines[7], HasSubstr("name wanted - kernel hash 0x7 - kernel launch id 7 "));
}

TEST_F(ShortPath, ForgetsAHandleThatTheDriverReuses) {
  const CUfunction other = familiar_kernel("other");
  synchronize();
  cuda_.unload(other->module);
  const CUfunction wanted = kernel("wanted");
  ASSERT_EQ(wanted, other);
  launch({wanted, &out_});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(ShortPath, DoesNotCountACapturedLaunch) {
  const CUfunction k = familiar_kernel("k");
  const CUstream stream = cuda_.create_stream();
  CUgraph_st graph;
  begin_capture(stream, graph);
  launch({.function = k, .out = &out_, .stream = stream});
  end_capture(stream);
  EXPECT_THAT(log_lines("LAUNCH"), SizeIs(kFirstLaunches));
}

TEST_F(ShortPath, WritesAtOnceAfterExit) {
  const CUfunction k = familiar_kernel("k");
  exit_program();
  launch({k, &out_});
  EXPECT_THAT(folder_.lines("LAUNCH"), SizeIs(kFirstLaunches + 1));
}

TEST_F(ShortPath, LosesNoLineOfABurstThatIsLongerThanTheQueue) {
  cuLaunchKernel_params params{.f = familiar_kernel("k")};
  uint64_t correlation = 0;
  const CUpti_CallbackData call{.callbackSite = CUPTI_API_ENTER,
                                .functionParams = &params,
                                .context = Cuda::current(),
                                .correlationData = &correlation};
  constexpr uint32_t kLaunches = 3 * LaunchQueue::kCapacity;
  for (params.gridDimX = kFirstLaunches; params.gridDimX < kLaunches; ++params.gridDimX) {
    runtime().on_callback(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                          &call);
  }
  const std::vector<std::string> lines = log_lines("LAUNCH");
  ASSERT_EQ(lines.size(), kLaunches);
  for (uint32_t id = kFirstLaunches; id < kLaunches; ++id) {
    ASSERT_THAT(lines[id], HasSubstr(fmt::format("launch id {0} - grid size {0},", id)));
  }
}

TEST_F(ShortPath, IsAllThatAFrameworksLoopCallsBack) {
  start();
  const CUfunction k = cuda_.add_kernel(load_library("kernel k 16"), "k");
  const auto step = [&] {
    launch({get_function(k), &out_});
    synchronize();
  };
  for (int i = 0; i < 2000; ++i) get_function(k);
  step();
  std::vector<CUpti_CallbackId> seen;
  cuda_.subscribe(
      [&](CUpti_CallbackDomain, CUpti_CallbackId id, const void*) { seen.push_back(id); });
  step();
  cuda_.subscribe(std::bind_front(&Runtime::on_callback, &runtime()));
  EXPECT_THAT(seen, AllOf(SizeIs(2), Each(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)));
}

}  // namespace
}  // namespace warplens::runtime::fake
