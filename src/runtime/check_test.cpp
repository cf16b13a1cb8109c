// The runtime under `warplens check`, with a detector that the tests control.
#include <latch>

#include "report/read/journals.h"
#include "report/sampling.h"
#include "runtime/testing/fake_cubin.h"
#include "runtime/testing/runtime_fixture.h"
#include "support/testing.h"

namespace warplens::runtime::fake {
namespace {

using report::ExitStatus;
using report::Finding;
using report::Skipped;
using report::Unchecked;
using ::testing::Field;

auto only_reason(const char* text) {
  return ElementsAre(Field(&Unchecked::reason, HasSubstr(text)));
}

/// Finds one race for each record of a kernel named "racy", and none in others.
class FakeDetector final : public Detector {
 public:
  FakeDetector(std::string kernel, analysis::race::CheckOptions options,
               std::function<void()> on_add)
      : race_{.kind = "write-after-write", .kernel = std::move(kernel), .count = 0},
        options_(std::move(options)),
        on_add_(std::move(on_add)) {}

  void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) override {
    const std::unique_lock lock = look_at(sites, batch);
    if (race_.kernel == "racy" && race_.count == 0) options_.on_finding(race_);
    race_.count += batch.heads().size();
  }

  Look look(uint64_t, uint64_t) override { return {}; }

  analysis::Findings finish(const trace::Outcome&) override {
    if (race_.kernel == "racy") return {.findings = {race_}};
    return {};
  }

 private:
  std::unique_lock<std::mutex> look_at(std::span<const trace::Site> sites,
                                       const trace::RecordBatch& batch) {
    if (on_add_) on_add_();
    std::unique_lock lock(mutex_);
    size_t word = 0;
    for (const trace::RecordHead& head : batch.heads()) {
      const uint32_t index = seen_[head.warp]++;
      const uint32_t words = sites[head.site].payload_words();
      ensure(words == 0 || batch.words()[word] == expected_value(head.warp, index, 0),
             "a warp's records come in order");
      word += words;
    }
    return lock;
  }

  std::mutex mutex_;
  std::map<uint64_t, uint32_t> seen_;
  Finding race_;
  const analysis::race::CheckOptions options_;
  const std::function<void()> on_add_;
};

class Check : public RuntimeTest {
 protected:
  Check() {
    must(report::prepare_journals(results_.path()));
    settings_.results_dir = results_.path();
    environment_.make_detector = [this](const auto&, const trace::LaunchInfo& info, auto options) {
      return std::make_unique<FakeDetector>(info.unmangled_name, std::move(options), on_add_);
    };
  }

  report::Report so_far() const {
    report::Collector collector;
    report::read_journals(results_.path(), collector);
    return collector.report();
  }

  report::Report at_exit() {
    synchronize();
    exit_program();
    return so_far();
  }

  Launch with_dynamic_shared(CUfunction function) {
    function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 64;
    Launch shaped{function, &out_};
    shaped.config.dynamic_shared_bytes = 64;
    return shaped;
  }

