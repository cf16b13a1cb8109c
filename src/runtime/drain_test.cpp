// The drain alone, for ring states that a whole runtime would take gigabytes to reach.
#include "runtime/drain.h"

#include <gmock/gmock.h>

#include "runtime/testing/fake_cubin.h"
#include "runtime/testing/fake_gpu.h"
#include "runtime/testing/output.h"

namespace warplens::runtime::fake {
namespace {

using ::testing::ElementsAre;

constexpr RingLayout kLayout{1, 16 << 10};

class DrainTest : public ::testing::Test {
 protected:
  void start_at(uint32_t position) {
    state_ = {position + kLayout.ring_bytes, position};
    store(ring_, 0, position);
    drain_.emplace(ring_.data(), kLayout, 2);
    auto trace =
        std::make_shared<LaunchTrace>(output_, folder_.path() / "kernel_k.wlt",
                                      std::make_shared<rewrite::SiteTable>(site_table("k", {})),
                                      trace::LaunchInfo{.grid = {1, 1, 1}, .block = {64, 1, 1}});
    submission_->members = {{trace}};
    submission_->controls_after = &control_;
    submission_->rings_after = &state_;
    submission_->mark = &mark_;
    ASSERT_TRUE(drain_->admit(submission_).ok());
    control_.tag = submission_->members[0].tag;
  }

  std::vector<std::string> finish() {
    std::atomic_ref(mark_).store(1);
    drain_->wait_until_finished({submission_}, std::chrono::hours(1));
    return folder_.summaries();
  }

  Folder folder_;
  Log log_{{}, {}, {}};
  TraceOutput output_{log_, {trace::Format::kWlt}, Spool(folder_.path())};
  Bytes ring_ = Bytes(kLayout.total_bytes());
  rewrite::RingState state_{};
  rewrite::ControlBlock control_{
      .states = rewrite::DeviceAddress{reinterpret_cast<uintptr_t>(&state_)},
      .rings = rewrite::DeviceAddress{reinterpret_cast<uintptr_t>(ring_.data())},
      .ring_stride = kLayout.stride(),
      .ring_bytes = kLayout.ring_bytes,
      .block_x = 64,
      .block_y = 1,
      .started = 1};
  uint32_t mark_ = 0;
  const std::atomic<bool> never_ = false;
  const std::shared_ptr<Submission> submission_ = std::make_shared<Submission>();
  std::optional<Drain> drain_;
};

TEST_F(DrainTest, PositionsWrapAtTwoToThe32) {
  start_at(-uint32_t{50'000 * 16});
  run_grid(control_, 1, 8000, never_);
  ASSERT_LT(state_.head, 1U << 31);
  EXPECT_THAT(finish(), ElementsAre("complete: 2 warps x 8000"));
}

TEST_F(DrainTest, LaunchThatEndsJustPastTheWrapIsNotFinishedEarly) {
  start_at(-uint32_t{64});
  run_grid(control_, 1, 3, never_);
  EXPECT_THAT(finish(), ElementsAre("complete: 2 warps x 3"));
}

TEST_F(DrainTest, RecordsOfAnUnknownTagAreSteppedOver) {
  start_at(0);
  rewrite::ControlBlock stranger = control_;
  stranger.tag = 99 << rewrite::kWarpBits;
  {
    const std::jthread other([&] { run_grid(stranger, 1, 500, never_); });
    run_grid(control_, 1, 500, never_);
  }
  EXPECT_THAT(finish(), ElementsAre("complete: 2 warps x 500"));
}

TEST_F(DrainTest, ImplausibleRecordMakesTheTraceIncomplete) {
  start_at(0);
  Warp(control_, 5, 0, never_).record();
  run_grid(control_, 1, 3, never_);
  EXPECT_THAT(finish(), ElementsAre("incomplete: a record arrived damaged 2 warps x 3"));
}

TEST_F(DrainTest, HoleAtTheEndOfTheRingIsPassed) {
  start_at(kLayout.ring_bytes - 32);
  Warp(control_, 0, 0, never_).die_inside_a_record();
  Warp survivor(control_, 0, 1, never_);
  for (int i = 0; i < 100; ++i) survivor.record();
  drain_->close("stopped");
  EXPECT_THAT(folder_.summaries(), ElementsAre("incomplete: stopped 1 warps x 100"));
}

TEST(RingLayoutTest, FitsTheRequestedBytesAndTheProtocol) {
  const auto shape = [](uint64_t bytes) {
    const RingLayout layout = RingLayout::within(bytes);
    return std::pair(layout.rings, layout.ring_bytes);
  };
  EXPECT_EQ(shape(0), std::pair(32U, 1U << 20));
  EXPECT_EQ(shape(1), std::pair(1U, 16U << 10));
  EXPECT_EQ(shape(100 << 10), std::pair(4U, 16U << 10));
  EXPECT_EQ(shape(~uint64_t{0}), std::pair(32U, 256U << 20));
}

}  // namespace
}  // namespace warplens::runtime::fake
