#include "analysis/tma.h"

#include <gmock/gmock.h>

#include "trace/testing_tensors.h"

namespace warplens::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Eight boxes side by side into adjacent buffers, with a new mbarrier for each `boxes` of them.
TmaAnalysis load_in_groups(uint32_t boxes, int32_t step = 64) {
  TmaAnalysis analysis;
  for (uint32_t i = 0; i < 8; ++i) {
    trace::TmaTransfer load = trace::tiled_load();
    load.coordinates = {step * static_cast<int32_t>(i), 0};
    load.destination.data_address += i * load.byte_count;
    load.destination.mbarrier_address += 8 * (i / boxes);
    analysis.add({}, "UTMALDG.2D", {}, load);
  }
  return analysis;
}

std::vector<uint64_t> block_of(const TmaAnalysis& analysis) {
  return analysis.tensors().at(0).blocks.shape(analysis.tensors().at(0).map);
}

TEST(TmaAnalysis, JoinsTheBoxesOfOneMbarrierIntoABlock) {
  EXPECT_THAT(block_of(load_in_groups(1)), ElementsAre(128, 64));
  EXPECT_THAT(block_of(load_in_groups(2)), ElementsAre(128, 128));
  EXPECT_THAT(block_of(load_in_groups(2, 100)), ElementsAre(128, 64));
  EXPECT_THAT(load_in_groups(2).reconstruct_source(),
              HasSubstr("shape=[1024, 512], strides=[512, 1], block_shape=[128, 128])"));
}

TEST(TmaAnalysis, TellsMapsOfOneTensorApartAndCountsByCta) {
  TmaAnalysis analysis;
  trace::TmaTransfer narrow = trace::tiled_load();
  narrow.map.box_dim[0] = 32;
  for (const uint32_t cta : {0, 0, 0, 1})
    analysis.add({}, "UTMALDG.2D", {.cta = {cta}}, trace::tiled_load());
  analysis.add({}, "UTMAREDG.2D.ADD", {}, narrow);
  analysis.add({}, "UBLKCP.G.S", {}, trace::bulk_store());
  ASSERT_EQ(analysis.tensors().size(), 2U);
  const auto spread = analysis.tensors()[0].counts.spread();
  EXPECT_THAT((std::array{spread.min, spread.max, spread.ctas}), ElementsAre(1, 3, 2));
  EXPECT_EQ(analysis.tensors()[1].operations.at("reduce"), 1U);
  EXPECT_EQ(analysis.bulk_copies().at(0).bytes, 256U);
}

TEST(TmaAnalysis, CountsWhatItDoesNotList) {
  TmaAnalysis analysis;
  for (trace::TmaTransfer load = trace::tiled_load(); analysis.total_ops() < kMaxTensors + 5;
       load.address += 128) {
    analysis.add({}, "UTMALDG.2D", {}, load);
  }
  EXPECT_EQ(analysis.tensors().size(), kMaxTensors);
  EXPECT_EQ(analysis.unlisted_ops(), 5U);
}

}  // namespace
}  // namespace warplens::analysis
