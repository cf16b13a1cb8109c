// What the runtime writes besides traces: the main log and its mirror, histograms, ranks' folders.
#include "runtime/testing/runtime_fixture.h"
#include "support/testing.h"

namespace warplens::runtime::fake {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

class Reports : public RuntimeTest {
 protected:
  struct Printed {
    std::string out;
    std::string err;
  };

  Printed run_two_kernels(trace::Mirror mirror) {
    settings_.mirror = mirror;
    settings_.kernel_filters = {"wanted"};
    ::testing::internal::CaptureStdout();
    ::testing::internal::CaptureStderr();
    launch({kernel("other"), &out_});
    launch({kernel("wanted"), &out_});
    exit_program();
    return {::testing::internal::GetCapturedStdout(), ::testing::internal::GetCapturedStderr()};
  }
};

TEST_F(Reports, TheLogEchoesSettingsAndWarnings) {
  settings_.given["WARPLENS_INSTRUMENT"] = "reg_trace";
  settings_.warnings = {"take care"};
  start();
  EXPECT_THAT(log_lines("CUTRACER_INSTRUMENT ="),
              ElementsAre(AllOf(StartsWith("CUTRACER_INSTRUMENT = reg_trace ("), EndsWith(")"))));
  EXPECT_THAT(log_lines("Enabled"), ElementsAre("  - Enabled: reg_trace"));
  EXPECT_THAT(log_lines("take care"), SizeIs(1));
}

TEST_F(Reports, ByDefaultOnlyTracedLaunchesAreMirroredAndOnStderr) {
  const Printed printed = run_two_kernels(trace::Mirror::kAuto);
  EXPECT_EQ(printed.out, "");
  EXPECT_EQ(printed.err, log_lines("Kernel name wanted").at(0) + "\n");
}

TEST_F(Reports, WithNoModeEveryLaunchIsMirrored) {
  settings_.modes = {};
  EXPECT_THAT(run_two_kernels(trace::Mirror::kAuto).err, HasSubstr("Kernel name other"));
}

TEST_F(Reports, StdoutCanHaveTheWholeLog) {
  const Printed printed = run_two_kernels(trace::Mirror::kStdout);
  EXPECT_EQ(printed.out, file_text(folder_.files("cutracer_main_").at(0)));
  EXPECT_EQ(printed.err, "");
}

TEST_F(Reports, SizeLimitStopsOneFileAndSaysSoOnce) {
  settings_.writer = {.format = trace::Format::kNdjson, .size_limit_bytes = 1 << 20};
  const CUfunction k = kernel("k");
  launch({k, &out_, 20000});
  launch({k, &out_});
  synchronize();
  const auto traces = folder_.traces(".ndjson");
  ASSERT_THAT(traces, SizeIs(2));
  EXPECT_THAT(traces[0].summary(), StartsWith("incomplete"));
  EXPECT_EQ(traces[1].summary(), kWhole);
  EXPECT_THAT(log_lines("stops at 1 MiB"), ElementsAre(StartsWith("Trace size limit exceeded")));
}

TEST_F(Reports, HistogramIsWrittenOnlyForAKernelThatReadsTheClock) {
  settings_.histogram = true;
  launch({kernel("k"), &out_});
  launch({kernel("clocked"), &out_, 3000, {.block = {32, 1, 1}}});
  synchronize();
  const std::filesystem::path path = folder_.path() / "kernel_7_iter0_clocked_hist.csv";
  ASSERT_THAT(folder_.files("", ".csv"), ElementsAre(path));
  uint32_t clock_reads = 0;
  for (uint32_t i = 0; i < 3000; ++i) clock_reads += has_payload(i) ? 0 : 1;
  std::string expected = "warp_id,region_id,instruction,count\n";
  for (uint32_t region = 0; 2 * region < clock_reads; ++region) {
    expected += "0," + std::to_string(region) + ",\"CS2R\",1\n";
  }
  EXPECT_EQ(file_text(path), expected);
  EXPECT_THAT(log_lines("Histogram"), ElementsAre("Histogram data dumped to " + path.native()));
}

TEST_F(Reports, ARankWritesIntoItsOwnFolder) {
  const ScopedVariable rank("RANK", "3");
  const ScopedVariable size("WORLD_SIZE", "8");
  launch({kernel("k"), &out_});
  synchronize();
  EXPECT_THAT(folder_.files(""), ElementsAre(folder_.path() / "rank3"));
  EXPECT_EQ(read_trace(folder_.path() / "rank3/kernel_7_iter0_k.wlt").summary(), kWhole);
}

TEST(RankFolder, GoesByTheInnermostLauncherOfSeveralRanks) {
  const ScopedVariable task("SLURM_PROCID", "1");
  EXPECT_EQ(OutputFolder::rank_folder(), "");
  const ScopedVariable tasks("SLURM_STEP_NUM_TASKS", "2");
  const ScopedVariable rank("OMPI_COMM_WORLD_RANK", "0");
  const ScopedVariable alone("OMPI_COMM_WORLD_SIZE", "1");
  EXPECT_EQ(OutputFolder::rank_folder(), "rank1");
  const ScopedVariable several("OMPI_COMM_WORLD_SIZE", "4");
  EXPECT_EQ(OutputFolder::rank_folder(), "rank0");
}

TEST(ChannelRecords, OnlyEverEnlargeTheRings) {
  EXPECT_EQ(RingLayout::holding(1).total_bytes(), RingLayout::within(0).total_bytes());
  EXPECT_EQ(RingLayout::holding(20000).total_bytes(), RingLayout::within(64 << 20).total_bytes());
}

}  // namespace
}  // namespace warplens::runtime::fake
