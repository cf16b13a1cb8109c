// The watchdog, with a detector and a diagnosis that the tests control.
#include "report/read/journals.h"
#include "report/snapshot_request.h"
#include "report/testing.h"
#include "runtime/testing/runtime_fixture.h"
#include "support/testing.h"

namespace warplens::runtime::fake {
namespace {

using analysis::hang::Certainty;
using analysis::hang::Wait;
using analysis::hang::WarpState;
using Verdict = HangJudge::Verdict;

/// The verdict after so many equal looks.
Verdict after(HangJudge& judge, uint32_t looks, const HangJudge::Sighting& sighting) {
  for (uint32_t i = 1; i < looks; ++i) judge.see(sighting);
  return judge.see(sighting);
}

TEST(HangJudge, AProofMustHoldInSuccessiveLooksWithNoProgress) {
  HangJudge judge;
  EXPECT_EQ(after(judge, 2, {Certainty::kProven, 1}), Verdict::kRunning);
  EXPECT_EQ(after(judge, 2, {Certainty::kProven, 2}), Verdict::kRunning);
  judge.see({Certainty::kRunning, 2});
  EXPECT_EQ(after(judge, 2, {Certainty::kProven, 2}), Verdict::kRunning);
  EXPECT_EQ(judge.see({Certainty::kProven, 2}), Verdict::kHung);
}

TEST(HangJudge, AStallIsAHangOnlyWhenItLastsAndNobodyCanEndIt) {
  HangJudge judge;
  EXPECT_EQ(after(judge, 100, {.certainty = Certainty::kStalled, .may_be_freed = true}),
            Verdict::kUndecided);
  EXPECT_EQ(after(judge, HangJudge::kStalledLooks - 1, {Certainty::kStalled}), Verdict::kUndecided);
  EXPECT_EQ(judge.see({Certainty::kStalled}), Verdict::kHung);
}

TEST(HangJudge, LooksAtAKernelThatDidNotRunAreNoEvidence) {
  HangJudge judge;
  EXPECT_EQ(after(judge, 100, {.certainty = Certainty::kProven, .was_descheduled = true}),
            Verdict::kRunning);
}

TEST(FlagMemory, MemoryThatTheDriverDoesNotKnowIsExternalIfTheHostCanReadIt) {
  const Cuda cuda;
  const Driver driver = Cuda::driver();
  FlagMemory memory(driver);
  EXPECT_TRUE(memory.is_external(Cuda::current(), reinterpret_cast<uintptr_t>(&cuda)));
  EXPECT_FALSE(memory.is_external(Cuda::current(), 0x10));
}

/// Has one warp, which has waited at a barrier since long ago.
class StuckDetector final : public Detector {
 public:
  void add(std::span<const trace::Site>, const trace::RecordBatch&) override {}
  analysis::Findings finish(const trace::Outcome&) override { return {}; }
  Look look(uint64_t, uint64_t) override {
    const WarpState warp{.status = WarpState::Status::kBlocked, .wait = Wait{}};
    return {.snapshot = {.ctas = {{.warps = {warp}}}}};
  }
};

class Watched : public RuntimeTest {
 protected:
  Watched() {
    environment_.make_detector = [](auto&&...) { return std::make_unique<StuckDetector>(); };
    environment_.watchdog = {
        .interval = std::chrono::milliseconds(1),
        .patience = {},
        .diagnose =
            [this](const auto&) {
              ++looks_;
              return analysis::hang::Diagnosis{certainty_, {report::sample_hang()}};
            },
        .end = [this](const auto&) { ended_ = true; }};
  }

  ~Watched() override {
    release_waiter();
    exit_program();
  }

  void under_check() {
    must(report::prepare_journals(results_.path()));
    settings_.results_dir = results_.path();
    settings_.saved_traces_dir = folder_.path();
  }

  report::Report journal() const {
    report::Collector collector;
    report::read_journals(results_.path(), collector);
    return collector.report();
  }

  void wait_for_the_end() const {
    spin_until([this] { return ended_.load(); });
  }

  void expect_to_be_left_alone() {
    spin_until([this] { return ended_ || looks_ > 3 * HangJudge::kStalledLooks; });
    EXPECT_FALSE(ended_);
    release_waiter();
    synchronize();
    EXPECT_EQ(journal().exit_status(), report::ExitStatus::kClean);
  }

