#include "rewrite/delay_plan.h"

#include <gmock/gmock.h>

#include "rewrite/testing/oracle.h"

namespace warplens::rewrite {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;
using testing::test_cubin;

ProbePlan fresh(uint64_t seed, double probability = 0.5) {
  return {.delays = {.enabled = true,
                     .max_ns = 5000,
                     .policy = {.seed = seed},
                     .enable_probability = probability}};
}

ProbePlan replaying(ProbePlan plan, const trace::KernelDelays& kernel) {
  plan.delays.replay =
      std::make_shared<trace::DelayConfig>(trace::DelayConfig{.kernels = {{"k", kernel}}});
  return plan;
}

Rewritten rewritten(ByteView image, const char* kernel, const ProbePlan& plan) {
  return must(rewrite_kernel(image, kernel, plan, testing::disassembler()));
}

std::set<std::string> opcodes_of(const Rewritten& result) {
  std::set<std::string> names;
  for (const auto& [pc, point] : result.sites.delays->kernel.points) {
    names.insert(sass::parse_instruction(point.sass, sass::supported_archs()[0]).name);
  }
  return names;
}

/// The kernel's sites, with `method` slow on at those that hold `text`.
trace::KernelDelays slowing(ByteView image, const char* kernel, const char* text) {
  trace::KernelDelays delays = rewritten(image, kernel, fresh(0, 0)).sites.delays->kernel;
  for (auto& [pc, point] : delays.points) {
    point.on = point.sass.find(text) != std::string::npos;
    point.method = trace::DelayMethod::kSlow;
  }
  return delays;
}

class DelaysOn : public ::testing::TestWithParam<sass::Arch> {};

TEST_P(DelaysOn, KeepTheProgramAndSendNothing) {
  const Rewritten result =
      testing::rewrite_and_check(test_cubin("calls_linked", GetParam()), "calls", fresh(1, 1));
  EXPECT_THAT(result.sites.probes, IsEmpty());
  const auto& points = result.sites.delays->kernel.points;
  EXPECT_TRUE(std::ranges::all_of(points, [](const auto& item) { return item.second.on; }));
  EXPECT_TRUE(
      std::ranges::any_of(points, [](const auto& item) { return !item.second.frames.empty(); }));
}

INSTANTIATE_TEST_SUITE_P(All, DelaysOn,
                         ::testing::ValuesIn(sass::supported_archs().begin(),
                                             sass::supported_archs().end()),
                         ::testing::PrintToStringParamName());

TEST(Delays, DefaultSitesAreWhereTimingMatters) {
  const Bytes hopper = test_cubin("warpgroups", "90a");
  EXPECT_THAT(opcodes_of(rewritten(hopper, "warpgroups", fresh(1))),
              ElementsAre("HGMMA", "STG", "WARPGROUP", "WARPSYNC"));
  const auto blackwell = opcodes_of(
      rewritten(test_cubin("tmem_dealloc", "100a"), "sm100_tmem_dealloc_buggy", fresh(1)));
  EXPECT_THAT(blackwell, ::testing::IsSupersetOf({"BAR", "LDTM", "SYNCS", "UTCATOMSWS"}));
  ProbePlan patterns = fresh(1);
  patterns.delays.patterns = {"EXIT", "USETMAX"};
  EXPECT_THAT(opcodes_of(rewritten(hopper, "warpgroups", patterns)),
              ElementsAre("EXIT", "USETMAXREG"));
}

TEST(Delays, TheSeedDecidesAndAReplayGivesTheSameCode) {
  const Bytes image = test_cubin("memory", "90");
  const Rewritten first = rewritten(image, "copies", fresh(1));
  const trace::KernelDelays& kernel = first.sites.delays->kernel;
  EXPECT_TRUE(rewritten(image, "copies", fresh(1)).cubin == first.cubin);
  EXPECT_FALSE(rewritten(image, "copies", fresh(2)).sites.delays->kernel == kernel);
  EXPECT_TRUE(rewritten(image, "copies", replaying(fresh(1, 0), kernel)).cubin == first.cubin);
}

TEST(Delays, AReplayGoesByChecksumOrElseByName) {
  const Bytes image = test_cubin("memory", "90");
  trace::KernelDelays kernel = rewritten(image, "copies", fresh(1, 1)).sites.delays->kernel;
  kernel.points[0x7ffff0].on = true;
  const auto applied = [&] {
    return *rewritten(image, "copies", replaying(fresh(1), kernel)).sites.delays;
  };
  EXPECT_THAT(applied().warnings, ElementsAre(HasSubstr("no instruction to delay at 0x7ffff0")));
  kernel.checksum = "1234";
  EXPECT_FALSE(applied().kernel.any_is_on());
  kernel.checksum.clear();
  EXPECT_TRUE(applied().kernel.any_is_on());
}

TEST(Delays, APostponedProductIsIssuedBeforeEveryStepThatNeedsIt) {
  const Bytes image = test_cubin("warpgroups", "90a");
  trace::KernelDelays kernel = slowing(image, "warpgroups", "none");
  std::ranges::find_if(kernel.points, [](const auto& item) {
    return item.second.sass.starts_with("HGMMA");
  })->second.on = true;
  const Rewritten result = rewritten(image, "warpgroups", replaying(fresh(1), kernel));
  EXPECT_THAT(result.sites.delays->warnings, IsEmpty());
  const auto products = [](const std::string& listing) {
    size_t count = 0;
    for (size_t at = 0; (at = listing.find(" HGMMA.", at)) != std::string::npos; ++at) ++count;
    return count;
  };
  const auto steps = std::ranges::count_if(kernel.points, [](const auto& item) {
    return item.second.sass.starts_with("HGMMA") || item.second.sass.starts_with("WARPGROUP");
  });
  EXPECT_EQ(products(testing::list_cubin(result.cubin)),
            products(testing::list_cubin(image)) - 1 + steps);
}

TEST(Delays, WhatCannotBeSlowedIsOffAndSaysWhy) {
  const Bytes image = test_cubin("memory", "90");
  const AppliedDelays stores =
      *rewritten(image, "copies", replaying(fresh(1), slowing(image, "copies", "STG")))
           .sites.delays;
  EXPECT_FALSE(stores.kernel.any_is_on());
  EXPECT_THAT(stores.warnings.at(0), HasSubstr("it is no cp.async, TMA or wgmma"));
  ProbePlan copies = replaying(fresh(1), slowing(image, "copies", "LDGSTS"));
  EXPECT_TRUE(testing::rewrite_and_check(image, "copies", copies).sites.delays->kernel.any_is_on());
  copies.modes = {trace::Mode::kOpcodeOnly};
  EXPECT_THAT(rewritten(image, "copies", copies).sites.delays->warnings.at(0),
              HasSubstr("a mode that records"));
}

}  // namespace
}  // namespace warplens::rewrite
