#include "report/snapshot_request.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <thread>

#include "report/testing.h"
#include "support/testing.h"

namespace warplens::report {
namespace {

TEST(SnapshotRequest, BringsBackTheDiagnosis) {
  const std::jthread runtime([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      answer_snapshot_request([] { return analysis::Findings{{sample_hang()}}; });
      std::this_thread::yield();
    }
  });
  EXPECT_THAT(must(request_snapshot(::getpid(), std::chrono::minutes(1))).findings,
              testing::ElementsAre(sample_hang()));
}

TEST(SnapshotRequest, SilenceNamesTheRemedyAndLeavesNoRequest) {
  const auto answer = request_snapshot(::getpid(), {});
  ASSERT_FALSE(answer.ok());
  EXPECT_THAT(answer.error().hint, testing::HasSubstr("-a deadlock_detection"));
  EXPECT_FALSE(std::filesystem::exists(must(SnapshotFiles::of(::getpid())).request));
}

}  // namespace
}  // namespace warplens::report
