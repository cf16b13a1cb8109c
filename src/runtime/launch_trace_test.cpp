#include "runtime/launch_trace.h"

#include <gmock/gmock.h>

#include "runtime/testing/output.h"

namespace warplens::runtime::fake {
namespace {

TEST(LaunchTrace, TheValueOfAWaitIsNoSignOfLife) {
  using trace::Mode;
  const trace::KernelInfo kernel{
      .instructions = {{.sass = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R4 ;"},
                       {.sass = "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR6], RZ ;"}},
      .sites = {{.mode = Mode::kMemValueTrace},
                {.mode = Mode::kMemValueTrace, .opcode_id = 1},
                {.mode = Mode::kMemAddrTrace}}};
  const Folder folder;
  Log log{{}, {}, {}};
  TraceOutput output{log, {}, Spool(folder.path())};
  LaunchTrace launch(output, {},
                     std::make_shared<rewrite::SiteTable>(
                         rewrite::SiteTable{std::make_shared<trace::KernelInfo>(kernel)}),
                     {});
  const auto is_alive_after = [&](std::initializer_list<uint32_t> sites) {
    trace::RecordBatch batch;
    for (const uint32_t site : sites) batch.add({.site = site}, 0);
    launch.reserve(batch);
    return launch.take_sign_of_life();
  };
  EXPECT_TRUE(is_alive_after({0, 1, 0}));
  EXPECT_FALSE(is_alive_after({0, 0}));
  EXPECT_TRUE(is_alive_after({2}));
  EXPECT_EQ(launch.records_received(), 6);
}

}  // namespace
}  // namespace warplens::runtime::fake
