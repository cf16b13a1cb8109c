// Choosing launches: by count, by NVTX range and by the profiler calls.
#include <thread>

#include "runtime/nvtx.h"
#include "runtime/testing/runtime_fixture.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace warplens::runtime::fake {
namespace {

class Choice : public RuntimeTest {
 protected:
  /// The launch ids of the traces, which must all be whole.
  std::vector<uint64_t> traced() {
    synchronize();
    std::vector<uint64_t> ids;
    for (const ReadTrace& trace : folder_.traces()) {
      EXPECT_EQ(trace.summary(), kWhole);
      ids.push_back(trace.launch.grid_launch_id);
    }
    return ids;
  }

  void driver_call(CUpti_CallbackId id) {
    cuda_.call(id, nullptr, [] { return CUDA_SUCCESS; });
  }

  bool replays_natively() {
    const int before = cuda_.runs_with_probes;
    launch_graph(exec_);
    synchronize();
    return cuda_.runs_with_probes == before;
  }

  CUgraph_st graph_;
  CUgraphExec_st exec_;
};

TEST_F(Choice, SkipAndCountGoByTheSelectedKernels) {
  settings_.kernel_regex = "^k$";
  settings_.launches = {.skip = 2, .count = 2};
  const CUfunction k = kernel("k");
  const CUfunction other = kernel("kk");
  for (int round = 0; round < 5; ++round) {
    launch({other, &out_});
    launch({k, &out_});
    synchronize();
    EXPECT_EQ(cuda_.last_launched == k, round != 2 && round != 3) << round;
  }
  EXPECT_THAT(traced(), ElementsAre(5, 7));
  EXPECT_THAT(log_lines("LAUNCH"), SizeIs(10));
}

TEST_F(Choice, ALaunchThatIsPassedOverLeavesOnlyItsLineAndEvent) {
  settings_.launches.skip = 9;
  settings_.dump_cubin = true;
  settings_.kernel_events = trace::KernelEvents::kNoStack;
  const CUfunction k = kernel("k");
  launch({k, &out_});
  launch({k, &out_});
  launch({.function = k, .out = &out_, .path = Path::kLegacyGrid});
  exit_program();
  EXPECT_EQ(cuda_.stream_operations, 0);
  EXPECT_THAT(folder_.files("kernel_"), IsEmpty());
  EXPECT_THAT(folder_.lines(R"("kernel_checksum":"7")", "cutracer_kernel_events_"), SizeIs(3));
  EXPECT_THAT(log_lines("no launch was chosen"), ElementsAre(HasSubstr("only 3")));
}

TEST_F(Choice, ProfilerCallsOfTheDriver) {
  settings_.launches = {.skip = 1, .profiler_api = true};
  const CUfunction k = kernel("k");
  launch({k, &out_});
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
  launch({k, &out_});
  launch({k, &out_});
  driver_call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
  launch({k, &out_});
  EXPECT_THAT(traced(), ElementsAre(2));
}

TEST_F(Choice, ProfilerCallsOfTheRuntimeLibrary) {
  settings_.launches.profiler_api = true;
  const CUfunction k = kernel("k");
  for (const auto id : {CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000,
                        CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStop_v4000}) {
    launch({k, &out_});
    runtime().on_callback(CUPTI_CB_DOMAIN_RUNTIME_API, id, nullptr);
  }
  launch({k, &out_});
  EXPECT_THAT(traced(), ElementsAre(1));
}

TEST_F(Choice, ReplaysWithNoChosenNodeRunWithoutProbes) {
  settings_.launches = {.skip = 3, .count = 1};
  const CUfunction k = kernel("k");
  add_kernel_node(graph_, {k, &out_});
  add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);
  EXPECT_TRUE(replays_natively());
  EXPECT_EQ(out_, 7U);
  EXPECT_FALSE(replays_natively());
  EXPECT_TRUE(replays_natively());
  EXPECT_THAT(traced(), ElementsAre(3));
  EXPECT_THAT(log_lines("LAUNCH"), SizeIs(6));
  destroy(exec_);
  EXPECT_THAT(cuda_.own_graphs, IsEmpty());
}

