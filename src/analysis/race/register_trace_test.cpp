// Traces with reg_trace and tma_trace in place of mode race, as CUTracer writes them.
#include <gmock/gmock.h>

#include <filesystem>

#include "analysis/race/testing/recording.h"
#include "kernels/cubins.h"
#include "trace/read/reader.h"
#include "trace/read/summary.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;
using trace::Mode;
using warplens::testing::must;

enum Line : uint32_t {
  kStore,
  kLoad,
  kWideStore,
  kInit,
  kArrive,
  kArriveAndExpect,
  kTry,
  kBulkLoad,
  kBarrier,
  kClusterArrive,
  kClusterWait,
  kExchange,
  kFence,
};

constexpr uint32_t kMbarrier = 0x800;
constexpr Who kProducer{0, 0, 1};
constexpr Who kConsumer{0, 1, 1};

const auto kNeverClean = HasSubstr("lacks mode race");
const auto kHasNoError = AllOf(Contains(kNeverClean), Each(Not(StartsWith("error"))));

class RegisterTrace : public ::testing::Test {
 protected:
  static Kernel kernel(trace::ModeSet modes) {
    return make_kernel(
        {"STS [R2], R4 ;", "LDS.128 R8, [R2] ;", "STS.64 [R2], R4 ;",
         "SYNCS.EXCH.64 URZ, [UR6], UR8 ;", "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR6], RZ ;",
         "SYNCS.ARRIVE.TRANS64 RZ, [UR6], R4 ;", "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R5 ;",
         "UBLKCP.S.G [UR8], [UR4], UR6 ;", "BAR.SYNC.DEFER_BLOCKING 0x0 ;", "UCGABAR_ARV ;",
         "UCGABAR_WAIT ;", "ATOMS.EXCH R8, [UR6], R4 ;", "MEMBAR.ALL.CTA ;"},
        modes);
  }

  /// The peer records only the first register of a pair.
  void forget_implied_registers() {
    trace::KernelInfo changed = *recording.kernel;
    for (trace::Site& site : changed.sites) {
      if (site.opcode_id == kInit) std::erase(site.uregs, 9);
      if (site.opcode_id == kWideStore) std::erase(site.regs, 5);
    }
    recording.kernel = std::make_shared<trace::KernelInfo>(changed);
  }

  void run(Line line, const Who& who) {
    constexpr auto kShared = static_cast<uint32_t>(trace::MemorySpace::kShared);
    constexpr auto kGlobal = static_cast<uint32_t>(trace::MemorySpace::kGlobal);
    recording.run(
        line, who,
        {.regs = {{4, row(16)}},
         .uregs = {{6, kMbarrier}, {8, mbarrier_word(1)}},
         .transfer = {
             .byte_count = 16, .source = {kGlobal}, .destination = {kShared, 0, 1, kMbarrier}}});
  }

  void start() {
    run(kInit, kProducer);
    recording.run_in_all_warps(kBarrier);
  }

  std::vector<std::string> found() const { return summary(recording.check()); }

  Recording recording{kernel({Mode::kRegTrace, Mode::kTmaTrace}), 1, 64};
};

TEST_F(RegisterTrace, ShowsARaceInSharedMemory) {
  run(kStore, kProducer);
  run(kLoad, kConsumer);
  EXPECT_THAT(found(), ElementsAre("error read-after-write 0 1", kNeverClean));
}

TEST_F(RegisterTrace, ATryThatIsLoggedBeforeThePhaseCompletesCanSucceed) {
  forget_implied_registers();
  start();
  run(kTry, kConsumer);
  run(kStore, kProducer);
  run(kArrive, kProducer);
  run(kLoad, kConsumer);
  EXPECT_THAT(found(), ElementsAre(kNeverClean));
}

TEST_F(RegisterTrace, ATryHasFailedIfItsWarpGoesOnBeforeThePhaseCompletes) {
  start();
  run(kTry, kConsumer);
  run(kStore, kProducer);
  run(kFence, kConsumer);
  run(kArrive, kProducer);
  run(kLoad, kConsumer);
  EXPECT_THAT(found(), ElementsAre("error read-after-write 0 1", kNeverClean));
}

