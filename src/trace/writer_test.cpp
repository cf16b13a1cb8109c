#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "support/text.h"
#include "trace/digits.h"
#include "trace/manifest.h"
#include "trace/testing.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Digits, AgreeWithTheStandardLibrary) {
  std::vector<uint64_t> values{UINT32_MAX, UINT64_MAX};
  for (uint64_t power = 1, digits = 1; digits <= 20; ++digits, power *= 10) {
    values.insert(values.end(), {power - 1, power, power + 1});
  }
  for (uint64_t group = 0; group < 10000; ++group) values.push_back(group * 10001);
  std::mt19937_64 random(1);
  for (int i = 0; i < 20000; ++i) values.push_back(random() >> i % 64);
  for (const uint64_t value : values) {
    char text[64];
    ASSERT_EQ(std::string(text, put_decimal(text, value)), std::to_string(value));
    const auto low = static_cast<uint32_t>(value);
    ASSERT_EQ(std::string(text, put_decimal(text, low)), std::to_string(low));
  }
}

TEST(NdjsonWriter, WritesCutracersLines) {
  const TempFolder folder;
  const std::string text = file_text(write_sample(folder / "t", Format::kNdjson));
  const auto lines = split_list(text, '\n');
  ASSERT_EQ(lines.size(), 6U);
  EXPECT_EQ(
      lines[0],
      R"({"block":[64,1,1],"cluster_dim":[2,1,1],"cluster_dim_source":"launch_attribute",)"
      R"("cluster_size":2,"cubin_path":"out/scale.cubin","func_addr":"0x7f00","grid":[4,3,2],)"
      R"("instr_categories":null,"instructions":{"0":{"binary":"00ff","regs":[2,6],)"
      R"("sass":"LDG.E.64 R2, desc[UR4][R6.64] ;","uregs":[4,5]},"1":{"sass":"EXIT ;"}},)"
      R"("instrument_modes":["opcode_only","reg_trace","mem_addr_trace","mem_value_trace"],)"
      R"("kernel_checksum":"abc","mangled_name":"_Z5scalePf","nregs":16,"shmem_dynamic":256,)"
      R"x("shmem_static":128,"sm_family":90,"type":"kernel_metadata","unmangled_name":"scale(float*)"})x");

  const std::string place = R"("cta":[3,2,1],"ctx":"0x5500","grid_launch_id":3,)";
  const std::string time = R"("timestamp":1700000000000000001,)";
  EXPECT_EQ(lines[1], R"({"active_mask":"0xffffffff",)" + place + R"("opcode_id":1,"pc":"0x30",)" +
                          time + R"("trace_index":0,"type":"opcode_only","warp":47})");

  std::vector<uint32_t> rising(kLanes);
  std::iota(rising.begin(), rising.end(), 99'999'990);
  EXPECT_EQ(lines[2], R"({"active_mask":"0xffffffff",)" + place +
                          R"("opcode_id":0,"pc":"0x0","regs":[[4294967295)" +
                          repeated(",4294967295", 31) +
                          fmt::format("],[{}]],", fmt::join(rising, ",")) +
                          R"("regs_indices":[2,6],)" + time +
                          R"("trace_index":1,"type":"reg_trace","uregs":[100000022,100000023],)"
                          R"("uregs_indices":[4,5],"warp":47})");
  EXPECT_EQ(lines[3], R"({"active_mask":"0x3","addrs":[139637976727568,139637976727572)" +
                          repeated(",0", 30) + R"(],"cluster_attribution":"unavailable",)" + place +
                          R"("ipoint":"B","opcode_id":0,"pc":"0x0","static_memory_space":3,)" +
                          time + R"("trace_index":2,"type":"mem_addr_trace","warp":47})");
  EXPECT_EQ(lines[4], R"({"access_size":8,"active_mask":"0x5","addrs":[8,0,18446744073709551615)" +
                          repeated(",0", 29) + "]," + place +
                          R"("ipoint":"A","is_load":true,"mem_space":3,"opcode_id":0,"pc":"0x0",)" +
                          time + R"("trace_index":3,"type":"mem_value_trace","values":[[1,2])" +
                          repeated(",[0,0]", 31) + R"(],"warp":47})");
  EXPECT_EQ(lines[5], R"({"active_mask":"0x80000000",)" + place +
                          R"("opcode_id":1,"pc":"0x30","regs":[],)" + time +
                          R"("trace_index":4,"type":"reg_trace","warp":47})");
}

TEST(NdjsonWriter, ManifestSaysIncompleteUntilFinish) {
  const TempFolder folder;
  const auto writer = sample_writer(folder / "t", Format::kNdjson);
  write_batch(*writer, sample_batch());
  EXPECT_THAT(file_text(folder / "t.manifest.json"), HasSubstr(R"("state": "incomplete")"));
  must(writer->finish({}));
  EXPECT_EQ(file_text(folder / "t.manifest.json"),
            file_text(WARPLENS_SOURCE_DIR "/src/trace/testdata/v1.ndjson.manifest.json"));
}

TEST(NdjsonWriter, ANewKernelAtAnOldAddressGetsItsOwnText) {
  const TempFolder folder;
  KernelInfo kernel = *sample_kernel();
  for (const char* name : {"first", "second"}) {
    kernel.mangled_name = name;
    const std::shared_ptr<const KernelInfo> owner(&kernel, [](const KernelInfo*) {});
    must(must(TraceWriter::create(folder / "t", owner, {}, {}))->finish({}));
    EXPECT_THAT(file_text(folder / "t"), HasSubstr(name));
  }
}

TEST(Writer, CreationFailsClearly) {
  const TempFolder folder;
  fs::create_symlink("/dev/full", folder / "full");
  for (const Format format : kAllFormats) {
    EXPECT_THAT(error_of(TraceWriter::create(folder / "no/t", sample_kernel(), {}, {format})),
                HasSubstr("no/t: No such file or directory"));
    EXPECT_THAT(error_of(TraceWriter::create(folder / "full", sample_kernel(), {}, {format})),
                HasSubstr("No space left on device"));
  }
}

TEST(Writer, ABadBatchFailsTheTraceAndHoldsNobodyUp) {
  const TempFolder folder;
  const auto writer = sample_writer(folder / "t", Format::kNdjson);
  RecordBatch bad;
  bad.add({.site = 99}, 0);
  write_batch(*writer, bad);
  write_batch(*writer, sample_batch());
  EXPECT_THAT(error_of(writer->finish({})), HasSubstr("a record names a site of its kernel"));
  EXPECT_THAT(file_text(folder / "t.manifest.json"), HasSubstr(R"("state": "incomplete")"));
}

TEST(Writer, ATicketThatIsNeverWrittenFailsTheTrace) {
  const TempFolder folder;
  const auto writer = sample_writer(folder / "t", Format::kWlt);
  writer->reserve(1);
  write_batch(*writer, sample_batch());
  EXPECT_THAT(error_of(writer->finish({})), HasSubstr("a batch of records never reached"));
}

}  // namespace
}  // namespace warplens::trace
