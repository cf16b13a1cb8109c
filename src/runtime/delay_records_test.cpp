#include "runtime/delay_records.h"

#include <gmock/gmock.h>

#include "rewrite/delay.h"
#include "runtime/output_folder.h"
#include "support/files.h"
#include "support/testing.h"

namespace warplens::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

class DelayRecordsTest : public testing::Test {
 protected:
  static rewrite::SiteTable kernel(const std::string& name, uint64_t checksum, bool on) {
    const trace::KernelDelays delays{name, std::to_string(checksum), "", {{16, {"STS ;", on, 50}}}};
    return {.kernel = std::make_shared<trace::KernelInfo>(trace::KernelInfo{.checksum = checksum}),
            .delays = std::make_shared<rewrite::AppliedDelays>(rewrite::AppliedDelays{delays})};
  }

  auto dumped() const { return must(trace::read_delay_config(settings.delay_dump_path)).kernels; }
  static std::string text(const std::filesystem::path& path) {
    return std::string(text_of(must(read_file(path, 1 << 20))));
  }

  const TempFolder folder;
  trace::Settings settings{.delays = {.enabled = true, .max_ns = 50, .policy = {.seed = 4}},
                           .delay_dump_path = folder.path() / "new/dump.json",
                           .delay_receipt_path = folder.path() / "receipt"};
  const std::unique_ptr<Log> log = must(Log::open(folder.path(), settings));
};

TEST_F(DelayRecordsTest, TheProcessesOfARunShareADumpAndAnotherRunReplacesIt) {
  DelayRecords first(settings, *log);
  DelayRecords second(settings, *log);
  first.before_launch(kernel("a", 1, true), {});
  EXPECT_THAT(dumped(), ElementsAre(Key("a_1")));
  second.before_launch(kernel("b", 2, false), {});
  first.before_launch(kernel("c", 3, true), {});
  first.before_launch(kernel("c", 3, true), {});
  EXPECT_THAT(dumped(), ElementsAre(Key("a_1"), Key("b_2"), Key("c_3")));
  first.note_native("c");
  EXPECT_EQ(text(settings.delay_receipt_path), "delayed a\ndelayed c\nnative c\n");

  settings.delays.policy.seed = 5;
  DelayRecords(settings, *log).before_launch(kernel("d", 4, true), {});
  EXPECT_THAT(dumped(), ElementsAre(Key("d_4")));
}

TEST_F(DelayRecordsTest, ALaunchWithoutTheChosenWarpsGetsNoReceipt) {
  settings.delays.policy.warp_mask = 0xf0;
  DelayRecords records(settings, *log);
  records.before_launch(kernel("a", 1, true), {.block = {128, 1, 1}});
  EXPECT_FALSE(std::filesystem::exists(settings.delay_receipt_path));
  records.before_launch(kernel("a", 1, true), {.block = {129, 1, 1}});
  EXPECT_EQ(text(settings.delay_receipt_path), "delayed a\n");
}

TEST_F(DelayRecordsTest, TheDumpMayLieInTheOutputFolder) {
  const auto output = must(OutputFolder::open(settings.delay_dump_path.parent_path()));
  DelayRecords(settings, *log).before_launch(kernel("a", 1, true), {});
  EXPECT_THAT(dumped(), ElementsAre(Key("a_1")));
  EXPECT_FALSE(std::filesystem::exists(settings.delay_dump_path.native() + ".lock"));
}

TEST_F(DelayRecordsTest, TheLogHasCutracersLinesAndAReplayThatDelayedNothingWarns) {
  settings.delay_dump_path.clear();
  settings.delays.replay = std::make_shared<trace::DelayConfig>();
  settings.delays.policy.warp_mask = settings.delays.warpgroup_mask = 0xf0;
  DelayRecords records(settings, *log);
  records.before_launch(kernel("a", 1, false), {});
  records.at_exit();
  const std::string logged = text(*std::filesystem::directory_iterator(folder.path()));
  EXPECT_THAT(logged, HasSubstr("Delay injection: kernel=a pc=0x10 sass='STS ;' enabled=false "
                                "delay=50 [WARPGROUP mask=0xf0 id=1] [REPLAY]\n"));
  EXPECT_THAT(logged, HasSubstr("ran no kernel with the delays"));
}

}  // namespace
}  // namespace warplens::runtime
