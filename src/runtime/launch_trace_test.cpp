#include "runtime/launch_trace.h"

#include <gmock/gmock.h>

#include "runtime/testing/output.h"

namespace warplens::runtime::fake {
namespace {

TEST(LaunchTrace, TheValueOfAFailedWaitIsNoSignOfLife) {
  using trace::Mode;
  const trace::KernelInfo kernel{
      .sites = {{.mode = Mode::kMemValueTrace, .access_size = 8},
                {.mode = Mode::kMemValueTrace, .opcode_id = 1, .access_size = 8},
                {.mode = Mode::kMemAddrTrace}}};
  const Folder folder;
  Log log{{}, {}, {}};
  TraceOutput output{log, {}, Spool(folder.path())};
  LaunchTrace launch(output, {},
                     std::make_shared<rewrite::SiteTable>(rewrite::SiteTable{
                         .kernel = std::make_shared<trace::KernelInfo>(kernel), .wait_sites = {0}}),
                     {});
  const auto is_alive_after = [&](std::initializer_list<uint32_t> sites, uint32_t last_result = 0) {
    trace::RecordBatch batch;
    std::span<uint32_t> payload;
    for (const uint32_t site : sites) {
      payload = batch.add({.site = site}, kernel.sites[site].payload_words());
      std::ranges::fill(payload, 0);
      payload[0] = 0x400;  // The address.
    }
    if (last_result != 0) payload[2 * trace::kLanes + 5] = last_result;
    launch.reserve(batch);
    return launch.take_sign_of_life();
  };
  EXPECT_TRUE(is_alive_after({0, 1, 0}));
  EXPECT_FALSE(is_alive_after({0, 0}));
  EXPECT_TRUE(is_alive_after({2}));
  EXPECT_TRUE(is_alive_after({0, 0}, 1));
  EXPECT_EQ(launch.records_received(), 8);
}

}  // namespace
}  // namespace warplens::runtime::fake
