#include "analysis/hang/diagnosis.h"

#include <gmock/gmock.h>

#include "analysis/evidence.h"

namespace warplens::analysis::hang {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Wait::Kind;

constexpr uint32_t kAll = 0xffffffff;

/// One CTA of four warps. Instruction n is at pc 16n.
class Stuck : public ::testing::Test {
 protected:
  void code(std::initializer_list<const char*> lines) {
    auto kernel = std::make_shared<trace::KernelInfo>();
    kernel->sm_family = 90;
    for (const char* line : lines)
      kernel->instructions.push_back(
          {static_cast<uint32_t>(16 * kernel->instructions.size()), line});
    snapshot_ = {kernel, {.grid = {1, 1, 1}, .block = {128, 1, 1}}, {{}}};
  }

  CtaState& cta() { return snapshot_.ctas.back(); }

  void blocked(uint32_t warp, uint32_t instruction, const Wait& wait) {
    cta().warps.push_back({warp, kAll, WarpState::Status::kBlocked, instruction, wait});
  }

  Certainty certainty() const { return diagnose(snapshot_).certainty; }

  std::vector<std::string> causes() const {
    std::vector<std::string> all;
    for (const Finding& finding : diagnose(snapshot_).findings)
      all.push_back(finding.hang.value().cause);
    return all;
  }

  /// Two loops, each of which waits and then arrives.
  void pipeline() {
    code({"SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R2+URZ], R3 ;", "@!P0 BRA 0x0 ;",
          "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [R4+URZ], RZ ;", "UBLKCP.S.G [UR4], [UR6], UR8 ;",
          "BRA 0x0 ;", "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R4+URZ], R3 ;", "@!P0 BRA 0x50 ;",
          "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [R2+URZ], RZ ;", "BRA 0x50 ;"});
    blocked(0, 0, {Kind::kMbarrier, 0x400, 0});
    blocked(1, 5, {Kind::kMbarrier, 0x408, 0});
    cta().mbarriers = {{0x400, {2, 2}}, {0x408, {1, 1}}};
  }

  /// Whether a lone warp that spins at instruction 0 counts as stuck.
  bool spins_for_ever(std::initializer_list<const char*> loop) {
    code(loop);
    blocked(0, 0, {Kind::kFlag, 0x1000, 0});
    return certainty() == Certainty::kStalled;
  }

