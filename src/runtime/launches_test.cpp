#include <thread>

#include "runtime/testing/runtime_fixture.h"

namespace warplens::runtime::fake {
namespace {

using Launches = RuntimeTest;

class EveryPath : public RuntimeTest, public ::testing::WithParamInterface<Path> {};

TEST_P(EveryPath, IsTracedAndWrittenWhenTheProgramSynchronizes) {
  ASSERT_EQ(launch({.function = kernel("k"), .out = &out_, .path = GetParam()}), CUDA_SUCCESS);
  ASSERT_EQ(synchronize(), CUDA_SUCCESS);
  EXPECT_EQ(out_, 7U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

INSTANTIATE_TEST_SUITE_P(Launches, EveryPath,
                         ::testing::Values(Path::kPlain, Path::kPlainPerThread, Path::kEx,
                                           Path::kExPerThread, Path::kCooperative,
                                           Path::kCooperativePerThread));

TEST_F(Launches, PackedArgumentsAreExtended) {
  const CUfunction k = kernel("k");
  launch({.function = k, .out = &out_, .packed = true});
  launch({.function = k, .out = &out_, .path = Path::kEx, .packed = true});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole));
}

TEST_F(Launches, PerThreadLaunchDoesNotQueueBehindTheLegacyStream) {
  start();
  const CUmodule module = load_module("kernel waiter 16 kernel k 16 variant 7");
  uint32_t other = 0;
  launch({get_function(module, "waiter"), &out_});
  launch({.function = get_function(module, "k"), .out = &other, .path = Path::kPlainPerThread});
  synchronize(Cuda::current()->per_thread);
  EXPECT_EQ(read_trace(folder_.path() / "kernel_7_iter0_k.wlt").summary(), kWhole);
  release_waiter();
}

class WaitingKernel : public RuntimeTest {
 protected:
  void run_before_its_releaser(const std::string& variables = "") {
    start();
    const CUmodule module =
        load_module("kernel waiter 16 kernel releaser 16 variant 7 " + variables);
    launch({.function = get_function(module, "waiter"), .out = &out_});
    launch({.function = get_function(module, "releaser"),
            .out = &out_,
            .stream = cuda_.create_stream()});
    synchronize();
  }
};

TEST_F(WaitingKernel, MayWaitForOneThatIsLaunchedLater) {
  run_before_its_releaser();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole));
}

TEST_F(WaitingKernel, MayBeUnselectedAndWaitForASelectedOne) {
  settings_.kernel_filters = {"releaser"};
  run_before_its_releaser();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(WaitingKernel, MayShareItsModuleWithALargeUninitialisedArray) {
  run_before_its_releaser("array scratch");
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole));
}

TEST_F(Launches, LargeInitialisedTableIsNotAllocatedForKernelsThatNeverRun) {
  launch({kernel("k", "kernel idle 16 variant 7 table weights"), &out_});
  EXPECT_EQ(cuda_.count_loaded_clones(), 1U);
}

TEST_F(Launches, HeaderAndLogDescribeTheLaunch) {
  settings_.dump_cubin = true;
  const CUfunction k = kernel("_Z5scalePji");
  k->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 1000;
  k->attributes[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = 24;
  launch({.function = k,
          .out = &out_,
          .config = {{2, 3, 1}, {32, 2, 1}, {2, 1, 1}, 1000},
          .path = Path::kEx});
  synchronize();

  const ReadTrace trace = folder_.traces().at(0);
  EXPECT_EQ(trace.file_name, "kernel_7_iter0__Z5scalePji.wlt");
  EXPECT_EQ(trace.summary(), "complete: 12 warps x 5");
  EXPECT_EQ(trace.launch.cluster, (Dim3{2, 1, 1}));
  EXPECT_EQ(trace.launch.cluster_source, "launch_attribute");
  EXPECT_EQ(trace.launch.cubin_path, folder_.path() / "kernel_7__Z5scalePji.cubin");
  EXPECT_THAT(folder_.lines("", "kernel_7__Z5"), ElementsAre("kernel _Z5scalePji 16 variant 7"));
  EXPECT_THAT(
      log_lines("LAUNCH"),
      ElementsAre(::testing::MatchesRegex(
          "CUTracer: CTX 0x[0-9a-f]{16} - LAUNCH - Kernel pc 0x[0-9a-f]{16} - Kernel name "
          "scale\\(unsigned int\\*, int\\) - kernel hash 0x7 - kernel launch id 0 - grid size "
          "2,3,1 - block size 32,2,1 - nregs 16 - shmem 1024 - cuda stream id 0")));
}

TEST_F(Launches, CloneFollowsTheOriginalsAttributes) {
  const CUfunction k = kernel("k");
  launch({k, &out_});
  k->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = 2;
  k->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = 1;
  k->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = 1;
  set_cache_config(k, CU_FUNC_CACHE_PREFER_L1);
  launch({k, &out_});
  synchronize();

  const CUfunction clone = cuda_.last_launched;
  ASSERT_NE(clone, k);
  EXPECT_EQ(clone->attributes[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH], 2);
  EXPECT_EQ(clone->cache_config, CU_FUNC_CACHE_PREFER_L1);
  EXPECT_EQ(folder_.traces().at(1).launch.cluster_source, "required_function_attribute");
}

TEST_F(Launches, CloneSharesVariablesAndSeesNewConstants) {
  const CUfunction k = kernel("k", "variant 7 global counter constant scale");
  for (const uint32_t scale : {100, 200}) {
    k->module->variables["scale"] = scale;
    launch({k, &out_});
    synchronize();
    EXPECT_EQ(out_, scale + 7);
  }
  EXPECT_EQ(k->module->variables["counter"], 2U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole));
}

