#include "report/text.h"

#include <gmock/gmock.h>

#include "report/testing.h"
#include "support/testing.h"

namespace warplens::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(ReportText, AHangShowsItsRootAndThenTheWaitsBehindIt) {
  Finding behind = sample_hang();
  behind.severity = Severity::kInfo;
  behind.hang = {"behind-another-wait", {0}};
  const std::string text =
      report_text({.findings = {behind, sample_hang()}, .kernels = 1, .launches = 1}, false);
  EXPECT_THAT(text, testing::StartsWith(R"(error: hang (missing-arrivals) in stuck
  The mbarrier has 3 of 4 arrivals
  Blocked in CTA (1,0,0), warps 4-6,9:
    /src/k.cu:20
    pc 0x200: SYNCS ;
  See also the init:
    /src/k.cu:11
)"));
  EXPECT_THAT(text, AllOf(HasSubstr("info: hang (behind-another-wait)"), Not(HasSubstr("harmless")),
                          HasSubstr("1 error in 1 launch of 1 kernel; a kernel HUNG\n")));
}

TEST(ReportText, ShowsBothAccessesAndWhatToDo) {
  EXPECT_EQ(report_text({.findings = {sample_race()}, .kernels = 1, .launches = 3}, false),
            R"(error: read-after-write in void gemm<8>(float*)
  A read of shared memory races with a TMA write
  TMA write by CTA (1,2,0), warp 0, lane 0:
    /src/tma.cuh:7
    inlined at /src/gemm.cu:40
    pc 0x120: UTMALDG.2D [UR8], [UR4] ;
  read by CTA (1,2,0), warp 5, lanes 0-3,8,31:
    pc 0x340: LDS R0, [R2] ;
  Overlap: 16 bytes of shared memory at 0x400
  Last ordered by:
    /src/gemm.cu:31
    pc 0x80 of sync(): BAR.SYNC 0x0 ;
  Advice: wait on the mbarrier first
  Seen 3 times; this is from launch 2

warplens: 1 error in 3 launches of 1 kernel
)");
}

TEST(ReportText, QuotesSourceLinesHarmlessly) {
  const TempFolder folder;
  const std::string file = put_file(folder / "k.cu", "one\r\n\t x = \x1b[2J\xc2\x9b é;\r\n");
  Finding finding = sample_race();
  finding.kernel = "a\nb";
  finding.sides[0].place.frames = {{file, 2}, {file, 99}, {folder.path(), 1}};
  EXPECT_THAT(report_text({.findings = {finding}}, false),
              AllOf(HasSubstr(" in a?b\n"),
                    HasSubstr(":2\n      | x = ?[2J? é;\n    inlined at " + file +
                              ":99\n    inlined at " + folder.path().native() + ":1\n    pc")));
}

TEST(ReportText, NotesAreOnlyCountedUnlessVerbose) {
  Report report{.findings = {sample_race()}, .kernels = 1, .launches = 1};
  report.findings[0].severity = Severity::kInfo;
  EXPECT_EQ(report_text(report, false),
            "info: 1 harmless finding that --verbose shows\n"
            "warplens: clean: no races in 1 launch of 1 kernel\n");
  EXPECT_THAT(report_text(report, true), HasSubstr("info: read-after-write in"));
}

TEST(ReportText, TensorMemoryHasThePeersBlockAndFooter) {
  EXPECT_THAT(report_text(sample_report(), false),
              AllOf(HasSubstr("--- TMEM lifetime violations ---\nerror: tmem-lifetime"),
                    HasSubstr("lanes 0-31"), HasSubstr("read at pc 0x200, 0x210"),
                    HasSubstr("Found 1 RAW + 1 TMEM-lifetime violation(s)\n"
                              "TMEM lifetime violations: 1\n")));
}

TEST(ReportText, NeverSaysCleanUnlessItIs) {
  for (const Report& report : {Report{}, Report{.unchecked = {{"k", "why"}}, .launches = 1},
                               Report{.launches = 1, .command_status = 1}}) {
    EXPECT_THAT(report_text(report, true), AllOf(HasSubstr("nothing"), Not(HasSubstr("clean"))));
  }
}

}  // namespace
}  // namespace warplens::report
