#include "runtime/launch_watch.h"

#include <gmock/gmock.h>

namespace warplens::runtime {
namespace {

using testing::ElementsAre;
using testing::Field;
using trace::Mode;

constexpr uint32_t kRaceSite = 0, kRegisterSite = 1;

class Watch : public testing::Test {
 protected:
  /// One warp's two records, again and again with the same register.
  static trace::RecordBatch spin(uint32_t rounds) {
    trace::RecordBatch batch;
    for (uint32_t round = 0; round < rounds; ++round) {
      batch.add({.site = kRaceSite}, 0);
      batch.add({.site = kRegisterSite}, 1)[0] = 7;
    }
    return batch;
  }

  const std::shared_ptr<const trace::KernelInfo> kernel_ = std::make_shared<trace::KernelInfo>(
      trace::KernelInfo{.modes = {Mode::kRegTrace, Mode::kRace},
                        .instructions = {{.sass = "NOP ;"}},
                        .sites = {{.mode = Mode::kRace}, {.mode = Mode::kRegTrace, .uregs = {4}}}});
  const trace::LaunchInfo launch_{};
};

TEST_F(Watch, RaceRecordsStayOutOfTheFile) {
  const WatchOptions options{.written_modes = {Mode::kRegTrace}};
  LaunchWatch watch(options, kernel_, launch_);
  trace::RecordBatch batch = spin(1);
  watch.add(batch);
  EXPECT_EQ(watch.written_kernel()->modes, options.written_modes);
  EXPECT_THAT(watch.written_kernel()->sites, ElementsAre(kernel_->sites[kRegisterSite]));
  ASSERT_EQ(batch.heads().size(), 1);
  EXPECT_EQ(batch.heads()[0].site, 0);
  EXPECT_EQ(batch.words()[0], 7);
}

TEST_F(Watch, ASpinIsFoldedButNotTheRaceRecordsThatWereAskedFor) {
  const WatchOptions options{.written_modes = kernel_->modes};
  LaunchWatch watch(options, kernel_, launch_);
  trace::RecordBatch batch = spin(1000);
  watch.add(batch);
  EXPECT_EQ(std::ranges::count(batch.heads(), kRaceSite, &trace::RecordHead::site), 1000);
  EXPECT_GT(watch.folded_records(), 700);
  EXPECT_EQ(batch.heads().size() + watch.folded_records(), 2000);
  EXPECT_THAT(watch.census().live, ElementsAre(Field(&analysis::hang::LiveWarp::spins, true)));
}

}  // namespace
}  // namespace warplens::runtime