TEST_F(Launches, UnselectedKernelIsOnlyLoggedButCounted) {
  settings_.kernel_filters = {"wanted"};
  const CUfunction other = kernel("other");
  launch({other, &out_});
  launch({other, &out_});
  EXPECT_EQ(cuda_.stream_operations, 0);
  EXPECT_EQ(rewrites_, 0);
  EXPECT_THAT(log_lines("LAUNCH"), AllOf(SizeIs(2), Each(Not(HasSubstr("kernel hash")))));

  launch({kernel("wanted"), &out_});
  synchronize();
  ASSERT_THAT(folder_.summaries(), ElementsAre(kWhole));
  EXPECT_EQ(folder_.traces()[0].launch.grid_launch_id, 2U);
}

TEST_F(Launches, LogLinesArriveWithoutAFlush) {
  settings_.modes = {};
  launch({kernel("k"), &out_});
  spin_until([&] { return !folder_.lines("LAUNCH").empty(); });
  EXPECT_THAT(folder_.files("kernel_"), IsEmpty());
}

TEST_F(Launches, KernelEventsGiveUnselectedKernelsAChecksum) {
  settings_.kernel_filters = {"nothing"};
  settings_.kernel_events = trace::KernelEvents::kNoStack;
  launch({kernel("k"), &out_});
  EXPECT_THAT(log_lines("LAUNCH"), ElementsAre(HasSubstr("kernel hash 0x7")));
  EXPECT_THAT(folder_.lines("", "cutracer_kernel_events_"),
              ElementsAre(R"({"block":[64,1,1],"grid":[2,1,1],"kernel_checksum":"7",)"
                          R"("kernel_launch_id":0,"kernel_name":"k","nregs":16,"shmem":0,)"
                          R"("stream_id":0,"type":"kernel_launch"})"));
  EXPECT_EQ(rewrites_, 0);
}

TEST_F(Launches, ThreadsShareOneRewriteAndKeepTheirRecordsApart) {
  constexpr uint32_t kThreads = 4;
  const CUfunction k = kernel("k");
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (uint32_t i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, context = Cuda::current()] {
      Cuda::make_current(context);
      const CUstream stream = cuda_.create_stream();
      for (int round = 0; round < 10; ++round) {
        launch({.function = k, .out = &out_, .records = 200, .stream = stream});
      }
      synchronize(stream);
    });
  }
  threads.clear();
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(40), Each("complete: 4 warps x 200")));
  EXPECT_EQ(rewrites_, 1);
}

TEST_F(Launches, MoreLaunchesThanMayBeInFlightAllArrive) {
  const CUfunction waiter = kernel("waiter");
  std::atomic<int> launched = 0;
  const std::jthread releaser([&] {
    spin_until([&] { return launched == 1024; });
    release_waiter();
  });
  for (; launched < 1100; ++launched) launch({waiter, &out_, 1, {}});
  synchronize();
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(1100), Each("complete: 1 warps x 1")));
}

