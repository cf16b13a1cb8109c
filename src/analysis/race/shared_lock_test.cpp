// A lock in shared memory is released by a fence and a plain store, and so is a counter cleared.
#include <gmock/gmock.h>

#include "analysis/race/testing/recording.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

enum Line : uint32_t { kFence, kStore, kAtomic, kExit };

/// One warp fences and stores a word, while another runs `atomic` on it.
std::vector<std::string> check(const char* atomic, bool store_is_first) {
  Recording recording(make_kernel({"MEMBAR.ALL.CTA ;", "STS [R2], R4 ;", atomic, "EXIT ;"}), 1, 64);
  const Who storer{0, 0, 1}, other{0, 1, 1};
  const Values operands{.regs = {{4, row(7)}, {5, row(8)}}};
  if (!store_is_first) recording.run(kAtomic, other, operands);
  recording.run(kFence, storer);
  recording.run(kStore, storer);
  if (store_is_first) recording.run(kAtomic, other, operands);
  recording.run_in_all_warps(kExit);
  return summary(recording.check());
}

TEST(SharedStoreAfterAFence, MayOverlapWhatCanTakeALock) {
  for (const char* atomic : {"ATOMS.CAS R8, [R2], R4, R5 ;", "ATOMS.EXCH R8, [R2], R4 ;"}) {
    EXPECT_THAT(check(atomic, true), IsEmpty()) << atomic;
    EXPECT_THAT(check(atomic, false), IsEmpty()) << atomic;
  }
}

TEST(SharedStoreAfterAFence, RacesWithWhatOnlyCounts) {
  for (const char* atomic : {"ATOMS.ADD RZ, [R2], R4 ;", "ATOMS.MAX R8, [R2], R4 ;"}) {
    EXPECT_THAT(check(atomic, true), ElementsAre(StartsWith("error"))) << atomic;
    EXPECT_THAT(check(atomic, false), ElementsAre(StartsWith("error"))) << atomic;
  }
}

}  // namespace
}  // namespace warplens::analysis::race::testing
