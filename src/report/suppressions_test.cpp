#include "report/suppressions.h"

#include <gmock/gmock.h>

#include "report/testing.h"
#include "report/text.h"
#include "support/testing.h"

namespace warplens::report {
namespace {

using testing::HasSubstr;

bool hides_the_race(const std::string& line) {
  Report report{.findings = {sample_race()}};
  suppress(must(parse_suppressions(line, "s")), report);
  return report.findings.empty();
}

TEST(Suppressions, EveryPatternOfALineMustMatch) {
  for (const char* line :
       {"kind=read-after-write", "kind=write-after-read", "kind=*-after-*", "kernel=gemm",
        "kernel=g?m*", "kernel=\"void gemm<8>(float*)\"", "at=gemm.cu", "at=/src/gemm.cu:40",
        "at=src/*.cuh:7 at=gemm.cu:4? kernel=*"}) {
    EXPECT_TRUE(hides_the_race(line)) << line;
  }
  for (const char* line : {"", "# kernel=*", "kind=write-after-write", "kernel=gem", "at=emm.cu",
                           "at=gemm.cu:4", "at=gemm.cu:31", "kernel=gemm at=gemm.cu at=other.cu"}) {
    EXPECT_FALSE(hides_the_race(line)) << line;
  }
}

TEST(Suppressions, AreListedWithTheirUseAndLeaveUncheckedAlone) {
  Report report = sample_report();
  report.suppressed.clear();
  suppress(must(parse_suppressions("\xef\xbb\xbf# why\r\n\r\n kernel=old\r\nkernel=* # all", "s")),
           report);
  EXPECT_THAT(report.suppressed, testing::ElementsAre(Suppressed{"s", 3, "kernel=old", 0},
                                                      Suppressed{"s", 4, "kernel=*", 2}));
  EXPECT_EQ(report.exit_status(), ExitStatus::kUnchecked);
  EXPECT_THAT(report_text(report, false), HasSubstr("unused suppression: s:3: kernel=old\n"));
}

TEST(Suppressions, ABadLineGivesPlaceCauseAndRemedy) {
  const auto error = [](const std::string& line) {
    return error_of(parse_suppressions("\n" + line, "s"));
  };
  EXPECT_THAT(error("kernal=a"), HasSubstr("s:2: unknown key 'kernal'; did you mean 'kernel'"));
  EXPECT_THAT(error("kind=read-after-wrte"), HasSubstr("did you mean 'read-after-write'"));
  EXPECT_THAT(error("kernel=void f"), HasSubstr("'f' is not KEY=PATTERN"));
  EXPECT_THAT(error("kernel=\"void f"), HasSubstr("quote is not closed"));
  EXPECT_THAT(error("kernel= a"), HasSubstr("has no pattern"));
  EXPECT_THAT(error("kernel=a kernel=b"), HasSubstr("given twice"));
  EXPECT_THAT(error("at=a.cu:1-5"), HasSubstr("at=gemm.cu:42"));
  EXPECT_THAT(error({"k\0i\0", 4}), HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace warplens::report