  Folder results_;
  std::function<void()> on_add_;
};

TEST_F(Check, EveryRecordIsCheckedInOrderAndNoFileIsLeft) {
  const CUfunction racy = kernel("racy");
  for (int i = 0; i < 3; ++i) launch({racy, &out_, 2000});
  launch({kernel("k"), &out_});
  synchronize();
  const report::Report found = so_far();
  EXPECT_THAT(found.findings, ElementsAre(Field(&Finding::count, 3 * 4 * 2000)));
  EXPECT_THAT(found.unchecked, IsEmpty());
  EXPECT_EQ(found.launches, 4);
  EXPECT_EQ(found.kernels, 2);
  EXPECT_THAT(folder_.files(""), IsEmpty());
}

TEST_F(Check, TracesCanBeSavedAsWell) {
  settings_.saved_traces_dir = folder_.path();
  launch({kernel("k"), &out_});
  EXPECT_EQ(at_exit().exit_status(), ExitStatus::kClean);
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
  EXPECT_THAT(folder_.files(""), SizeIs(1));
}

TEST_F(Check, RingsAreCheckedInParallel) {
  std::latch both_inside(2);
  std::atomic<int> calls = 0;
  on_add_ = [&] {
    if (calls++ < 2) both_inside.arrive_and_wait();
  };
  launch({kernel("k"), &out_});
  EXPECT_EQ(at_exit().exit_status(), ExitStatus::kClean);
}

TEST_F(Check, AFindingIsSavedBeforeItsLaunchEnds) {
  launch({kernel("waiter"), &out_});
  EXPECT_THAT(so_far().unchecked, only_reason("its end was not seen"));
  release_waiter();
  synchronize();
  EXPECT_EQ(so_far().exit_status(), ExitStatus::kClean);

  std::atomic<int> calls = 0;
  std::latch resume(1);
  on_add_ = [&] {
    if (calls++ > 0) resume.wait();
  };
  launch({kernel("racy"), &out_});
  while (so_far().findings.empty()) std::this_thread::yield();
  EXPECT_THAT(so_far().unchecked, only_reason("its end was not seen"));
  resume.count_down();
  EXPECT_THAT(at_exit().findings, ElementsAre(Field(&Finding::count, 20)));
}

TEST_F(Check, AnExceptionOfTheCheckerIsUnchecked) {
  on_add_ = [] { throw std::runtime_error("no memory"); };
  launch({kernel("k"), &out_, 2000});
  EXPECT_THAT(at_exit().unchecked, ElementsAre(Unchecked{"k", "the checker failed: no memory"}));
}

TEST_F(Check, ANativeKernelIsUnchecked) {
  launch({kernel("unrewritable"), &out_});
  EXPECT_THAT(at_exit().unchecked, only_reason("without probes: it has an odd instruction"));
}

TEST_F(Check, AFaultIsUnchecked) {
  launch({kernel("faulter"), &out_});
  EXPECT_THAT(at_exit().unchecked, only_reason("faulted"));
}

TEST_F(Check, ARefusedLaunchIsUnchecked) {
  Launch too_large{kernel("k"), &out_};
  too_large.config.dynamic_shared_bytes = 1 << 30;
  EXPECT_NE(launch(too_large), CUDA_SUCCESS);
  EXPECT_EQ(at_exit().exit_status(), ExitStatus::kUnchecked);
}

TEST_F(Check, AGraphThatTheDeviceMayLaunchIsUnchecked) {
  CUgraph_st graph;
  CUgraphExec_st exec;
  add_kernel_node(graph, {kernel("k"), &out_});
  instantiate(exec, graph, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
  EXPECT_THAT(at_exit().unchecked, only_reason("from the device"));
}

TEST_F(Check, NarrowingIsSkippedAndStaysClean) {
  settings_.kernel_filters = {"wanted"};
  settings_.launches.count = 1;
  const CUfunction wanted = kernel("wanted"), racy = kernel("racy");
  for (int i = 0; i < 3; ++i) {
    launch({wanted, &out_});
    launch({racy, &out_});
  }
  const report::Report found = at_exit();
  EXPECT_EQ(found.exit_status(), ExitStatus::kClean);
  EXPECT_THAT(found.skipped, ElementsAre(Field(&Skipped::count, 3), Field(&Skipped::count, 2)));
}

TEST_F(Check, OnlyTheFirstLaunchesOfEachKernelAndShapeAreChecked) {
  settings_.launches.per_shape = 2;
  const CUfunction k = kernel("k");
  const Launch plain{k, &out_};
  std::vector<Launch> shapes{
      plain, plain, plain, plain, with_dynamic_shared(k), {kernel("other"), &out_}};
  shapes[1].config.grid = {1, 2, 1};
  shapes[2].config.block = {32, 2, 1};
  shapes[3].config.cluster = {2, 1, 1};
  shapes[3].path = Path::kEx;
  for (const Launch& shape : shapes) {
    for (int i = 0; i < 10; ++i) ASSERT_EQ(launch(shape), CUDA_SUCCESS);
  }
  const report::Report found = at_exit();
  EXPECT_EQ(found.exit_status(), ExitStatus::kClean);
  EXPECT_EQ(found.launches, 6 * 2);
  EXPECT_THAT(found.skipped, ElementsAre(report::skipped_repeats(2, 6 * 8)));
}

TEST_F(Check, ARepeatAsksTheDriverNothingOnceCapturesHaveEnded) {
  static int questions;
  static const auto is_capturing = Cuda::driver().cuStreamIsCapturing;
  environment_.driver.cuStreamIsCapturing = [](CUstream stream, CUstreamCaptureStatus* status) {
    ++questions;
    return is_capturing(stream, status);
  };
  settings_.launches.per_shape = 1;
  const CUfunction k = kernel("k");
  const CUstream first = cuda_.create_stream(), second = cuda_.create_stream();
  CUgraph_st graphs[2];
  begin_capture(first, graphs[0]);
  begin_capture(second, graphs[1]);
  end_capture(first);
  launch({.function = k, .out = &out_, .stream = second});
  end_capture(second);
  launch({k, &out_});
  synchronize();
  questions = cuda_.stream_operations = 0;
  launch({k, &out_});
  EXPECT_THAT(so_far().skipped, ElementsAre(report::skipped_repeats(1, 1)));
  for (int i = 0; i < 99; ++i) launch({k, &out_});
  EXPECT_EQ(questions + cuda_.stream_operations, 0);
  EXPECT_THAT(at_exit().skipped, ElementsAre(report::skipped_repeats(1, 100)));
}

TEST_F(Check, ShapesAreCountedInsideTheWindow) {
  settings_.launches = {.skip = 3, .count = 6, .per_shape = 2};
  const CUfunction k = kernel("k");
  for (int i = 0; i < 11; ++i) launch({k, &out_});
  const report::Report found = at_exit();
  EXPECT_EQ(found.launches, 2);
  EXPECT_THAT(found.skipped, testing::UnorderedElementsAre(report::skipped_repeats(2, 4),
                                                           Field(&Skipped::count, 5)));
}

TEST_F(Check, OtherCodeUnderAnOldHandleAndNameIsNoRepeat) {
  settings_.launches.per_shape = 1;
  const CUfunction old = kernel("k");
  launch({old, &out_});
  synchronize();
  cuda_.unload(old->module);
  ASSERT_EQ(kernel("k", "variant 8"), old);
  launch({old, &out_});
  EXPECT_EQ(at_exit().launches, 2);
}

TEST_F(Check, GraphNodesCountAsLaunchesOfTheirShape) {
  settings_.launches.per_shape = 2;
  const CUfunction racy = kernel("racy");
  CUgraph_st graph;
  CUgraphExec_st exec;
  for (int i = 0; i < 3; ++i) add_kernel_node(graph, {racy, &out_});
  add_kernel_node(graph, {kernel("k"), &out_});
  instantiate(exec, graph);
  for (int i = 0; i < 2; ++i) launch_graph(exec);
  synchronize();
  cuda_.stream_operations = 0;
  launch_graph(exec);
  // Only the event that orders replays is waited for and recorded.
  EXPECT_LE(cuda_.stream_operations, 2);
  launch({racy, &out_});
  const report::Report found = at_exit();
  EXPECT_THAT(found.findings, ElementsAre(Field(&Finding::count, 2 * 20)));
  EXPECT_EQ(found.launches, 4);
  EXPECT_THAT(found.skipped, ElementsAre(report::skipped_repeats(2, 9)));
}

TEST_F(Check, ClustersAreSkippedOnlyInAGridThatHasMoreThanItsEnds) {
  const CUfunction k = kernel("sampled");
  launch({k, &out_, 1, {.grid = {4, 2, 1}}});
  launch({k, &out_, 1, {.grid = {16, 1, 1}, .cluster = {2, 1, 1}}, nullptr, Path::kEx});
  synchronize();
  EXPECT_THAT(so_far().skipped, IsEmpty());
  launch({k, &out_, 1, {.grid = {3, 3, 1}}});
  const report::Report found = at_exit();
  EXPECT_EQ(found.exit_status(), ExitStatus::kClean);
  EXPECT_THAT(found.skipped, ElementsAre(AllOf(Field(&Skipped::reason, HasSubstr("last 4 CTAs")),
                                               Field(&Skipped::count, 1))));
}

TEST(ShapeCounts, ShapesThatNeverRepeatAreAllChosenAndLeaveRoomForOneThatDoes) {
  const auto counts = std::make_unique<ShapeCounts>(1);
  const Kernel kernel;
  for (uint32_t width = 1; width < 4 * ShapeCounts::kCapacity; ++width) {
    ASSERT_TRUE(counts->try_count(kernel, {.grid = {width, 1, 1}}));
  }
  const LaunchConfig steady{.grid = {1, 2, 3}};
  EXPECT_TRUE(counts->try_count(kernel, steady));
  EXPECT_FALSE(counts->try_count(kernel, steady));
}

TEST(ShapeCounts, ThreadsShareTheLimit) {
  const auto counts = std::make_unique<ShapeCounts>(3);
  const Kernel kernel;
  std::atomic<int> chosen = 0;
  const auto count = [&] {
    for (uint32_t i = 0; i < 10'000; ++i) chosen += counts->try_count(kernel, {.grid = {i / 10}});
  };
  std::jthread other(count);
  count();
  other.join();
  EXPECT_EQ(chosen, 3 * 1000);
}

TEST_F(Check, WithSharedMemoryAloneALaunchThatHasNoneIsNotRewritten) {
  settings_.selection.shared_memory_only = true;
  const CUfunction racy = kernel("racy");
  launch({racy, &out_});
  EXPECT_EQ(so_far().exit_status(), ExitStatus::kClean);
  for (int i = 1; i < 100; ++i) launch({racy, &out_});
  synchronize();
  EXPECT_EQ(rewrites_, 0);
  EXPECT_EQ(cuda_.stream_operations, 0);

  launch(with_dynamic_shared(racy));
  const CUfunction with_static = kernel("racy", "variant 8");
  with_static->attributes[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = 4;
  launch({with_static, &out_});
  const report::Report found = at_exit();
  EXPECT_THAT(found.findings, ElementsAre(Field(&Finding::count, 2 * 20)));
  EXPECT_EQ(found.launches, 102);
  EXPECT_THAT(found.skipped, ElementsAre(Skipped{std::string(report::kGlobalMemorySkipped), 102}));
}

TEST_F(Check, AGraphNodeGetsProbesWhileItHasSharedMemory) {
  settings_.selection.shared_memory_only = true;
  CUgraph_st graph;
  CUgraphExec_st exec;
  const CUfunction racy = kernel("racy");
  const CUgraphNode node = add_kernel_node(graph, {racy, &out_});
  instantiate(exec, graph);
  launch_graph(exec);
  EXPECT_EQ(rewrites_, 0);
  for (const Launch& next : {with_dynamic_shared(racy), Launch{racy, &out_}}) {
    synchronize();
    ASSERT_EQ(set_kernel_node(exec, node, next), CUDA_SUCCESS);
    launch_graph(exec);
  }
  const report::Report found = at_exit();
  EXPECT_THAT(found.findings, ElementsAre(Field(&Finding::count, 20)));
  EXPECT_THAT(found.unchecked, IsEmpty());
  EXPECT_EQ(found.launches, 3);
}

}  // namespace
}  // namespace warplens::runtime::fake