TEST_F(Launches, RefusedLaunchLeavesNoTrace) {
  const CUfunction k = kernel("k");
  EXPECT_EQ(launch({k, &out_, 5, {.dynamic_shared_bytes = 1 << 20}}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch({kernel("unrewritable"), &out_, 5, {.grid = {}}}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch({nullptr, &out_}), CUDA_ERROR_INVALID_HANDLE);
  launch({k, &out_});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(Launches, TraceSaysSoWhenNoProbeRan) {
  cuda_.ignores_redirection = true;
  launch({kernel("k"), &out_});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("incomplete: no probe ran")));
}

TEST_F(Launches, UnverifiedArchitectureIsWarnedOfOnce) {
  launch({kernel("verified"), &out_});
  EXPECT_THAT(log_lines("unverified"), IsEmpty());
  launch({kernel("a", "sm 80"), &out_});
  launch({kernel("b", "sm 80"), &out_});
  EXPECT_THAT(log_lines("unverified"), ElementsAre(HasSubstr("sm_80")));
}

TEST_F(Launches, ACloneLeavesOutTheOtherKernelsOfItsModuleIfItCan) {
  settings_.kernel_filters = {"k", "inseparable"};
  launch({kernel("k", "variant 1 kernel other 8"), &out_});
  EXPECT_EQ(cuda_.isolated_kernels, 1);
  launch({kernel("inseparable", "variant 2 kernel other 8"), &out_});
  cuda_.refuses_isolated_kernels = true;
  launch({kernel("k", "variant 3 kernel other 8"), &out_});
  synchronize();
  EXPECT_EQ(cuda_.isolated_kernels, 1);
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole, kWhole, kWhole));
  EXPECT_THAT(log_lines("with its whole module"),
              ElementsAre(HasSubstr("pointers to functions"), HasSubstr("did not load alone")));
}

class Fallback : public RuntimeTest {
 protected:
  /// Launches twice: each launch must run and get a trace, but the reason is logged once.
  void expect_native(Launch native, const std::string& reason) {
    native.out = &out_;
    ASSERT_EQ(launch(native), CUDA_SUCCESS);
    ASSERT_EQ(launch(native), CUDA_SUCCESS);
    synchronize();
    EXPECT_EQ(out_, 7U);
    EXPECT_EQ(cuda_.last_launched, native.function);
    EXPECT_THAT(folder_.summaries(),
                AllOf(SizeIs(2), Each(AllOf(HasSubstr("native: "), HasSubstr(reason)))));
    EXPECT_THAT(log_lines(reason), SizeIs(1));
  }
};

TEST_F(Fallback, RewriterRefuses) {
  expect_native({kernel("unrewritable")}, "odd instruction");
  EXPECT_EQ(folder_.traces().at(0).checksum, 7U);
  EXPECT_EQ(rewrites_, 1);
}

TEST_F(Fallback, RewriterThrows) { expect_native({kernel("buggy")}, "warplens bug"); }

TEST_F(Fallback, VariableCannotBeShared) {
  expect_native({kernel("k", "variant 7 hidden secret")}, "variable secret");
}

TEST_F(Fallback, BlockTooLargeForTheClone) {
  expect_native({.function = kernel("k"), .config = {.block = {1024, 1, 1}}}, "allows 512 threads");
}

TEST_F(Fallback, CooperativeGridNoLongerFits) {
  expect_native(
      {.function = kernel("k"), .config = {.grid = {8, 1, 1}}, .path = Path::kCooperative},
      "only 4 of its 8");
}

TEST_F(Fallback, HugeGrid) {
  expect_native({.function = kernel("k"), .config = {.grid = {1 << 30, 5, 1}}}, "2^32 blocks");
}

TEST_F(Fallback, LegacyLaunch) {
  expect_native({.function = kernel("k"), .path = Path::kLegacyGrid}, "cuLaunchGrid");
  EXPECT_EQ(folder_.traces().at(0).launch.block, (Dim3{64, 1, 1}));
}

TEST_F(Fallback, MultiDeviceLaunch) {
  expect_native({.function = kernel("k"), .path = Path::kMultiDevice}, "several devices");
}

TEST_F(Fallback, NoMemoryForRings) {
  cuda_.out_of_pinned_memory = true;
  expect_native({kernel("k")}, "cuMemHostAlloc");
}

TEST_F(Fallback, LaunchFromADestructorAfterExit) {
  const CUfunction k = kernel("k");
  exit_program();
  expect_native({k}, "the program is exiting");
}

TEST_F(Fallback, MissingNvdisasmGivesOneMessageWithTheRemedy) {
  const char* const before = std::getenv("WARPLENS_NVDISASM");
  const std::string restored = before ? before : "";
  ::setenv("WARPLENS_NVDISASM", (folder_.path() / "absent").c_str(), 1);
  environment_.rewriter = make_rewriter(settings_);
  launch({kernel("a"), &out_});
  launch({kernel("b"), &out_});
  ::setenv("WARPLENS_NVDISASM", restored.c_str(), 1);
  synchronize();
  EXPECT_THAT(folder_.summaries(), AllOf(SizeIs(2), Each(HasSubstr("native: WARPLENS_NVDISASM"))));
  EXPECT_THAT(log_lines("absent"), ElementsAre(HasSubstr("correct it")));
}

}  // namespace
}  // namespace warplens::runtime::fake
