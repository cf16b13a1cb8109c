#include "rewrite/site_planner.h"

#include <gtest/gtest.h>

namespace warplens::rewrite {
namespace {

using trace::Category;
using trace::Ipoint;
using trace::Mode;

constexpr std::array kProgram = {
    "LDG.E R3, desc[UR4][R2.64] ;",
    "HMMA.16816.F32 R4, R8, R12, R4 ;",
    "UBLKCP.G.S [UR4], [UR6], UR7 ;",
    "BAR.SYNC.DEFER_BLOCKING 0x0 ;",
    "@UP0 UISETP.NE.AND UP0, UPT, UR4, URZ, UPT ;",
    "@P0 EXIT ;",
};

/// The opcode id of each site of one mode, with `a` after it if it comes after its instruction.
std::string sites_of(Mode mode, const trace::Selection& selection) {
  const sass::Arch arch = *sass::find_arch(90);
  const ProbePlan plan{{mode}, selection};
  std::vector<trace::Site> sites;
  std::vector<ProbeSite> probes;
  SitePlanner planner(plan, arch, sites, probes);
  for (uint32_t id = 0; id < kProgram.size(); ++id)
    planner.plan(sass::parse_instruction(kProgram[id], arch), id);
  std::string listed;
  for (const trace::Site& site : sites)
    listed += std::to_string(site.opcode_id) + (site.ipoint == Ipoint::kAfter ? "a" : "");
  return listed;
}

TEST(SitePlanner, NamesTheSitesThatHoldTheValueOfAWait) {
  const sass::Arch arch = *sass::find_arch(90);
  const ProbePlan plan{{Mode::kOpcodeOnly, Mode::kMemValueTrace}};
  std::vector<trace::Site> sites;
  std::vector<ProbeSite> probes;
  SitePlanner planner(plan, arch, sites, probes);
  uint32_t id = 0;
  for (const char* line : {"SYNCS.ARRIVE.TRANS64.A1T0 R6, [UR6], RZ ;",
                           "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R4 ;", "LDS R3, [R2] ;",
                           "SYNCS.PHASECHK.TRANS64 PT, [UR6], R4 ;"}) {
    planner.plan(sass::parse_instruction(line, arch), id++);
  }
  std::vector<uint32_t> waits;
  for (const uint32_t site : planner.wait_sites()) {
    EXPECT_EQ(sites[site].mode, Mode::kMemValueTrace);
    waits.push_back(sites[site].opcode_id);
  }
  EXPECT_EQ(waits, (std::vector<uint32_t>{1, 3}));
}

TEST(SitePlanner, TheWindowIsHalfOpenAndBindsEveryMode) {
  EXPECT_EQ(sites_of(Mode::kOpcodeOnly, {.first_instruction = 1, .end_instruction = 4}), "123");
  EXPECT_EQ(sites_of(Mode::kMemAddrTrace, {.first_instruction = 1}), "");
}

TEST(SitePlanner, CategoriesLeaveTheMemoryModesAlone) {
  EXPECT_EQ(sites_of(Mode::kRegTrace, {.categories = {Category::kMma, Category::kSync}}), "13");
  EXPECT_EQ(sites_of(Mode::kTmaTrace, {.categories = {Category::kTma}}), "2");
  EXPECT_EQ(sites_of(Mode::kTmaTrace, {.categories = {Category::kMma}}), "");
  EXPECT_EQ(sites_of(Mode::kMemValueTrace, {.categories = {Category::kMma}}), "0a");
}

TEST(SitePlanner, AProbeStaysBeforeWhereAfterWouldLoseRecords) {
  EXPECT_EQ(sites_of(Mode::kRegTrace, {.ipoints = {{Mode::kRegTrace, Ipoint::kAfter}}}),
            "0a1a2a3a45");
  EXPECT_EQ(sites_of(Mode::kMemValueTrace, {.ipoints = {{Mode::kMemValueTrace, Ipoint::kBefore}}}),
            "0");
}

}  // namespace
}  // namespace warplens::rewrite
