#include <gmock/gmock.h>

#include "trace/read/testing.h"
#include "trace/testing_tensors.h"

namespace warplens::trace {
namespace {

using testing::HasSubstr;

const std::string kStart =
    R"({"cta":[0,0,0],"ctx":"0x1","grid_launch_id":0,"opcode_id":2,"pc":"0x20","timestamp":5,)"
    R"("trace_index":0,"type":"tma_trace","warp":0,)";

class TmaLine : public testing::Test {
 protected:
  std::filesystem::path with(const std::string& members) {
    return put_file(folder_ / "t.ndjson", kStart + members + "}\n");
  }

  const TempFolder folder_;
};

TEST_F(TmaLine, IsWrittenInCutracersOrder) {
  EXPECT_THAT(
      file_text(write_tensors(folder_ / "t", {})),
      HasSubstr(
          R"("timestamp":0,"tma_param_size":28,"trace_index":0,"type":"tma_trace","warp":0,)"
          R"("tma_transfer_info":{"is_bulk":false,"is_tensor":true,"is_prefetch":false,)"
          R"("is_multicast":true,"transfer_count":8192,"transfer_size":2,"byte_count":16384,)"
          R"("multicast_cta_mask":3,"src_memspace":"GLOBAL","dst_memspace":"SHARED",)"
          R"("dst":{"data_address":16778240,"data_address_offset":1024,)"
          R"("data_address_cluster_cta_id":1,"is_mbar_valid":true,"mbar_address":16777224,)"
          R"("mbar_address_offset":8,"mbar_address_cluster_cta_id":1},"tensor":{"dim":2,)"
          R"("mode":"TILED","coords":[-1,128,0,0,0],"intended_transfer_count":8192,)"
          R"("oob_transfer_count":128,"tiled":{"data_type":"CU_TENSOR_MAP_DATA_TYPE_FLOAT16",)"
          R"("data_type_id":6,"rank":2,"global_address":"0x7f0000000000",)"
          R"("global_dim":[512,1024,0,0,0],"global_strides":[1024,0,0,0],"box_dim":[64,128,0,0,0],)"
          R"("element_strides":[1,1,0,0,0],"interleave":"CU_TENSOR_MAP_INTERLEAVE_NONE",)"
          R"("interleave_id":0,"swizzle":"CU_TENSOR_MAP_SWIZZLE_128B","swizzle_id":3,)"
          R"("l2_promotion":"CU_TENSOR_MAP_L2_PROMOTION_L2_128B",)"
          R"("oob_fill":"CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE"}}},"desc_addr":"0x7f0000000000"})"));
}

TEST_F(TmaLine, KeepsARawDescriptor) {
  const std::string converted =
      after_round_trip(with(R"("desc_addr":"0x80","desc_raw":["0x1",2])"));
  EXPECT_THAT(converted, HasSubstr(R"("desc_raw":["0x1",2])"));
  EXPECT_THAT(converted, HasSubstr(R"("desc_addr":"0x80")"));
  EXPECT_THAT(converted, testing::Not(HasSubstr("tma_transfer_info")));
}

TEST_F(TmaLine, ReadsAndKeepsInfoThatItWouldNotWrite) {
  const std::string info =
      R"("tma_transfer_info":{"byte_count":64,"new":1,"tensor":{"mode":"IM2COL_W"}})";
  const TmaTransfer transfer =
      load_transfer(must(read_whole(with(info))).records.at(0).payload.data());
  EXPECT_EQ(transfer.byte_count, 64U);
  EXPECT_EQ(transfer.kind, TmaKind::kIm2col);
  EXPECT_THAT(after_round_trip(with(info)), HasSubstr(info));
}

TEST_F(TmaLine, NamesAValueOfTheWrongType) {
  EXPECT_THAT(
      error_of(read_whole(with(R"("tma_transfer_info":{"tensor":{"coords":[1,2,3,4,5,6]}})"))),
      HasSubstr(R"(:1: "coords" must be at most 5 integers)"));
}

TEST_F(TmaLine, TheCommittedFileStillReads) {
  EXPECT_EQ(after_round_trip(WARPLENS_SOURCE_DIR "/src/trace/testdata/v1-tensors.wlt"),
            file_text(write_tensors(folder_ / "t", {})));
}

}  // namespace
}  // namespace warplens::trace