  Folder results_;
  Certainty certainty_ = Certainty::kProven;
  std::atomic<uint32_t> looks_ = 0;
  std::atomic<bool> ended_ = false;
};

TEST_F(Watched, AHangIsJournalledAndItsTraceKeepsEveryRecord) {
  under_check();
  launch({kernel("waiter"), &out_});
  wait_for_the_end();
  EXPECT_THAT(journal().findings, ElementsAre(report::sample_hang()));
  const ReadTrace trace = folder_.traces().at(0);
  EXPECT_EQ(trace.outcome.state, trace::Outcome::State::kIncomplete);
  EXPECT_THAT(trace.outcome.reason, HasSubstr("hung"));
  EXPECT_EQ(trace.wrong_records, 0);
}

TEST_F(Watched, AStallEndsTheProgramThoughLaunchesQueueBehindIt) {
  under_check();
  certainty_ = Certainty::kStalled;
  const CUfunction waiter = kernel("waiter"), next = kernel("k");
  launch({next, &out_});
  synchronize();
  out_ = 0;
  launch({waiter, &out_});
  launch({next, &out_});
  wait_for_the_end();
  EXPECT_GE(looks_, HangJudge::kStalledLooks);
}

TEST_F(Watched, AStallBesideAKernelWithoutProbesIsLeftAlone) {
  under_check();
  certainty_ = Certainty::kStalled;
  settings_.kernel_filters = {"waiter"};
  uint32_t other = 0;
  const CUfunction waiter = kernel("waiter");
  launch({.function = kernel("k"), .out = &other, .stream = cuda_.create_stream()});
  launch({waiter, &out_});
  expect_to_be_left_alone();
}

TEST_F(Watched, AStallThatASilentClusterMayEndIsLeftAlone) {
  under_check();
  certainty_ = Certainty::kStalled;
  settings_.selection.end_clusters = 1;
  launch({kernel("waiter"), &out_, 5, {.grid = {3, 1, 1}}});
  expect_to_be_left_alone();
}

TEST_F(Watched, AStallIsAHangWhenSamplingLeavesNoClusterOut) {
  under_check();
  certainty_ = Certainty::kStalled;
  settings_.selection.end_clusters = 1;
  launch({kernel("waiter"), &out_, 5, {.grid = {2, 1, 1}}});
  wait_for_the_end();
  EXPECT_THAT(journal().findings, SizeIs(1));
}

TEST_F(Watched, AProvenHangOfASampledClusterEndsTheProgram) {
  under_check();
  settings_.selection.end_clusters = 1;
  launch({kernel("waiter"), &out_, 5, {.grid = {3, 1, 1}}});
  wait_for_the_end();
  EXPECT_THAT(journal().findings, SizeIs(1));
}

TEST_F(Watched, ARunningKernelIsLeftAlone) {
  under_check();
  certainty_ = Certainty::kRunning;
  launch({kernel("waiter"), &out_});
  expect_to_be_left_alone();
}

TEST_F(Watched, ASnapshotOfAQuietKernelIsNeitherHungNorClean) {
  under_check();
  certainty_ = Certainty::kRunning;
  launch({kernel("waiter"), &out_});
  spin_until([this] { return looks_ > 1; });
  const auto found = must(report::request_snapshot(::getpid(), std::chrono::seconds(30)));
  EXPECT_TRUE(found.findings.empty());
  EXPECT_THAT(found.unchecked.at(0).reason, HasSubstr("no hang is proven"));
}

TEST_F(Watched, NoHangCheckLeavesAHangAlone) {
  under_check();
  settings_.hangs.under_check = false;
  launch({kernel("waiter"), &out_});
  expect_to_be_left_alone();
}

TEST_F(Watched, DeadlockDetectionLogsTheDiagnosisAndListsTheWarpsOfLaunchZero) {
  settings_.hangs.deadlock_detection = true;
  launch({kernel("waiter"), &out_});
  wait_for_the_end();
  EXPECT_THAT(log_lines("Possible kernel hang: launch_id=0"), Not(IsEmpty()));
  EXPECT_THAT(log_lines("hang (missing-arrivals)"), SizeIs(1));
  EXPECT_THAT(log_lines("Deadlock sustained for 3 checks; sending SIGTERM."), SizeIs(1));
  EXPECT_THAT(folder_.files("kernel_", "_warp_status_summary.ndjson"), SizeIs(1));
}

TEST_F(Watched, DeadlockDetectionLeavesAHealthyTraceWhole) {
  settings_.hangs.deadlock_detection = true;
  certainty_ = Certainty::kRunning;
  launch({kernel("k"), &out_});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
}

TEST_F(Watched, TheKernelTimeoutEndsTheProgram) {
  settings_.hangs.kernel_timeout_s = 1;
  launch({kernel("waiter"), &out_});
  wait_for_the_end();
  EXPECT_THAT(log_lines("Kernel timeout: launch_id=0"), SizeIs(1));
}

TEST_F(Watched, TheNoDataTimeoutEndsAKernelThatNeverSentARecord) {
  settings_.hangs.no_data_timeout_s = 1;
  launch({kernel("waiter"), &out_, 0});
  wait_for_the_end();
  EXPECT_THAT(log_lines("No-data hang detected:"), SizeIs(1));
}

}  // namespace
}  // namespace warplens::runtime::fake
