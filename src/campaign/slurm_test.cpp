#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "campaign/slurm_task.h"
#include "support/process.h"
#include "support/testing.h"

namespace warplens::campaign {
namespace {

std::string stored_report() {
  return file_text(WARPLENS_SOURCE_DIR "/src/campaign/testdata/slurm-task-v1.txt");
}

TEST(TaskReport, ReadsAndWritesVersion1) {
  const TaskReport report = parse_task_report(stored_report()).value();
  EXPECT_EQ(report.result.end, TrialEnd::kExited);
  EXPECT_EQ(report.result.status, 134);
  EXPECT_EQ(report.result.seconds, 1.25);
  EXPECT_EQ(report.result.place, "node1");
  EXPECT_EQ(report.warnings.size(), 1U);
  EXPECT_EQ(task_report_text(report), stored_report());
}

TEST(TaskReport, RefusesEveryBeginningOfOne) {
  const std::string whole = stored_report();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(parse_task_report(whole.substr(0, size))) << size;
  }
}

RC_GTEST_PROP(TaskReport, KeepsAnyTextOnItsLine, (std::string text, uint8_t status)) {
  const auto read =
      parse_task_report(task_report_text({{.status = status, .problem = text}, {text}}));
  std::ranges::replace(text, '\n', ' ');
  RC_ASSERT(read.has_value());
  RC_ASSERT(read->result.status == status);
  RC_ASSERT(read->result.problem == text);
  RC_ASSERT(read->warnings.at(0) == text);
}

RC_GTEST_PROP(QuoteForSh, GivesTheShellTheSameWord, (std::string word)) {
  std::erase(word, '\0');
  word += "'\r\n$x";
  const std::string quoted = quote_for_sh(word);
  RC_ASSERT(quoted.find("\r\n") == quoted.npos);
  RC_ASSERT(must(run_tool({"sh", "-c", "printf %s " + quoted})).out == word);
}

}  // namespace
}  // namespace warplens::campaign
