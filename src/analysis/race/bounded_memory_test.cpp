// What the checker holds follows the live CTAs and the global bytes touched, not the run's length.
#include <gmock/gmock.h>
#include <malloc.h>

#include <functional>
#include <random>

#include "analysis/race/patterns.h"
#include "analysis/race/testing/recording.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

enum Line : uint32_t {
  kStoreShared,
  kLoadShared,
  kBarrier,
  kLoadGlobal,
  kStoreGlobal,
  kExit,
  kTryLock,
  kCount,
  kFence,
};

/// Only with `has_fences` can the kernel order one CTA after another.
Kernel kernel(bool has_fences) {
  std::vector<std::string> sass{"STS [R2], R4 ;",
                                "LDS.128 R8, [R2] ;",
                                "BAR.SYNC.DEFER_BLOCKING 0x0 ;",
                                "LDG.E R8, desc[UR4][R2.64] ;",
                                "STG.E desc[UR4][R2.64], R4 ;",
                                "EXIT ;",
                                "ATOMG.E.CAS.STRONG.GPU PT, R8, [R2], R4, R5 ;",
                                "ATOMG.E.ADD.STRONG.GPU PT, R8, desc[UR4][R2.64], R4 ;"};
  if (has_fences) sass.emplace_back("MEMBAR.SC.GPU ;");
  return make_kernel(sass);
}

Values at(const Row& address) { return {.regs = {{2, address}, {3, row(kGlobalBase >> 32)}}}; }

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

/// The first quarter of the rounds may fill the shadow. The rest must add nearly nothing.
void expect_flat(Recording recording, uint32_t rounds,
                 const std::function<void(Recording&, uint32_t round)>& run) {
  constexpr int64_t kSlack = 64 << 10;
  Checker checker(recording.kernel, recording.launch, {});
  int64_t warm = 0;
  for (uint32_t round = 0; round < rounds; ++round) {
    if (round == rounds / 4) warm = heap_bytes();
    run(recording, round);
    recording.flush(checker);
  }
  if (warm == 0) GTEST_SKIP() << "this allocator does not answer mallinfo2";
  EXPECT_LT(heap_bytes() - warm, kSlack);
  EXPECT_THAT(summary({checker.finish({}).findings}), IsEmpty());
}

TEST(BoundedMemory, ManyBarrierEpochs) {
  expect_flat({kernel(true), 1, 64}, 4000, [](Recording& recording, uint32_t) {
    for (const uint32_t warp : {0, 1})
      recording.run(kStoreShared, {0, warp}, at(row(warp * 128, 4)));
    recording.run_in_all_warps(kBarrier);
    // Half of what is read is never written.
    recording.run_in_all_warps(kLoadShared, at(row(0, 16)));
    recording.run_in_all_warps(kBarrier);
  });
}

TEST(BoundedMemory, ManyCtasOneAfterAnotherThatReadTheSameTable) {
  constexpr uint32_t kCtas = 4000;
  expect_flat({kernel(false), kCtas, 32}, kCtas, [](Recording& recording, uint32_t cta) {
    recording.run(kLoadGlobal, {cta}, at(row(0, 4)));
    recording.run(kStoreShared, {cta}, at(row(0, 4)));
    recording.run(kCount, {cta, 0, 1}, at(row(0x1000)));
    recording.run(kExit, {cta});
  });
}

TEST(BoundedMemory, ALookupTableThatIsReadAtRandom) {
  for (const Line load : {kLoadShared, kLoadGlobal}) {
    std::mt19937 random(1);
    constexpr uint32_t kRounds = 5 * PatternCatalog::kMostPatterns;
    expect_flat({kernel(true), 1, 64}, kRounds, [&](Recording& recording, uint32_t round) {
      Row address{};
      for (uint32_t& lane : address) lane = random() % 32 * 16;
      recording.run(load, {0, round % 2}, at(address));
      if (round % 50 == 0) recording.run_in_all_warps(kBarrier);
    });
  }
}

TEST(BoundedMemory, ALongSpinOnALockThatIsHeld) {
  expect_flat({kernel(true), 2, 32}, 10'000, [](Recording& recording, uint32_t round) {
    Values values = at(row(0));
    values.regs[5] = row(1);
    values.result = row(round == 0 ? 0 : 1);
    recording.run(kTryLock, {round == 0 ? 0U : 1U, 0, 1}, values);
  });
}

TEST(BoundedMemory, ACounterThatTwoCtasKeepReleasingInto) {
  expect_flat({kernel(true), 2, 32}, 10'000, [](Recording& recording, uint32_t round) {
    Values values = at(row(0));
    values.regs[4] = row(1);
    values.result = row(round);
    recording.run(kFence, {round % 2});
    recording.run(kCount, {round % 2, 0, 1}, values);
  });
}

TEST(BoundedMemory, TheLimitStopsTheGrowthAndLeavesTheRestUnchecked) {
  constexpr int64_t kLimit = 1 << 20;
  Recording recording(kernel(false), 1, 32);
  Checker checker(recording.kernel, recording.launch, {.memory_limit_bytes = kLimit});
  const int64_t before = heap_bytes();
  for (uint32_t line = 0; line < 20'000; ++line) {
    recording.run(kStoreGlobal, {}, at(row(line * 128, 4)));
    recording.flush(checker);
  }
  EXPECT_LT(heap_bytes() - before, 2 * kLimit);

  recording.run(kStoreShared, {0, 0, 1}, at(row(0)));
  recording.run(kLoadShared, {0, 0, 2}, at(row(0)));
  recording.run(kExit, {});
  recording.flush(checker);
  const std::vector<std::string> found = summary(checker.finish({}));
  EXPECT_THAT(found, Contains(HasSubstr("unchecked: the memory limit was reached")));
  EXPECT_THAT(found, Contains("error read-after-write 0 1"));
}

TEST(BoundedMemory, AFullCatalogEndsWithItsLaunch) {
  const KernelPatterns patterns(*kernel(false));
  std::weak_ptr<PatternCatalog> held = patterns.for_launch();
  patterns.after_launch();
  ASSERT_FALSE(held.expired());

  const std::shared_ptr<PatternCatalog> second = patterns.for_launch();
  for (uint32_t number = 0; !second->is_full(); ++number) second->add({.words = {number}}, {});
  patterns.after_launch();
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace warplens::analysis::race::testing
