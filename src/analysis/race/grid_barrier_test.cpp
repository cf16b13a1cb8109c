#include <gmock/gmock.h>

#include "analysis/race/testing/recording.h"
#include "sass/ordering.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class GridBarrierCall : public ::testing::Test {
 protected:
  enum Line : uint32_t { kStore, kLoad, kCall, kReturn, kExit };

  void run(Line line, std::initializer_list<uint32_t> ctas) {
    for (const uint32_t cta : ctas)
      recording_.run(line, {cta}, {.regs = {{2, row(0, 4)}, {3, row(kGlobalBase >> 32)}}});
  }
  std::vector<std::string> check() {
    recording_.run_in_all_warps(kExit);
    return summary(recording_.check());
  }

  Recording recording_{make_kernel({"STG.E desc[UR4][R2.64], R4 ;", "LDG.E R8, desc[UR4][R2.64] ;",
                                    "CALL.ABS.NOINC 0x0 ;", "RET.ABS.NODEC R20 0x0 ;", "EXIT ;"},
                                   {trace::Mode::kRace}, 90, sass::kGridSynchronize),
                       2, 32};
};

TEST_F(GridBarrierCall, OrdersAllCtasInEachRound) {
  for (int round = 0; round < 3; ++round) {
    run(kStore, {0});
    run(kCall, {0, 1});
    run(kReturn, {1});
    run(kLoad, {1});
    run(kCall, {1});
    run(kReturn, {0});
    run(kCall, {0});
    run(kReturn, {0, 1});
  }
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(GridBarrierCall, ASlowCtaLearnsNothingOfTheNextRound) {
  run(kCall, {0, 1});
  run(kReturn, {0});
  run(kStore, {0});
  run(kCall, {0});
  run(kReturn, {1});
  run(kLoad, {1});
  EXPECT_THAT(check(), ElementsAre("error read-after-write 0 1"));
}

}  // namespace
}  // namespace warplens::analysis::race::testing