TEST_F(RegisterTrace, ATryServesOnlyItsOwnLanes) {
  start();
  run(kTry, kConsumer);
  run(kStore, kProducer);
  run(kArrive, kProducer);
  run(kLoad, {0, 1, 3});
  EXPECT_THAT(found(), ElementsAre("error read-after-write 0 1", kNeverClean));
}

TEST_F(RegisterTrace, AClusterWaitIsLoggedBeforeTheLastArrival) {
  run(kClusterArrive, {0, 1});
  run(kClusterWait, {0, 1});
  run(kStore, kProducer);
  run(kClusterArrive, {0, 0});
  run(kLoad, kConsumer);
  EXPECT_THAT(found(), ElementsAre(kNeverClean));
}

TEST_F(RegisterTrace, FollowsACopyWithTmaTraceAndDoubtsWithoutIt) {
  const auto pipeline = [&] {
    start();
    run(kStore, kProducer);
    run(kTry, kConsumer);
    recording.run(kArriveAndExpect, kProducer, {.regs = {{4, row(16)}}, .uregs = {{6, kMbarrier}}});
    run(kBulkLoad, kProducer);
    run(kLoad, kConsumer);
    return found();
  };
  EXPECT_THAT(pipeline(), ElementsAre("error missing-proxy-fence 0 7", kNeverClean));
  recording = {kernel({Mode::kRegTrace}), 1, 64};
  EXPECT_THAT(pipeline(), AllOf(kHasNoError, Contains(StartsWith("unchecked: UBLKCP"))));
}

TEST_F(RegisterTrace, AFlagWhoseValueIsUnknownGivesNoError) {
  run(kStore, kProducer);
  run(kFence, kProducer);
  run(kExchange, kProducer);
  run(kExchange, kConsumer);
  run(kFence, kConsumer);
  run(kLoad, kConsumer);
  EXPECT_THAT(found(), kHasNoError);
}

TEST_F(RegisterTrace, StoresWhoseValuesAreUnknownMayWriteTheSame) {
  forget_implied_registers();
  run(kWideStore, kProducer);
  run(kWideStore, kConsumer);
  EXPECT_THAT(found(), ElementsAre("warning write-after-write 2 2", kNeverClean));
}

TEST_F(RegisterTrace, RecordsWithNoActiveMaskAreUnchecked) {
  trace::KernelInfo old = *recording.kernel;
  for (trace::Site& site : old.sites) site.overrides.push_back({"active_mask", ""});
  recording.kernel = std::make_shared<trace::KernelInfo>(old);
  // In truth one lane stores, but a reader has to take such a record for the whole warp's.
  recording.run(kStore, {}, {.regs = {{4, row(0, 1)}}});
  EXPECT_THAT(summary({recording.check().findings}), IsEmpty());
  EXPECT_THAT(found(), Contains(HasSubstr("active")));
}

TEST(PeerTraces, AreNeitherCleanNorInError) {
  const std::filesystem::path data = WARPLENS_SOURCE_DIR "/../shared";
  if (!exists(data / "peer-traces")) GTEST_SKIP() << "CUTracer's traces are not here";
  std::vector<std::filesystem::path> paths = must(trace::find_traces(data / "peer-traces"));
  paths.push_back(data / "peer-samples/reg_trace_sample.ndjson");
  paths.push_back(data / "peer-samples/reg_trace_sample.ndjson.zst");
  for (const std::filesystem::path& path : paths) {
    const auto reader = must(trace::TraceReader::open(path));
    Checker checker(reader->header().kernel, reader->header().launch, {});
    for (trace::RecordBatch batch; must(reader->next(batch));) checker.add(reader->sites(), batch);
    const Findings found = checker.finish(reader->outcome());
    EXPECT_THAT(summary({found.findings}), IsEmpty()) << path;
    EXPECT_FALSE(found.unchecked.empty()) << path;
  }
}

}  // namespace
}  // namespace warplens::analysis::race::testing