TEST_F(Choice, AnEditedGraphRunsAsEditedAndItsUnchosenRecordsAreDiscarded) {
  settings_.launches.skip = 1;
  const CUfunction k = kernel("k");
  const CUgraphNode node = add_kernel_node(graph_, {k, &out_});
  instantiate(exec_, graph_);
  uint32_t other = 0;
  set_kernel_node(exec_, node, {k, &other, 5000});  // Far more than the rings hold.
  EXPECT_FALSE(replays_natively());
  EXPECT_EQ(out_, 0U);
  EXPECT_EQ(other, 7U);
  set_kernel_node(exec_, node, {k, &other});
  launch_graph(exec_);
  EXPECT_THAT(traced(), ElementsAre(1));
}

TEST_F(Choice, AnEditOfAnotherKindOfNodeEndsTheTwinToo) {
  settings_.launches.skip = 1;
  add_kernel_node(graph_, {kernel("k"), &out_});
  instantiate(exec_, graph_);
  ASSERT_THAT(cuda_.own_graphs, SizeIs(1));
  cuGraphExecMemsetNodeSetParams_params edit{.hGraphExec = &exec_};
  cuda_.call(CUPTI_DRIVER_TRACE_CBID_cuGraphExecMemsetNodeSetParams, &edit,
             [] { return CUDA_SUCCESS; });
  EXPECT_THAT(cuda_.own_graphs, IsEmpty());
}

TEST_F(Choice, AGraphThatCannotHaveATwinIsStillChosenFrom) {
  settings_.launches.skip = 1;
  CUgraph_st body;
  add_kernel_node(body, {kernel("k"), &out_});
  add_loop_node(graph_, body, 1);
  instantiate(exec_, graph_);
  launch_graph(exec_);
  launch_graph(exec_);
  EXPECT_THAT(traced(), ElementsAre(1));
}

// The oracle for our declarations is NVIDIA's own implementation, where the toolkit has it.
#ifdef NVTX_VERSION

class Nvtx : public Choice {
 protected:
  Nvtx() {
    nvtxMarkA("so that NVTX has started");
    EXPECT_TRUE(watch_nvtx(NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable), "step"));
  }

  static nvtxEventAttributes_t named(nvtxMessageType_t type, nvtxMessageValue_t message) {
    return {.version = NVTX_VERSION,
            .size = sizeof(nvtxEventAttributes_t),
            .messageType = type,
            .message = message};
  }
};

TEST_F(Nvtx, OnlyLaunchesInsideTheRangeAreTraced) {
  settings_.launches.nvtx_range = "step";
  const CUfunction k = kernel("k");
  nvtxRangePushA("steps");
  launch({k, &out_});
  nvtxRangePushA("step");
  nvtxRangePushA("step");
  nvtxRangePop();
  nvtxRangePushA("inner");
  launch({k, &out_});
  nvtxRangePop();
  std::jthread([&, context = Cuda::current()] {
    Cuda::make_current(context);
    launch({k, &out_});
  }).join();
  nvtxRangePop();
  launch({k, &out_});
  nvtxRangePop();
  EXPECT_THAT(traced(), ElementsAre(1, 2));
}

TEST_F(Nvtx, StartedRangesMayOverlap) {
  const nvtxRangeId_t wanted = nvtxRangeStartW(L"step");
  nvtxRangeEnd(nvtxRangeStartA("other"));
  EXPECT_TRUE(is_in_nvtx_range());
  nvtxRangeEnd(wanted);
  EXPECT_FALSE(is_in_nvtx_range());
}

TEST_F(Nvtx, EachDomainHasItsOwnStack) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  const auto wanted = named(NVTX_MESSAGE_TYPE_REGISTERED,
                            {.registered = nvtxDomainRegisterStringA(domain, "step")});
  const auto other = named(NVTX_MESSAGE_TYPE_ASCII, {.ascii = "other"});
  nvtxRangePushEx(&other);
  EXPECT_FALSE(is_in_nvtx_range());
  nvtxDomainRangePushEx(domain, &wanted);
  nvtxRangePop();
  EXPECT_LT(nvtxRangePop(), 0);
  EXPECT_TRUE(is_in_nvtx_range());
  nvtxDomainRangePop(nvtxDomainCreateA("library"));
  EXPECT_FALSE(is_in_nvtx_range());
}

#endif

}  // namespace
}  // namespace warplens::runtime::fake