  Snapshot snapshot_;
};

TEST_F(Stuck, TheGraphOfACircleLeadsFromEachWaitToTheOthersWarp) {
  pipeline();
  for (const Finding& finding : diagnose(snapshot_).findings) {
    const WaitGraph graph = finding.evidence.get()->wait_graph.value();
    ASSERT_EQ(graph.waiters.size(), 2);
    EXPECT_EQ(graph.waiters[0].place.pc, finding.sides[0].place.pc);
    EXPECT_THAT(graph.waits.at(0).awaited, ElementsAre(1));
    EXPECT_THAT(graph.waits.at(1).awaited, ElementsAre(0));
  }
  EXPECT_EQ(causes().size(), 2);
}

TEST_F(Stuck, TheMapOfAHugeGridIsBoundedAndStartsWithTheFindingsCta) {
  code({"BAR.SYNC.DEFER_BLOCKING 0x1, 0x80 ;", "EXIT ;"});
  snapshot_.launch.grid = {1'000'000, 1, 1};
  blocked(0, 0, {Kind::kBarrier, 1, 128});
  // A thousand that are equal, and a hundred that all differ.
  for (uint32_t x = 1; x <= 1100; ++x) {
    snapshot_.ctas.push_back(
        {{x, 0, 0}, {{2, x <= 1000 ? kAll : x, WarpState::Status::kProgressing, x % 2}}});
  }
  const WarpMap map = diagnose(snapshot_).findings.at(0).evidence.get()->warp_map.value();
  EXPECT_EQ(map.grid_ctas, 1'000'000);
  EXPECT_EQ(map.running_ctas, 1101);
  ASSERT_EQ(map.groups.size(), 16);
  EXPECT_EQ(map.groups[0], (WarpMap::Group{1, {{0, 0, 0}}, {{0, kAll, "blocked", 0}}}));
  EXPECT_EQ(map.groups[1].count, 1000);
  EXPECT_EQ(map.groups[1].ctas.size(), 4);
}

TEST_F(Stuck, TheGraphOfManyWaitsIsBoundedAndCountsTheRest) {
  code({"BAR.SYNC.DEFER_BLOCKING R0, 0x80 ;", "EXIT ;"});
  snapshot_.launch.block = {512, 1, 1};
  for (uint32_t warp = 0; warp < 16; ++warp) blocked(warp, 0, {Kind::kBarrier, warp, 1024});
  const WaitGraph graph = diagnose(snapshot_).findings.at(0).evidence.get()->wait_graph.value();
  EXPECT_EQ(graph.waits.size(), 12);
  EXPECT_EQ(graph.omitted_waiters, 4);
}

TEST_F(Stuck, ABarrierThatCountsAWarpWithNoWayToItIsTheRoot) {
  code({"BAR.SYNC.DEFER_BLOCKING 0x1, 0x80 ;", "BAR.SYNC.DEFER_BLOCKING 0x0 ;", "EXIT ;"});
  for (const uint32_t warp : {0, 1, 2}) blocked(warp, 0, {Kind::kBarrier, 1, 128});
  blocked(3, 1, {Kind::kBarrier, 0, 0});
  EXPECT_EQ(certainty(), Certainty::kProven);
  EXPECT_THAT(causes(), ElementsAre("barrier-count", "behind-another-wait"));
  EXPECT_EQ(diagnose(snapshot_).findings[0].message,
            "warps 0-2 wait at pc 0x0 on barrier 1, which has 96 of 128 threads; warp 3 will not "
            "come, and waits at pc 0x10");
}

TEST_F(Stuck, OneWarpThatMayRunKeepsItsClusterAlive) {
  for (const auto status : {WarpState::Status::kLooping, WarpState::Status::kProgressing,
                            WarpState::Status::kUnknown}) {
    pipeline();
    cta().warps.push_back({2, kAll, status});
    EXPECT_EQ(certainty(), Certainty::kRunning);
  }
}

TEST_F(Stuck, ACycleBlamesItsFaultyWaitOrElseAllOfThem) {
  pipeline();
  EXPECT_THAT(causes(), ElementsAre("circular-wait", "circular-wait"));
  cta().mbarriers[0x400].pending = 1;
  EXPECT_THAT(causes(), ElementsAre("missing-arrivals", "behind-another-wait"));
  cta().mbarriers[0x408] = {1, 0, 64};
  EXPECT_THAT(causes(), ElementsAre("missing-bytes", "behind-another-wait"));
}

TEST_F(Stuck, APhaseThatIsOverBlocksNobody) {
  pipeline();
  cta().mbarriers[0x400].parity = 1;
  EXPECT_EQ(certainty(), Certainty::kRunning);
}

TEST_F(Stuck, NoCauseIsClaimedForAnMbarrierThatWasNotRead) {
  pipeline();
  cta().warps.pop_back();
  cta().mbarriers.clear();
  EXPECT_THAT(causes(), ElementsAre("unknown"));
  EXPECT_THAT(diagnose(snapshot_).findings[0].message, HasSubstr("not known"));
}

TEST_F(Stuck, LikeCtasAreOneFinding) {
  pipeline();
  snapshot_.launch.grid = {3, 1, 1};
  snapshot_.ctas.push_back(cta());
  cta().cta = {2, 0, 0};
  ASSERT_EQ(causes().size(), 2);
  EXPECT_EQ(diagnose(snapshot_).findings[0].count, 2);
}

TEST_F(Stuck, AFlagIsStuckOnlyWhileNobodyCanSetIt) {
  const auto spin = {"LDG.E.STRONG.GPU R0, [R2.64] ;", "ISETP.NE.AND P0, PT, R0, RZ, PT ;",
                     "@!P0 BRA 0x0 ;", "EXIT ;"};
  ASSERT_TRUE(spins_for_ever(spin));
  snapshot_.others_are_running = true;
  EXPECT_EQ(certainty(), Certainty::kRunning);

  ASSERT_TRUE(spins_for_ever(spin));
  cta().warps[0].wait = Wait{.kind = Kind::kFlag, .flag_is_external = true};
  EXPECT_EQ(certainty(), Certainty::kRunning);

  ASSERT_TRUE(spins_for_ever(spin));
  snapshot_.launch.grid = {2, 1, 1};
  snapshot_.ctas.push_back({{1, 0, 0}, {{0, kAll}}});
  EXPECT_EQ(certainty(), Certainty::kRunning);
}

TEST_F(Stuck, AWaitThatCountsOrWatchesTheClockCanGiveUp) {
  EXPECT_FALSE(spins_for_ever({"LDG.E.STRONG.GPU R0, [R2.64] ;", "IADD3 R5, R5, 0x1, RZ ;",
                               "ISETP.LT.AND P0, PT, R5, 0x64, PT ;",
                               "ISETP.EQ.AND P0, PT, R0, RZ, P0 ;", "@P0 BRA 0x0 ;", "EXIT ;"}));
  EXPECT_FALSE(spins_for_ever({"LDG.E.STRONG.GPU R0, [R2.64] ;", "CS2R R6, SR_GLOBALTIMERLO ;",
                               "ISETP.GT.AND P1, PT, R7, R9, PT ;", "@P1 EXIT ;",
                               "ISETP.NE.AND P0, PT, R0, RZ, PT ;", "@!P0 BRA 0x0 ;", "EXIT ;"}));
}

TEST_F(Stuck, ALoopThatPollsTwoWordsCanEndOnTheOther) {
  EXPECT_FALSE(
      spins_for_ever({"LDG.E.STRONG.GPU R0, [R2.64] ;", "LDG.E.STRONG.SYS R6, [R4.64] ;",
                      "LOP3.LUT P0, RZ, R0, R6, RZ, 0xfc, !PT ;", "@!P0 BRA 0x0 ;", "EXIT ;"}));
}

TEST_F(Stuck, BackingOffIsNotGivingUp) {
  EXPECT_TRUE(spins_for_ever({"LDG.E.STRONG.GPU R0, [R2.64] ;", "NANOSLEEP R5 ;",
                              "ISETP.GE.AND P1, PT, R5, 0x100, PT ;", "@P1 BRA 0x50 ;",
                              "SHF.L.U32 R5, R5, 0x1, RZ ;", "ISETP.NE.AND P0, PT, R0, RZ, PT ;",
                              "@!P0 BRA 0x0 ;", "EXIT ;"}));
}

}  // namespace
}  // namespace warplens::analysis::hang
