#include <gmock/gmock.h>

#include "rewrite/testing/oracle.h"
#include "trace/gpu_time.h"

namespace warplens::rewrite {
namespace {

using ::testing::ElementsAre;

TEST(TimelineProbes, SendOnlyAHeaderWithTheTimeInPlaceOfTheLanes) {
  const ProbePlan plan{.modes = {trace::Mode::kOpcodeOnly}, .timeline = true};
  const Rewritten result =
      testing::rewrite_and_check(testing::test_cubin("warpgroups", "90a"), "warpgroups", plan);
  const trace::KernelInfo& kernel = *result.sites.kernel;
  std::set<std::string> timed;
  for (const trace::Site& site : kernel.sites) {
    const std::string name = sass::parse_instruction(kernel.instructions[site.opcode_id].sass,
                                                     sass::supported_archs()[0])
                                 .name;
    timed.insert(name +
                 (trace::gpu_time_moment(site).value() == trace::Ipoint::kAfter ? " after" : ""));
  }
  EXPECT_THAT(timed, ElementsAre("EXIT", "HGMMA", "LDC", "WARPGROUP", "WARPGROUP after"));

  const LaunchShape shape{{1, 1, 1}, {32, 1, 1}};
  for (const uint32_t ns : {0U, 0xfedcba98U}) {
    const RecordHeader header{pack_site_and_size(1, sizeof header), ns};
    ASSERT_TRUE(is_plausible(result.sites, shape, header));
    trace::RecordBatch batch;
    decode_record(result.sites, shape, header, nullptr, 5, batch);
    EXPECT_EQ(batch.heads()[0].timestamp, ns);
  }
}

}  // namespace
}  // namespace warplens::rewrite
