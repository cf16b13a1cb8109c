#include "report/racecheck.h"

#include <gmock/gmock.h>

#include "support/testing.h"

namespace warplens::report {
namespace {

using analysis::CodePlace;
using testing::HasSubstr;

TEST(Racecheck, ReadsThePeersSamples) {
  const std::filesystem::path samples = WARPLENS_SOURCE_DIR "/../shared/peer-samples";
  if (!exists(samples)) GTEST_SKIP() << samples << " is absent";
  const auto clean = must(parse_racecheck_log(file_text(samples / "racecheck_clean.txt"), "log"));
  EXPECT_EQ(clean.findings.size() + clean.unchecked.size(), 0);

  const auto found = must(parse_racecheck_log(file_text(samples / "racecheck_hazard.txt"), "log"));
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_EQ(found.findings[1].count, 5);
  EXPECT_EQ(found.findings[1].severity, Severity::kError);
  EXPECT_EQ(found.findings[1].sides.at(1).place.pc, 0x240);
  EXPECT_EQ(found.findings[2].severity, Severity::kWarning);
  EXPECT_THAT(found.unchecked.at(0).reason, HasSubstr("limit"));
}

TEST(Racecheck, ARunThatFailedIsUnchecked) {
  const auto found = must(parse_racecheck_log(
      "========= Error: Device not supported\n"
      "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n",
      "log"));
  EXPECT_THAT(found.unchecked.at(0).reason, HasSubstr("no race"));
}

TEST(Racecheck, ReadsSignaturesAndAccessesWithoutLines) {
  const auto found = must(parse_racecheck_log(
      "..========= Error: Race reported between Write access at void n::f<1>(int *, int)+0x70 in "
      "/my src/k.cu:12\r\n"
      "=========     and Read access at g(int)+0x90 [64 hazards]\r\n"
      "=========     and Write access at 0xa0 in k.cu:14:n::h(int) [1 hazard]\r\n"
      "========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)\r\n",
      "log"));
  ASSERT_EQ(found.findings.size(), 2);
  const Finding& first = found.findings[0];
  EXPECT_EQ(first.kind, "racecheck");
  EXPECT_EQ(first.count, 64);
  EXPECT_EQ(first.sides.at(0).place,
            (CodePlace{"void n::f<1>(int *, int)", 0x70, "", {{"/my src/k.cu", 12}}}));
  EXPECT_EQ(first.sides.at(1).place, (CodePlace{"g(int)", 0x90}));
  EXPECT_EQ(found.findings[1].sides.at(1).place,
            (CodePlace{"n::h(int)", 0xa0, "", {{"k.cu", 14}}}));
  EXPECT_TRUE(found.unchecked.empty());
}

TEST(Racecheck, ALogThatDoesNotTellAllIsNotClean) {
  const auto reason = [](const char* text) {
    return must(parse_racecheck_log(text, "log")).unchecked.at(0).reason;
  };
  EXPECT_THAT(reason("========= COMPUTE-SANITIZER\n"), HasSubstr("cut short"));
  EXPECT_THAT(reason("========= RACECHECK SUMMARY: 2 hazards displayed (2 errors, 0 warnings)"),
              HasSubstr("--racecheck-report analysis"));
  EXPECT_THAT(error_of(parse_racecheck_log("hello", "log")), HasSubstr("log is not a log of"));
}

}  // namespace
}  // namespace warplens::report
