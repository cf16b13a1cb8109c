#include "report/collector.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "report/testing.h"

namespace warplens::report {
namespace {

using testing::ElementsAre;

Report merged(const std::vector<Finding>& findings) {
  Collector collector;
  for (const Finding& finding : findings) collector.add(finding);
  return collector.report();
}

TEST(Collector, APairIsOneFindingInEitherOrderWithItsWorstSeverity) {
  Finding reversed = sample_race();
  reversed.kind = analysis::kind::kWriteAfterRead;
  reversed.severity = Severity::kWarning;
  reversed.launch_id = 0;
  reversed.sides[0].warp = 9;
  std::ranges::reverse(reversed.sides);
  Finding expected = sample_race();
  expected.count = 6;
  EXPECT_THAT(merged({reversed, sample_race()}).findings, ElementsAre(expected));
  EXPECT_THAT(merged({sample_race(), reversed}).findings, ElementsAre(expected));
}

TEST(Collector, KeepsOthersApartAndPutsErrorsFirstWhateverTheirOrder) {
  std::vector<Finding> findings(6, sample_race());
  findings[0].kernel = "a";
  findings[0].severity = Severity::kInfo;
  findings[1].kind = analysis::kind::kMissingProxyFence;
  findings[2].sides[1].place.pc += 16;
  findings[3].sides[1].place.sass = "LDS.64 R0, [R2] ;";
  findings[4].sides[1].warp = 1;
  const Report report = merged(findings);
  ASSERT_EQ(report.findings.size(), 5);
  EXPECT_EQ(report.findings.back().kernel, "a");
  std::ranges::reverse(findings);
  EXPECT_EQ(merged(findings), report);
}

TEST(Collector, TensorMemoryFindingsStayApartForEachWarp) {
  Finding other_cta = sample_lifetime(1);
  for (analysis::Side& side : other_cta.sides) side.cta[1] = 1;
  const Report report = merged({sample_lifetime(1), sample_lifetime(2), other_cta, other_cta});
  ASSERT_EQ(report.findings.size(), 3);
  EXPECT_EQ(report.findings[2].count, 2);
}

TEST(Collector, EqualUncheckedEntriesMergeUpToALimit) {
  Collector collector;
  for (size_t i = 0; i < kMostUnchecked + 5; ++i) collector.add(Unchecked{"k", std::to_string(i)});
  collector.add(Unchecked{"k", "0", 2});
  const Report report = collector.report();
  ASSERT_EQ(report.unchecked.size(), kMostUnchecked + 1);
  EXPECT_EQ(report.unchecked[0], too_many_unchecked(5));
  EXPECT_EQ(report.unchecked[1], (Unchecked{"k", "0", 3}));
}

TEST(Collector, AFloodOfNotesIsBoundedAndHidesNoError) {
  Collector collector;
  for (size_t i = 0; i < kMostFindings + 5; ++i) {
    collector.add(Finding{.severity = Severity::kInfo, .kernel = std::to_string(i)});
  }
  collector.add(sample_race());
  const Report report = collector.report();
  EXPECT_EQ(report.findings.size(), kMostFindings + 1);
  EXPECT_EQ(report.findings[0], sample_race());
  EXPECT_THAT(report.unchecked, ElementsAre(too_many_findings()));
}

TEST(ExitStatus, FindingsBeatAFailedCommandWhichBeatsUnchecked) {
  Report report;
  EXPECT_EQ(report.exit_status(), ExitStatus::kUnchecked);
  report.launches = 1;
  report.skipped = {{"global memory"}};
  report.findings = {{.severity = Severity::kInfo}};
  EXPECT_EQ(report.exit_status(), ExitStatus::kClean);
  report.unchecked = {{"k", "why"}};
  EXPECT_EQ(report.exit_status(), ExitStatus::kUnchecked);
  report.command_status = 9;
  EXPECT_EQ(report.exit_status(), ExitStatus::kCommandFailed);
  report.findings[0].severity = Severity::kWarning;
  EXPECT_EQ(report.exit_status(), ExitStatus::kFindings);
}

}  // namespace
}  // namespace warplens::report
