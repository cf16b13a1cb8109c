#include "report/journal.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "report/read/journals.h"
#include "report/testing.h"
#include "support/testing.h"

namespace warplens::report {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

auto only_reason(const char* text) {
  return ElementsAre(Field(&Unchecked::reason, HasSubstr(text)));
}

class Journals : public testing::Test {
 protected:
  Journals() { must(prepare_journals(folder_.path())); }

  std::unique_ptr<Journal> journal() const { return must(Journal::create(folder_.path())); }

  Report report() const {
    Collector collector;
    read_journals(folder_.path(), collector);
    return collector.report();
  }

  uint64_t bytes() const {
    uint64_t sum = 0;
    for (const auto& entry : fs::directory_iterator(folder_.path())) sum += entry.file_size();
    return sum;
  }

  static void racy_launch(Journal& journal) {
    journal.launch_started("k");
    journal.add(sample_race(), 0);
    journal.add(sample_race(), 2);
    journal.add(Unchecked{"k", "why"});
    journal.add_checked("k", 1);
    journal.launch_ended("k");
  }

  const TempFolder folder_;
};

TEST_F(Journals, DoNotGrowWithLaunchesAndAddUpAcrossProcesses) {
  const auto first = journal();
  racy_launch(*first);
  const uint64_t after_one = bytes();
  for (int i = 1; i < 1000; ++i) racy_launch(*first);
  EXPECT_EQ(bytes(), after_one);

  racy_launch(*journal());
  Finding expected = sample_race();
  expected.count = 2002;
  EXPECT_EQ(report(), (Report{.findings = {expected},
                              .unchecked = {{"k", "why", 1001}},
                              .kernels = 1,
                              .launches = 1001}));
}

TEST_F(Journals, ALaunchWithNoEndKeepsItsFindingAndIsUnchecked) {
  const auto open = journal();
  open->launch_started("k");
  open->add(sample_race(), 0);
  EXPECT_THAT(report().findings, ElementsAre(Field(&Finding::count, 1)));
  EXPECT_THAT(report().unchecked, only_reason("its end was not seen"));
}

TEST_F(Journals, ATornLineIsUnchecked) {
  put_file(folder_ / "process-1", "{\"count\":1,\"checked\":\"k\"}\n{\"count\":0,\"find");
  EXPECT_EQ(report().launches, 1);
  EXPECT_THAT(report().unchecked, only_reason("damaged"));
}

TEST_F(Journals, AFullDiskIsUnchecked) {
  Journal full(folder_.path(), FileDescriptor(::open("/dev/full", O_WRONLY | O_CLOEXEC)));
  racy_launch(full);
  EXPECT_THAT(report().unchecked, only_reason("results were lost"));
}

}  // namespace
}  // namespace warplens::report
